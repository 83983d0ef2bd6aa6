import sys
from datetime import date, datetime, time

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
