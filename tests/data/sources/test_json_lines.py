import json
from datetime import date

import pytest

from clusterflow.errors import InputError


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_text_is_typed_and_nested_values_are_kept(load_text):
    content = lines(
        {"id": 2**64, "x": 1, "day": "2024-01-31", "^v$": [1, 2], "zip": "007", "none": {}},
        {"x": "2.5", "id": 1, "^v$": [0.5], "o": {"a": 1}},
    )
    assert load_text(content, "t.jsonl").values == {
        "id": [str(2**64), "1"],
        "x": [1, 2.5],
        "day": [date(2024, 1, 31), None],
        "^v$": [[1, 2], [0.5]],
        "zip": ["007", None],
        "none": [None, None],
        "o": [None, {"a": 1}],
    }


def test_python_nan_and_one_array_of_objects_are_read(load_text):
    records = [{"x": 1e-12}, {"x": float("nan")}]
    assert load_text(lines(*records), "t.jsonl").values == {"x": [1e-12, None]}
    assert load_text(json.dumps(records, indent=1), "t.json").values == {"x": [1e-12, None]}


@pytest.mark.parametrize("memory", [2**30, 2**16])
def test_late_keys_and_wider_types_reach_the_earlier_rows(load_text, memory):
    early, late = (
        {"x": 1, "^v$": [1], "o": {"a": 1}, "w": None},
        {"x": 1.6, "^v$": [0.5], "o": {"b": "z"}, "w": [1], "y": 2},
    )
    opened = load_text(lines(*[early] * 3000, late), "t.jsonl", memory=memory)
    assert opened.rows.slice(2999).to_pylist() == [
        {"x": 1, "^v$": [1], "o": {"a": 1, "b": None}, "w": None, "y": None},
        late | {"o": {"a": None, "b": "z"}},
    ]


def test_a_stray_word_names_its_line(load_text):
    opened = load_text("\n" + lines({"x": 1}, {"x": 2}, {"x": "n/b"}), "t.jsonl")
    assert opened.unparsed["x"].startswith('t.jsonl line 4: "n/b" in column x is not a number')


@pytest.mark.parametrize(
    ("second", "message"),
    [('{"x": ', "line 2 is not valid JSON"), ("5", "line 2 is not an object"), ('{"x": [1]}', "line 2: x mixes lists")],
)
def test_a_broken_line_is_named(load_text, second, message):
    with pytest.raises(InputError, match=message):
        load_text('{"x": 1}\n' + second, "t.jsonl")


@pytest.mark.parametrize(
    "late",
    [
        {"x": 1, "name": "b", "gap": None, "new": 5},
        {"renamed": 1, "name": "b", "gap": None},
        {"x": 1.5, "name": 'say "b"', "gap": None},
        {"x": 1, "name": "b", "gap": 3},
        {"x": None, "name": None, "gap": None},
        {"name": "b"},
    ],
)
def test_a_late_record_unlike_the_first_ones_loses_nothing(load_text, late):
    usual = '{"x": 1, "name": "a", "gap": null}\n'
    rows = load_text(usual * 2000 + json.dumps(late) + "\n", "t.jsonl").rows
    assert rows.slice(2000).to_pylist() == [dict.fromkeys(["x", "name", "gap"]) | late]
