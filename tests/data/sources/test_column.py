from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def column(load_text):
    def column(cells, separator="\t", **options):
        return load_text(f"id{separator}x\n" + "".join(f'r{separator}"{cell}"\n' for cell in cells), **options)

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "N/A", "NULL", "#N/A", "", " 2 ", "#DIV/0!"], [1, None, None, None, None, None, 2, None]),
        (["1.5", "NA", "1e-12", "-inf"], [1.5, None, 1e-12, float("-inf")]),
        (["1,234,567", "12"], [1234567, 12]),
        (["1,234.5", "12,34,567.5", "1'000.5"], [1234.5, 1234567.5, 1000.5]),
        (["1\xa0234,5", "1.234,5", "0,125"], [1234.5, 1234.5, 0.125]),
        (["$5", "-$1,200.50", "($3)", "0"], [5.0, -1200.5, -3.0, 0.0]),
        (["5,5 €", "−2 €", "3-"], [5.5, -2.0, -3.0]),
        (["12.5%", "3 %", "0"], [12.5, 3.0, 0.0]),
        (["5 kg", "7 kg"], [5, 7]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "DE", "", "NULL", "e\u0301"], ["NA", "DE", None, None, "é"]),
        (["1.2.10", "2.0.1"], ["1.2.10", "2.0.1"]),
        (["+442071234567", "12"], ["+442071234567", "12"]),
        (["1st", "2nd"], ["1st", "2nd"]),
        (["2024-01-31", "2024/2/1", "NA"], [date(2024, 1, 31), date(2024, 2, 1), None]),
        (["01/02/2024", "31/01/2024"], [date(2024, 2, 1), date(2024, 1, 31)]),
        (["1/2/24", "1/31/24"], [date(2024, 1, 2), date(2024, 1, 31)]),
        (["01.02.2024", "03.04.24"], [date(2024, 2, 1), date(2024, 4, 3)]),
        (["5 Jan 2024", "March 3, 2024"], [date(2024, 1, 5), date(2024, 3, 3)]),
        (["2024-01-31", "2024-01-31T10:00:00.5"], [datetime(2024, 1, 31), datetime(2024, 1, 31, 10, 0, 0, 500000)]),
        (["1/31/2024 3:04 PM"], [datetime(2024, 1, 31, 15, 4)]),
        (["2024-01-31 10:00:00+05:30", "2024-01-31T04:30Z"], [datetime(2024, 1, 31, 4, 30, tzinfo=UTC)] * 2),
    ],
)
def test_cells_are_typed_as_they_were_meant(column, cells, values):
    opened = column(cells)
    assert [(type(value), value) for value in opened.values["x"]] == [(type(value), value) for value in values]
    assert not opened.unparsed


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "n/b", "3"], 'line 3: "n/b" in column x is not a number. Fix it, or pass --exclude x.'),
        (["1,5", "2,5", "ca. 3"], 'line 4: "ca. 3" in column x is not a number'),
        (["1.5", "2.5", "6.2\x1a"], r'line 4: "6.2\x1a" in column x is not a number'),
        (["$1", "$2", "€3"], 'line 4: "€3" in column x is not written like the other numbers'),
        (["10%", "20%", "0.3"], 'line 4: "0.3" in column x is not written like'),
        (["1.5", "2.5", "3,5"], 'line 4: "3,5" in column x is not written like'),
        (["12", "1,234"], 'line 3: "1,234" in column x depends on the decimal mark. Pass --decimal'),
    ],
)
def test_numbers_gone_wrong_stay_text_with_a_message(column, cells, message):
    opened = column(cells)
    assert opened.values["x"] == cells
    assert message in opened.unparsed["x"]


@pytest.mark.parametrize("zone", ["", "Z"])
def test_nanoseconds_are_not_rounded(column, zone):
    assert column([f"1970-01-01 00:00:00.123456789{zone}"]).rows["x"][0].value == 123456789


def test_codes_that_are_often_digits_are_plain_text(column):
    assert not column([*map(str, range(20)), *(f"PC {n}" for n in range(8))]).unparsed


def test_the_decimal_mark_comes_from_the_option_the_separator_or_another_column(column, load_text):
    assert "decimal mark" in column(["1.234"], ";").unparsed["x"]
    assert column(["1.234"], ";", decimal=",").values["x"] == [1234]
    assert column(["1.234"], ";", decimal=".").values["x"] == [1.234]
    assert column(["1,234"], ",").values["x"] == [1234]
    assert load_text("x;y\n1,234;0,5\n").values["x"] == [1.234]
    assert column(["1,234"] * 600 + ["1,5"]).values["x"][0] == 1.234


@pytest.mark.parametrize("cell", ["03/04/2024", "24/03/04"])
def test_ambiguous_dates_matter_only_when_named(column, cell):
    assert column([cell]).values["x"] == [cell]
    assert not column([cell]).unparsed
    assert "--date-order" in column([cell], features="x").unparsed["x"]


def test_the_date_order_settles_them(column):
    assert column(["03/04/24"], date_order="dmy").values["x"] == [date(2024, 4, 3)]
    assert column(["03/04/24"], date_order="mdy").values["x"] == [date(2024, 3, 4)]


def test_a_named_date_column_with_a_bad_date_names_it(column):
    opened = column(["2024-01-31", "2024-02-30", "2024-03-01"], features="x")
    assert 'line 3: "2024-02-30" in column x is not a date' in opened.unparsed["x"]


@pytest.mark.parametrize("memory", [2**30, 2**12])
@pytest.mark.parametrize(("early", "late", "values"), [("", "2", [None, 2]), ("NA", "DE", ["NA", "DE"])])
def test_a_column_that_starts_empty_takes_its_type_late(column, memory, early, late, values):
    assert column([early] * 600 + [late], memory=memory).values["x"][-2:] == values


@pytest.mark.parametrize("levels", [["1", "2", "3", "5+"], ["1", "2", "studio"]])
def test_a_common_word_among_few_numbers_makes_a_category(column, levels):
    opened = column(levels * 200, features="x")
    assert opened.values["x"] == levels * 200
    assert not opened.unparsed


@pytest.mark.parametrize("cells", [["1", "2", "3"] * 200 + ["n/b"], [*map(str, range(200)), *["n/b"] * 40]])
def test_a_word_that_is_rare_or_among_many_numbers_is_stray(column, cells):
    assert '"n/b" in column x is not a number' in column(cells).unparsed["x"]


@pytest.mark.parametrize("numbers", [range(10, 20), range(1, 900)])
def test_one_leading_zero_among_measurements_gets_a_message(column, numbers):
    message = f'line {len(numbers) + 2}: "07" in column x has a leading zero'
    assert message in column([*map(str, numbers), "07"]).unparsed["x"]


def test_codes_with_leading_zeros_get_at_most_a_note(column):
    serials = column([f"{n:03}" for n in range(900)])
    assert not serials.unparsed
    assert not serials.notes
    postcodes = column([*map(str, range(90000, 90100)), "02134"])
    assert not postcodes.unparsed
    assert "Kept x as text" in postcodes.notes


@pytest.mark.parametrize("spell", [list, lambda vector: vector, lambda vector: vector.tolist()])
def test_vectors_as_pandas_writes_them_are_lists(load_text, spell):
    vectors = np.random.default_rng(0).normal(size=(500, 12)).round(4) * [1e-3, *[1] * 11]
    frame = pd.DataFrame({"id": range(501), "v": [None, *map(spell, vectors)]})
    first, *read = load_text(frame.to_csv(index=False)).values["v"]
    assert first is None
    np.testing.assert_allclose(read, vectors, atol=1e-8)


def test_whole_numbers_in_brackets_are_a_vector_only_as_a_feature(load_text):
    content = 'id,v\n1,"[0, 5]"\n2,"[5, 9]"\n'
    assert load_text(content).values["v"] == ["[0, 5]", "[5, 9]"]
    assert load_text(content, features=["v"]).values["v"] == [[0, 5], [5, 9]]


def test_a_vector_that_numpy_cut_short_stays_text_and_says_so(load_text):
    opened = load_text(pd.DataFrame({"id": [1, 2], "v": list(np.ones((2, 1536)))}).to_csv(index=False))
    assert "cut short" in opened.unparsed["v"]
