import sys
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from clusterflow.errors import InputError


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return workbook


def test_cells_keep_their_types_and_digits(load, workbook):
    values = {
        "id": [12345678901234, 2],
        "zip": ["007", "10"],
        "x": [1e-12, 1.234],
        "ok": [True, False],
        "day": [date(2024, 1, 2), None],
        "at": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 3)],
    }
    read = load(workbook(data=[list(values), *zip(*values.values(), strict=True)])).values
    assert repr(read) == repr(values)


def test_numbers_typed_as_text_join_the_real_ones(load, workbook):
    rows = [["x", "y", "z", "t"], [1e-12, "1,5", 1.234, time(3, 4)], ["2.5", "1.000", 5], ["NA", 2, "#N/A"]]
    assert load(workbook(data=rows)).values == {
        "x": [1e-12, 2.5, None],
        "y": [1.5, 1000, 2],
        "z": [1.234, 5, None],
        "t": ["03:04:00", None, None],
    }


def test_the_table_is_found_among_notes_titles_and_totals(load, workbook):
    rows = [[], [None, "Report"], [], [None, "name", 2023], [None, "a", 1], [], [None, "b", 2], [None, "Total", 3]]
    opened = load(workbook(notes=[["Read me"], ["first"]], data=rows))
    assert opened.values == {"name": ["a", "b"], "2023": [1, 2]}
    assert 'sheet "data"' in opened.notes


def test_late_text_in_a_column_of_numbers_names_its_row(load, workbook):
    opened = load(workbook(data=[["id", "x"], *([i, 1.5] for i in range(1100)), [0, "n/b"]]))
    assert opened.unparsed["x"].startswith('t.xlsx sheet "data" row 1102: "n/b"')


def test_a_sheet_is_chosen_by_name(load, workbook):
    path = workbook(first=[["x"], [1], [2]], second=[["y"], [3]], blank=[])
    assert load(path, sheet="second").values == {"y": [3]}
    with pytest.raises(InputError, match='Did you mean "second"'):
        load(path, sheet="secnd")
    with pytest.raises(InputError, match="no cells in sheet blank"):
        load(path, sheet="blank")


def test_a_missing_driver_names_its_extra(load, workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r"\[excel\]"):
        load(workbook(data=[["x"], [1]]))


def edited(path, edit):
    book = openpyxl.load_workbook(path)
    edit(book.active)
    book.save(path)
    return path


def test_elapsed_times_are_durations_and_early_dates_are_not(load, workbook):
    values = {
        "long": [timedelta(hours=30, minutes=5), timedelta(days=90), None],
        "short": [None, timedelta(hours=3), timedelta(hours=-2)],
        "born": [date(1901, 1, 2), date(1950, 1, 2), date(1920, 1, 2)],
        "x": [1, 2, 3],
    }
    rows = [[], [None, *values], *([None, *row] for row in zip(*values.values(), strict=True))]
    assert load(workbook(data=rows)).values == values


def test_a_duration_among_words_is_no_date(load, workbook):
    path = workbook(data=[["x", "took"], [1, timedelta(hours=30)], [2, "pending"]])
    assert load(path).values["took"] == ["P1DT6H", "pending"]


def test_a_name_merged_downwards_names_its_column(load, workbook):
    path = workbook(data=[["shop", "Sales", None, "staff"], [None, "food", "drink"], ["a", 1, 2, 3], ["b", 4, 5, 6]])
    edited(path, lambda sheet: [sheet.merge_cells(cells) for cells in ("A1:A2", "B1:C1", "D1:D2")])
    assert load(path).values == {"shop": ["a", "b"], "food": [1, 4], "drink": [2, 5], "staff": [3, 6]}


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!"])
def test_newer_errors_are_missing_values(load, workbook, error):
    path = workbook(data=[["id", "x"], [1, 1.5], [2, error], [3, 2.5]])
    edited(path, lambda sheet: setattr(sheet["B3"], "data_type", "e"))
    assert load(path).values == {"id": [1, 2, 3], "x": [1.5, None, 2.5]}


def test_notes_beside_the_table_are_left_out(load, workbook):
    rows = [["id", "x"], [1, 5, "ask Finance"], [2, 6], [3, 7, None, "Mean", 6.5], [4, 8], [None, None, None, "ok"]]
    opened = load(workbook(data=rows))
    assert opened.values == {"id": [1, 2, 3, 4], "x": [5, 6, 7, 8]}
    assert 'row 2: "ask Finance"' in opened.notes


def test_millions_in_one_column_settle_the_thousands_in_another(load, workbook):
    opened = load(workbook(data=[["id", "a", "b"], [1, "$2,834", "$54,000,000"], [2, "$1,200", "$900"]]))
    assert (opened.values, opened.unparsed) == ({"id": [1, 2], "a": [2834, 1200], "b": [54_000_000, 900]}, {})
