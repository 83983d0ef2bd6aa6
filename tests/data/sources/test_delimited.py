import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.errors import InputError

CLEAN = "name,x,n\nZoë,1.5,10\nRené €,-2.25,2000\nBob,1234.5,3\n"
VALUES = {"name": ["Zoë", "René €", "Bob"], "x": [1.5, -2.25, 1234.5], "n": [10, 2000, 3]}
FILLER = "".join(f"r{i},{i}.5,{i}\n" for i in range(500))  # puts what follows beyond the rows read with care


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


SAVED = {
    "semicolons": "name;x;n\nZoë;1,5;10\nRené €;-2,25;2.000\nBob;1.234,5;3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",1.5", ', "1.5"'),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "title": "Sales report,,\n,,\n" + CLEAN,
    "title with commas": "Sales, by region, 2024\n\n" + CLEAN,
    "comments": "# made by a, b, c\n" + CLEAN,
    "metadata": "Year,2024\nRows,3\n" + CLEAN,
    "group names": "Who,Measures,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": CLEAN.replace("n\n", "n\n,kg,m2\n", 1),
    "total": CLEAN + "Total,1233.75,2013\n",
    "total and mean": CLEAN + "Total,1233.75,2013\nMean,411.25,671\n",
    "no units": CLEAN.replace("n\n", "n\n,-,-\n", 1),
    "footnotes": CLEAN + "\nSource: ONS, 2024\nProvisional,,\n",
    "doubled tabs": CLEAN.replace(",", "\t").replace("Bob\t", "Bob\t\t"),
    "doubled tabs in the header": CLEAN.replace(",", "\t\t").replace("€\t\t", "€\t"),
    "notes beside": CLEAN.replace("\n", ",,\n").replace("10,,", "10,,ask Finance") + ",,,,ok\n",
    "a note past the header": CLEAN.replace("10\n", "10,,ask Finance\n"),
    "merged names": CLEAN.replace("name,x,n", "name,Measures,\n,x,n"),
    "row count": CLEAN + "(3 rows)\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_clean_result(load_text, form):
    opened = load_text(SAVED[form])
    assert opened.values == VALUES
    assert opened.schema.types == [pa.large_string(), pa.float64(), pa.int64()]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_and_cut_ones_refused(load_text, suffix, compress):
    packed = compress(CLEAN.encode())
    assert load_text(packed, f"t.csv.{suffix}").values == VALUES
    with pytest.raises(InputError, match=r"Cannot read t\.csv"):
        load_text(packed[:-12], f"t.csv.{suffix}")


def test_what_is_left_out_is_noted(load_text):
    notes = load_text("Report\n" + SAVED["total"]).notes
    assert '"Report"' in notes
    assert 'line 6: "Total"' in notes


@pytest.mark.parametrize("last", ["Total,2.5,4", "Wyoming,,", "#7,2.5,4", "Max,2.5,4", "\nAda,2.5,"])
def test_rows_that_only_resemble_footers_are_kept(load_text, last):
    assert load_text(f"{CLEAN}{last}\n").values["name"][-1] == last.split(",")[0].strip()


@pytest.mark.parametrize("memory", [2**30, 2**20])
def test_a_late_decimal_survives(load_text, memory):
    values = load_text("id,x\n" + "a,1\n" * 100_000 + "a,1.6\n" + "a,1\n" * 100_000, memory=memory).rows["x"]
    assert (len(values), values[100_000].as_py(), values[0].as_py()) == (200_001, 1.6, 1.0)


def test_a_late_decimal_survives_in_a_lone_column(load_text):
    assert load_text("x\n" + "1\n" * 1000 + "1.6\n" + "1\n" * 1000).values["x"][1000] == 1.6


@pytest.mark.parametrize("longer", [3, 90, 1000])
def test_longer_rows_name_their_line(load_text, longer):
    with pytest.raises(InputError, match=r"t\.csv line 102: there are 3 fields, but the header has 2"):
        load_text("a,b\n" + "1,2\n" * 100 + "1,2,3\n" * longer)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("a,1", "are 2 fields"), ("a,1,2,3", "are 4 fields"), ('"a,1,2', "quote is never closed"), ("a", "is 1 field")],
)
def test_a_broken_row_deep_in_a_file_names_its_line(load_text, row, cause):
    with pytest.raises(InputError, match=f"line 502: .*{cause}"):
        load_text(f"name,x,n\n{FILLER}{row}\n{FILLER}")


def test_a_stray_quote_does_not_swallow_rows(load_text):
    with pytest.raises(InputError, match="line 2: a quote is never closed"):
        load_text('name,x\n"a,1\nb,2\n"c",3\n')


def test_lines_are_counted_through_blank_rows_and_quoted_line_breaks(load_text):
    opened = load_text(f'name,x,n\n\n{FILLER}"a\nb",1,1\nc,n/b,1\n{FILLER}')
    assert opened.unparsed == {"x": 't.csv line 505: "n/b" in column x is not a number. Fix it, or pass --exclude x.'}


@pytest.mark.parametrize("ids", [["007", "7"], ["9007199254740992", "9007199254740993"], [str(2**64), str(2**64 + 1)]])
@pytest.mark.parametrize("key", [(), "id"])
def test_ids_stay_distinct_and_as_they_came(load_text, ids, key):
    opened = load_text(f"id,x\n{ids[0]},1\n{ids[1]},2\n", key=key)
    assert [str(value) for value in opened.values["id"]] == ids
    assert not opened.unparsed


@pytest.mark.parametrize("ids", [["1.10", "1.1"], ["1e3", "1000"], ["+7", "7"], ["NA", "NULL"], ["true", "TRUE"]])
def test_keys_are_never_merged_by_typing(load_text, ids):
    assert load_text(f"id,x\n{ids[0]},1\n{ids[1]},2\n", key="id").values["id"] == ids


def test_a_late_leading_zero_keeps_the_whole_column_as_text(load_text):
    assert load_text(f"name,x,n\n{FILLER}a,1,007\n{FILLER}").values["n"][499:502] == ["499", "007", "0"]


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("id,2022,2023\na,1,2\nb,3,4\n", ["id", "2022", "2023"], 2),
        ("Report\nid,2022,2023\na,1,2\nb,3,4\n", ["id", "2022", "2023"], 2),
        ("0,1,2\n1.5,2,3\n4,5,6\n", ["0", "1", "2"], 2),
        ("name,0.1,0.5,0.9\na,1,2,3\n", ["name", "0.1", "0.5", "0.9"], 1),
        ("2024-01-01,5,7\n2024-01-02,6,8\n", ["x0", "x1", "x2"], 2),
        ("#,x\n#1,2\n#2,3\n", ["#", "x"], 2),
        ('"","x"\n"1",2\n"2",3\n', ["row_id", "x"], 2),
        ('"x","y"\n"a",2,3\n"b",3,4\n', ["row_id", "x", "y"], 2),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["x0", "x1", "x2"], 2),
        ("x\n1,5\n2,5\n", ["x"], 2),
        ("a,b\n", ["a", "b"], 0),
        ('"a""b",<script>,^x.*$,*\n1,2,3,4\n', ['a"b', "<script>", "^x.*$", "*"], 1),
    ],
)
def test_the_header_is_found(load_text, content, names, n_rows):
    rows = load_text(content).rows
    assert (rows.column_names, rows.num_rows) == (names, n_rows)


def test_spaces_separate_a_txt_file(load_text):
    assert load_text("x  y\n1  2.5\n30 4.5\n", "t.txt").values == {"x": [1, 30], "y": [2.5, 4.5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("\ufeff", "is empty"),
        (",,\n,,\n", "no header"),
        ("a,b,a\n1,2,3\n", 'line 1 has two columns named "a"'),
        ("a,,c\n1,2,3\n4,5,6\n", "column 2, which has no name"),
        ("a,b,\n1,2,\n3,4,5\n6,7,\n", "line 3: .* column 3, which has no name"),
        ("a,b,\n1,2,x\n3,4,y\n", "column 3, which has no name"),
        ("a,b\n1,x\n2,Smith, J\n3,y\n", "line 3: there are 3 fields"),
        ("id,x\n1,1,5\n2,2,5\n", "line 2: there are 3 fields"),
        ('"a,b"\n"1,2"\n', "one quoted cell"),
        (zipped("a"), "not a text file|not text in"),
        (b"a,b\n\x81\x8d,1\n", "Save it as UTF-8"),
    ],
)
def test_broken_files_get_one_message(load_text, content, message):
    with pytest.raises(InputError, match=message):
        load_text(content)


@pytest.mark.parametrize(
    "content",
    [",A,B,C\nA,,,\nB,1,,\nC,2.5,3,\n", ",A,B,C\nA\nB,1\nC,2.5,3\n", "city;A;B;C\nA;NA;NA;NA\nB;1;NA;NA\nC;2,5;3;NA\n"],
)
def test_distance_triangles_load_as_numbers(load_text, content):
    opened = load_text(content, metric="precomputed", algorithm="agglomerative")
    assert list(opened.values.values()) == [["A", "B", "C"], [None, 1, 2.5], [None, None, 3], [None] * 3]
    assert opened.schema.field("C").type == pa.float64()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_big_file_goes_to_disk_in_parts_whatever_falls_on_a_block_edge(load_text, encoding):
    names = [f"r{i}" for i in range(6000)] + [f'é€\n"{i}",\né' for i in range(6000)]
    csv.writer(text := io.StringIO()).writerows([("name", "n"), *zip(names, range(len(names)), strict=True)])
    opened = load_text(text.getvalue().encode(encoding), memory=2**17, columns=["n", "name"])
    assert opened.values == {"n": list(range(len(names))), "name": names}
    assert len(opened.parts) > 4
    assert max(part.nbytes for part in opened.parts) <= 2**18


def test_a_folder_of_files_is_typed_as_one(load, tmp_path):
    for year, content in [(2023, "id,x\n1,2\n"), (2024, "x;id;y\n2,5;007;a\n")]:
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "t.csv").write_text(content)
    assert load(tmp_path).values == {"id": ["1", "007"], "x": [2, 2.5], "year": [2023, 2024], "y": [None, "a"]}


@given(st.lists(st.text('a1 ,"\n\r', max_size=9), min_size=1, max_size=3))
def test_rows_mean_the_same_in_the_middle_of_a_file_as_at_its_start(load_text, rows):
    def read(before):
        try:
            rows_read = load_text("a,b\nx,y\n" + "x,y\n" * before + "\n".join(rows) + "\n" + "x,y\n" * 450).rows
        except InputError:
            return None
        return rows_read.slice(before).to_pydict()

    assert read(300) == read(10)


@pytest.mark.parametrize(
    ("separator", "end", "row"), [("\t", "\n", "a\t\t1.5\t7\n"), (",", ",\n", "a,1.5,7,see me\n,,,and me\n")]
)
def test_a_doubled_tab_or_a_note_deep_in_a_file_is_passed_over(load_text, separator, end, row):
    head, filler = (text.replace(",", separator).replace("\n", end) for text in ("name,x,n\n", FILLER))
    rows = load_text(head + filler + row + filler).rows
    assert (rows.num_rows, rows.slice(500, 1).to_pylist()) == (1001, [{"name": "a", "x": 1.5, "n": 7}])


def test_a_doubled_tab_that_stands_for_a_missing_value_stays(load_text):
    assert load_text("a\tb\tc\n1\t\t3\n4\t\t6\t\n7\t8\t9\n").values == {
        "a": [1, 4, 7],
        "b": [None, None, 8],
        "c": [3, 6, 9],
    }


@pytest.mark.parametrize(
    ("row", "value"),
    [
        ("2.834;54.000.000", 2834),
        ("2,834;54,000,000", 2834),
        ("2,834;12,34,567", 2834),
        ("2.834\t10.100.100.100", 2.834),
    ],
)
def test_a_repeated_mark_in_a_column_of_numbers_is_no_decimal_mark(load_text, row, value):
    rest = "a;b\n{}\n1;2\n" if ";" in row else "a\tb\n{}\n1\t10.0.0.1\n"
    assert load_text(rest.format(row)).values["a"] == [value, 1]


def test_a_file_that_changes_its_encoding_is_refused(load_text):
    with pytest.raises(InputError, match="throughout"):
        load_text(f"name,x,n\né,1,1\n{FILLER * 20}".encode() + "é,1,1\n".encode("cp1252"), memory=2**17)


def test_long_cells_are_read_without_changing_the_callers_csv_module(load_text):
    assert len(load_text(f"a,b\n1,{'x' * 200_000}\n").values["b"][0]) == 200_000
    assert csv.field_size_limit() == 2**17
