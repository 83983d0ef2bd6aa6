"""What a person reads when a run ends."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.location import Location

if TYPE_CHECKING:
    import polars as pl

    from ..tasks.findings import Result

_MOST_ROWS = 30
_MOST_NAMES = 8
_SCALED = ("eps", "threshold", "height")


def show_result(result: "Result") -> None:
    console, record = _console(), result.record
    if result.unchanged:
        console.print(Text(result.unchanged), soft_wrap=True)
        return
    console.print(Text(_headline(record), "bold"), soft_wrap=True)
    if record["command"] == "sweep" and result.sweep is not None:
        console.print(_table(result.sweep, console.width, ["chosen"]))
    if result.clusters is not None:
        shown = result.clusters.drop("spread", strict=False)
        console.print(
            _table(
                shown,
                console.width,
                [name for name in shown.columns if name == "description" or name.startswith("typical_")],
            )
        )
    for label, text in (*_facts(record), *_places(result)):
        console.print(Text.assemble((f"{label:<9} ", "bold"), _printable(text)), soft_wrap=True)


def show_runs(records: Sequence[dict[str, Any]]) -> None:
    table = Table("run", "when (UTC)", "state", "rows", "K", "churn", "gates", box=box.SIMPLE_HEAD, pad_edge=False)
    for record in records:
        failed = [gate["name"] for gate in record["gates"] if not gate["passed"]]
        gates = f"failed: {', '.join(failed)}" if failed else "passed" if record["gates"] else ""
        churn = "" if record["churn"] is None else f"{record['churn']:.1%}"
        when = record["created_at"][:16].replace("T", " ")
        cells = (record["run_id"], when, record["state"], f"{record['rows']:,}", str(record["k"]), churn, gates)
        table.add_row(*cells, style="bold" if record["state"] == "latest" else None)
    _console(least_width=110).print(table)


def _console(least_width: int = 60) -> Console:
    return Console(width=max(least_width, shutil.get_terminal_size((130, 24)).columns), highlight=False)


def _headline(record: dict[str, Any]) -> str:
    rows = f"{record['rows']:,} rows of {_printable(record['source'])}"
    if record["algorithm"] is None:
        return f"{rows} in {_count(record['k'], 'stratum', 'strata')}"
    segments = f", over {_count(len(record['segments']), 'segment')}" if record["segments"] else ""
    return f"{rows} in {_count(record['k'], 'cluster')} by {record['algorithm']}{segments}"


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def _table(rows: "pl.DataFrame", width: int, last: list[str]) -> Table:
    """As many columns as fit, with `last` at the end."""
    shown = rows[:_MOST_ROWS] if "chosen" not in last else rows
    cells = {
        column.name: [_cell(column.name, value) for value in column]
        for column in shown
        if column.null_count() < len(column)
    }
    widths = {name: max(map(len, [name, *values])) + 3 for name, values in cells.items()}
    room, names = width - sum(min(widths[name], 28) for name in last[:1] if name in widths), []
    for name in [*(name for name in cells if name not in last), *last[1:]]:
        if name in widths and (widths[name] <= room or len(names) < 3):
            names.append(name)
            room -= widths[name]
    omitted = [f"{rows.height - shown.height:,} more rows"] * (shown.height < rows.height)
    omitted += [f"{len(cells) - len(names) - 1} more columns"] * (len(cells) - len(names) > 1)
    caption = f"{' and '.join(omitted)} are in the run's files" if omitted else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption=caption, caption_justify="left")
    names += [name for name in last[:1] if name in cells]
    for name in names:
        table.add_column(
            Text(_printable(name)),
            justify="right" if rows[name].dtype.is_numeric() else "left",
            no_wrap=name not in last,
        )
    for values in zip(*(cells[name] for name in names), strict=True):
        table.add_row(*map(Text, values))
    return table


def _cell(column: str, value: Any) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "<-" if column == "chosen" else "yes"
        case float() if column == "share":
            return f"{value:.1%}"
        case float():
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
        case int():
            return str(value) if column.startswith("typical_") else f"{value:,}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case timedelta():
            return str(value).partition(".")[0]
    return "[…]" if hasattr(value, "dtype") else _printable(str(value))


def _facts(record: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if (sweep := record["sweep"]) and record["model_run"] is None:
        name, chosen = sweep["parameter"], sweep["chosen"]
        value = "" if chosen is None else f"{chosen:.4g}{' in scaled units' if name in _SCALED else ''}, "
        others = (
            f" Next best: {', '.join(f'{other:.4g}' for other in sweep['runners_up'])}." if sweep["runners_up"] else ""
        )
        yield "K" if name == "k" else name, f"{value}{sweep['verdict']}. {sweep['reason']}{others}"
        yield from (("Advice", advice) for advice in sweep["advice"])
    if fit := _fit(record):
        yield "Fit", fit
    if record["algorithm"]:
        yield "Features", _names(record["features"])
    by_reason = defaultdict(list)
    for name, reason in record["left_out"].items():
        by_reason[reason].append(name)
    if by_reason:
        yield "Left out", "; ".join(f"{_names(names, 24)} ({reason})" for reason, names in by_reason.items())
    counts = {"noise (-1)": record["noise"], "not labelled (-2)": record["unlabelled"], "imputed": record["imputed"]}
    if any(counts.values()):
        yield "Rows", ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    if record["churn"] is not None:
        events = [
            f"; {kind} ids: {_names(ids)}"
            for kind in ("new", "retired")
            if (ids := (record["changes"] or {}).get(kind))
        ]
        yield (
            "Churn",
            f"{record['churn']:.2%} of rows changed cluster since run {record['continued_from']}{''.join(events)}",
        )
    if (folds := record["folds"]) and folds["folds"]:
        low, high = min(folds["sizes"]), max(folds["sizes"])
        held_out = f"; {folds['held_out']:,} held out" if folds["held_out"] else ""
        yield "Folds", f"{folds['folds']}, of {low:,}{f' to {high:,}' if high > low else ''} rows{held_out}"
    yield from (("Note", note) for note in record["notes"][:_MOST_ROWS])


def _fit(record: dict[str, Any]) -> str:
    metrics, params, figures = record["metrics"], record["params"], []
    figures += [f"{name} {params[name]}" for name in ("covariance", "linkage", "min_samples") if name in params]
    if metrics.get("log_likelihood") is not None:
        figures.append(f"log-likelihood {metrics['log_likelihood']:,.2f}")
    if metrics.get("total_ss") and record["k"] > 1:
        figures.append(
            f"inertia {metrics['inertia']:.7g}, {metrics['between_ss'] / metrics['total_ss']:.1%} of variance between clusters"
        )
    if metrics.get("silhouette") is not None:
        figures.append(f"silhouette {metrics['silhouette']:.2f}")
    return ", ".join(figures)


def _places(result: "Result") -> Iterator[tuple[str, str]]:
    if run := result.run:
        published = result.record["status"] == "published"
        link = Location(run.folder.path.rsplit("/", 2)[0]) / "latest"
        folder = link if published and not run.folder.in_s3 and os.path.isdir(link.path) else run.folder  # noqa: PTH112
        shown = str(folder).removeprefix(f"{Location.parse('.')}/")
        yield from [("Labels", f"{shown}/labels")] * published
        yield "Report", f"{shown}/report.html"
        if published and (database := result.record["job"].get("write_to")):
            yield "Copied to", database
    if result.flow_run:
        yield "Prefect", f"flow run {result.flow_run}"


def _names(names: Sequence[Any], most: int = _MOST_NAMES) -> str:
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _printable(text: str) -> str:
    """Users' text must not be able to send the terminal commands."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
