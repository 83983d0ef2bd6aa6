"""What a person reads when a run ends."""

import os
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.location import Location
from ..data.meaning.summary import column_name
from ..tasks.report.comparison import agreement_columns, comparison_columns
from ..tasks.report.wording import cell, counted, facts, headline

if TYPE_CHECKING:
    import polars as pl

    from ..data.run.result import Result

_MOST_ROWS = 30
_MOST_RULES = 12
_EXPLAINED = ("name", "rule", "rule_precision", "rule_recall")


def show_result(result: "Result") -> None:
    console, record = console_of(), result.record
    if result.unchanged:
        for sentence in (result.unchanged, *result.warehouse):
            console.print(Text(printable(sentence)), soft_wrap=True)
        return
    if record["command"] == "compare":
        _show_comparison(console, result)
        return
    console.print(Text(printable(headline(record)), "bold"), soft_wrap=True)
    if record["command"] == "sweep" and result.sweep is not None:
        console.print(_table(result.sweep, console.width, ["chosen"]))
    if result.clusters is not None:
        _show_clusters(console, result.clusters, record["names"]["label"])
    for label, text in (*facts(record), *_places(result)):
        console.print(Text.assemble((f"{label:<9} ", "bold"), printable(text)), soft_wrap=True)


def _show_comparison(console: Console, result: "Result") -> None:
    comparison, record = result.comparison, result.record
    assert comparison is not None
    title = f"{counted(comparison.height, 'setting')} on {record['rows']:,} rows of {record['source']}"
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    for columns in (comparison_columns(comparison), agreement_columns(comparison)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for heading, _ in columns:
            is_words = heading in ("verdict", "sizes", "flags")
            table.add_column(heading, justify="left" if is_words else "right", no_wrap=heading != "flags")
        for row in zip(*(cells for _, cells in columns), strict=True):
            table.add_row(*(Text(printable(entry)) for entry in row))
        console.print(table)
    reasons = [(f"#{number}", reason) for number, reason in comparison.select("candidate", "reason").rows()]
    for label, text in (*reasons, *_places(result)):
        console.print(Text.assemble((f"{label:<9} ", "bold"), printable(text)), soft_wrap=True)


def _show_clusters(console: Console, clusters: "pl.DataFrame", label: str) -> None:
    """Each cluster's name, its size and as many means as fit; then the rules."""
    name, rule, precision, recall = (column_name(each, label) for each in _EXPLAINED)
    shown = clusters[
        [each for each in clusters.columns if each not in ("spread", "description", rule, precision, recall)]
    ]
    if name not in shown.columns:  # strata
        console.print(_table(shown, console.width, []))
        return
    shown.insert_column(shown.columns.index(label) + 1, shown.drop_in_place(name))
    console.print(_table(shown, console.width, [each for each in shown.columns if each.startswith("typical_")]))
    rules = clusters[[label, rule, precision, recall]].drop_nulls().rows() if clusters.height <= _MOST_RULES else []
    for cluster, text, pure, found in rules if len(rules) > 1 else ():
        line = f"{printable(text)} (precision {pure:.0%}, recall {found:.0%})"
        console.print(Text.assemble((f"{f'Rule {cluster}':<9} ", "bold"), line), soft_wrap=True)


def console_of(least_width: int = 60) -> Console:
    return Console(width=max(least_width, shutil.get_terminal_size((130, 24)).columns), highlight=False)


def _table(rows: "pl.DataFrame", width: int, last: list[str]) -> Table:
    """As many columns as fit, with `last` at the end."""
    shown = rows[:_MOST_ROWS] if "chosen" not in last else rows
    cells = {
        column.name: [printable(cell(column.name, value)) for value in column]
        for column in shown
        if column.null_count() < len(column)
    }
    widths = {name: max(map(len, [name, *values])) + 3 for name, values in cells.items()}
    room = width - sum(min(widths[name], 28) for name in last[:1] if name in widths)
    names: list[str] = []
    for name in [*(name for name in cells if name not in last), *last[1:]]:
        if name in widths and (widths[name] <= room or len(names) < 4):
            names.append(name)
            room -= widths[name]
    omitted = [f"{rows.height - shown.height:,} more rows"] * (shown.height < rows.height)
    omitted += [f"{len(cells) - len(names) - 1} more columns"] * (len(cells) - len(names) > 1)
    caption = f"{' and '.join(omitted)} are in the run's files" if omitted else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption=caption, caption_justify="left")
    names += [name for name in last[:1] if name in cells]
    for name in names:
        table.add_column(
            Text(printable(name)),
            justify="right" if rows[name].dtype.is_numeric() else "left",
            no_wrap=name not in last,
        )
    for values in zip(*(cells[name] for name in names), strict=True):
        table.add_row(*map(Text, values))
    return table


def _places(result: "Result") -> Iterator[tuple[str, str]]:
    if run := result.run:
        published = result.record["status"] == "published"
        link = Location(run.folder.path.rsplit("/", 2)[0]) / "latest"
        folder = link if published and not run.folder.in_s3 and os.path.isdir(link.path) else run.folder  # noqa: PTH112
        shown = str(folder).removeprefix(f"{Location.parse('.')}/")
        yield from [("Labels", f"{shown}/labels")] * published
        yield "Report", f"{shown}/report.html"
    yield from (("Warehouse", sentence) for sentence in result.warehouse)
    if result.flow_run:
        yield "Prefect", f"flow run {result.flow_run}"


def printable(text: str) -> str:
    """Users' text must not be able to send the terminal commands."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
