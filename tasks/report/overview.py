"""The parts of the report that come from run.json alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...data.run.record import RunRecord, failures
from .curves import chosen_value
from .markup import Html, card, definitions, folded, joined, side_by_side, table, tag, the_rest
from .profiles import swatch
from .wording import aligned, cell, counted, headline, in_units, particulars, reasoning

_MOST_ROWS = 200
_MOST_EVENTS = 40
_MOST_CHARACTERS = 600  # of one option: starting centres and lists of features can be long
_FEW_DECISIONS = 4
_HELD = "A held run is published only once clusterflow rollback accepts it. The runs command shows its state now."
_VERDICTS = {"clear": "clear structure", "weak": "weak structure", "none": "no structure"}


def header(record: RunRecord) -> Html:
    when = record["created_at"][:16].replace("T", " ")
    origin = f"clusterflow {record['command']} · {record['run_id']} · {when} UTC"
    held = [tag("p", message) for message in failures(record["gates"])]
    sweep = None if record["model_run"] or record["segments"] else record["sweep"]
    return tag(
        "header",
        tag("p.origin", origin),
        tag("h1", headline(record)),
        held and tag("div.verdict.held", tag("h2", "Held by a gate when it was made"), held, tag("p", _HELD)),
        sweep and tag("p.lead", tag(f"span.pill.{sweep['verdict']}", _VERDICTS[sweep["verdict"]]), sweep["reason"]),
    )


def evidence(record: RunRecord) -> Html:
    """The verdict in full, the main figures and the notes."""
    model = [("Model", f"fitted by run {record['model_run']}")] if record["model_run"] else []
    lines = [*model, *particulars(record)]
    prepared = [line for line in lines if line[0] == "Prepared"]
    is_long = len(prepared) > _FEW_DECISIONS
    return joined(
        [
            _answer(record),
            tag("div.tiles", (tag("div", tag("b", value), name) for name, value in _tiles(record))),
            definitions(line for line in lines if not (is_long and line in prepared)),
            is_long and folded("How the columns were prepared", definitions(prepared)),
        ]
    )


def _answer(record: RunRecord) -> Html | None:
    """A run that only applied a model made no choice, and one verdict would not do for many segments."""
    if record["model_run"] or not record["sweep"]:
        return None
    return tag("div.verdict", record["sweep"]["reason"]) if record["segments"] else verdict(record["sweep"])


def verdict(sweep: Mapping[str, Any] | None) -> Html | None:
    if not sweep:
        return None
    return tag(
        f"div.verdict.{sweep['verdict']}",
        tag("h2", chosen_value(sweep) + in_units(sweep["parameter"]), tag("span.pill", _VERDICTS[sweep["verdict"]])),
        tag("p", reasoning(sweep)),
        (tag("p.advice", advice) for advice in sweep["advice"]),
    )


def _tiles(record: RunRecord) -> Iterator[tuple[str, str]]:
    yield _figure(record["rows"], "row")
    if record["k"] or record["noise"]:
        yield _figure(record["k"], *(["cluster"] if record["algorithm"] else ["stratum", "strata"]))
    if record["algorithm"]:
        yield _figure(len(record["features"]), "feature")
    if (silhouette := record["metrics"].get("silhouette")) is not None:
        yield "silhouette" + ", sampled" * bool(record["metrics"].get("silhouette_sampled")), f"{silhouette:.2f}"
    if (stability := record["metrics"].get("stability")) is not None:
        yield "stability", f"{stability:.2f}"
    for name in ("noise", "imputed", "unlabelled"):
        if record[name]:
            yield name, cell("share", record[name] / record["rows"])
    if record["churn"] is not None:
        yield "churn", cell("share", record["churn"])
    if gates := record["gates"]:
        yield "gates passed", f"{sum(gate['passed'] for gate in gates)} of {len(gates)}"


def _figure(number: int, *nouns: str) -> tuple[str, str]:
    value, _, noun = counted(number, *nouns).partition(" ")
    return noun, value


def segments(record: RunRecord, per: str) -> Html:
    every = record["segments"] or []
    shown = sorted(every, key=lambda segment: -segment["rows"])[:_MOST_ROWS]
    sweeps = [segment["sweep"] for segment in shown]
    columns: list[tuple[str, list[Any]]] = [
        (per, [segment_name(segment["value"]) for segment in shown]),
        ("verdict", [sweep and tag(f"span.pill.{sweep['verdict']}", sweep["verdict"]) for sweep in sweeps]),
        ("choice", [sweep and chosen_value(sweep) for sweep in sweeps]),
        ("rows", [f"{segment['rows']:,}" for segment in shown]),
        ("clusters", [f"{segment['k']:,}" for segment in shown]),
        ("silhouette", aligned([segment["metrics"].get("silhouette") for segment in shown])),
        *(
            (name, [cell("", each[name]) for each in shown])
            for name in ("noise", "imputed", "unlabelled")
            if record[name]
        ),
        *[("churn", [cell("share", segment["churn"]) for segment in shown])] * (record["churn"] is not None),
    ]
    if not any(sweeps):  # the models were fitted by another run
        del columns[1:3]
    caption = "Largest first. Each has its own scaling, model and cluster ids."
    caption += the_rest(len(shown), len(every), "segments", "run.json")
    return card(counted(len(every), "segment"), caption, table(columns, words=range(3 if any(sweeps) else 1)))


def segment_name(value: str | None) -> str:
    return "(null)" if value is None else value


def changes(found: Mapping[str, Any]) -> Html | None:
    """What became of the previous run's clusters, in a record or one of its segments."""
    if not (events := found["changes"]):
        return None
    lines: list[tuple[str, Any]] = [(f"{kind.capitalize()} ids", _ids(events[kind])) for kind in ("new", "retired")]
    lines += [
        ("Split", [swatch(each["from"]), "into ", _ids(each["into"])]) for each in events["splits"][:_MOST_EVENTS]
    ]
    lines += [
        ("Merge", [_ids(each["from"]), "into ", swatch(each["into"])]) for each in events["merges"][:_MOST_EVENTS]
    ]
    churn = [] if found["churn"] is None else [("Churn", f"{found['churn']:.2%} of rows changed cluster")]
    kept = counted(found["k"] - len(events["new"]), "cluster")
    return card("Since the previous run", "", definitions([*churn, ("Ids kept by", kept), *lines]))


def _ids(ids: Sequence[int]) -> Html:
    more = f"and {len(ids) - _MOST_EVENTS:,} more" * (len(ids) > _MOST_EVENTS)
    return joined([map(swatch, ids[:_MOST_EVENTS]), more if ids else "none"])


def gates(record: RunRecord) -> Html | None:
    if not (checks := record["gates"]):
        return None
    results = [
        tag("span.pill.clear", "passed") if gate["passed"] else tag("span.pill.held", "failed") for gate in checks
    ]
    columns: list[tuple[str, list[Any]]] = [("gate", [gate["name"] for gate in checks]), ("result", results)]
    figures = [(name, [cell("", gate[name]) for gate in checks]) for name in ("value", "limit")]
    return card("Gates", "Checked before the run is published.", table([*columns, *figures], words=[0, 1]))


def inputs(record: RunRecord) -> Html:
    """The features with their missing values, and the columns that were left out."""
    return side_by_side(_missing(record), _left_out(record["left_out"]), kind="filling")


def _missing(record: RunRecord) -> Html | None:
    counts = [(name, column["missing"]) for name, column in record["profile"].items() if column["missing"]]
    caption = f"Imputed: {counted(record['imputed'], 'row')}. Not labelled: {counted(record['unlabelled'], 'row')}."
    if not counts:
        return card("Missing values", "", tag("p", caption)) if record["algorithm"] else None
    shown = dict(sorted(counts, key=lambda entry: -entry[1])[:_MOST_ROWS])
    columns = [
        ("feature", list(shown)),
        ("missing", [f"{count:,}" for count in shown.values()]),
        ("share of rows", [cell("share", count / record["rows"]) for count in shown.values()]),
    ]
    caption += the_rest(len(shown), len(counts), "features with gaps", "run.json")
    return card("Missing values", caption, table(columns, words=[0]))


def _left_out(reasons: Mapping[str, str]) -> Html | None:
    shown = list(reasons)[:_MOST_ROWS]
    columns = [("column", shown), ("why", [reasons[name] for name in shown])]
    caption = the_rest(len(shown), len(reasons), "columns", "run.json")
    return card("Left out", caption, table(columns, words=[0, 1])) if reasons else None


def job(record: RunRecord) -> Html:
    parts = {
        "Options given": record["job"],
        "Parameters as resolved": {name: value for name, value in record["params"].items() if value is not None},
    }
    cards = [card(name, "", _settings(values)) for name, values in parts.items() if values]
    more = [card("Seconds", "", _settings(record["seconds"])), card("Versions", "", _settings(record["versions"]))]
    return joined([side_by_side(cards, kind="filling"), folded("Timings and versions", side_by_side(more))])


def _settings(values: Mapping[str, Any]) -> Html:
    def text(value: Any) -> str:
        whole = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else str(value)
        return whole if len(whole) <= _MOST_CHARACTERS else f"{whole[:_MOST_CHARACTERS]}…"

    return definitions((name, tag("code", text(value))) for name, value in values.items())
