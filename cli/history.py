"""What `clusterflow runs` prints: each run's state, each cluster's size and each feature's drift."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from ..data.drift.memory import cluster_sizes
from .summary import console_of, printable

_LEAST_WIDTH = 120


def show_runs(records: Sequence[dict[str, Any]]) -> None:
    console = console_of(_LEAST_WIDTH)
    headings = ("run", "when (UTC)", "state", "rows", "K", "churn", "by model", "gates")
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for record in records:
        failed = [gate["name"] for gate in record["gates"] if not gate["passed"]]
        gates = f"failed: {', '.join(failed)}" if failed else "passed" if record["gates"] else ""
        churn = ["" if (share := record.get(name)) is None else f"{share:.1%}" for name in ("churn", "churn_model")]
        when = record["created_at"][:16].replace("T", " ")
        cells = (record["run_id"], when, record["state"], f"{record['rows']:,}", str(record["k"]), *churn, gates)
        table.add_row(*cells, style=_style(record))
    console.print(table)
    labelled = [record for record in records if record["added_columns"]]
    for title, figures, shown in (
        ("Rows in each cluster", _sizes, "{:,}"),
        ("Drift of each feature", _drift, "{:.3f}"),
    ):
        if over_time := _over_time(title, labelled, figures, shown, console.width):
            console.print(over_time)


def _sizes(record: Mapping[str, Any]) -> dict[str, float]:
    return {str(each) if value is None else f"{value}: {each}": size for value, each, size in cluster_sizes(record)}


def _drift(record: Mapping[str, Any]) -> dict[str, float]:
    return record.get("drift") or {}


def _over_time(
    title: str,
    records: Sequence[Mapping[str, Any]],
    figures: Callable[[Mapping[str, Any]], dict[str, float]],
    shown: str,
    width: int,
) -> Table | None:
    """A row for each run and a column for each figure. Where not all fit, those that were ever largest are shown."""
    rows = [(record, found) for record in records if (found := figures(record))]
    peaks: dict[str, float] = {}
    for _, found in rows:
        peaks |= {name: max(value, peaks.get(name, 0)) for name, value in found.items()}
    room = width - 30  # the run's id takes the rest
    fitting: set[str] = set()
    for name in sorted(peaks, key=lambda name: -peaks[name]):
        if (room := room - max(len(name), len(shown.format(peaks[name]))) - 3) >= 0 or not fitting:
            fitting.add(name)
    names = [name for name in peaks if name in fitting]
    caption = f"{len(peaks) - len(names):,} more are in --json" if len(names) < len(peaks) else None
    table = Table("run", title=title, caption=caption, box=box.SIMPLE_HEAD, pad_edge=False)
    table.title_justify = table.caption_justify = "left"
    for name in names:
        table.add_column(Text(printable(name)), justify="right")
    for record, found in rows:
        cells = (shown.format(found[name]) if name in found else "" for name in names)
        table.add_row(record["run_id"], *cells, style=_style(record))
    return table if rows else None


def _style(record: Mapping[str, Any]) -> str | None:
    return {"latest": "bold", "held": "dim", "rolled back": "dim"}.get(record["state"])
