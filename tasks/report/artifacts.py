"""What a tracked run shows in Prefect: a summary, its tables and a chart."""

import base64
import hashlib
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl
from prefect import get_run_logger
from prefect.artifacts import Artifact, ImageArtifact, MarkdownArtifact, TableArtifact

from ...data.run.findings import Findings
from ...data.run.record import RunRecord, failures
from .keys import shown_keys
from .sketch import sketch
from .wording import cell, facts, headline

_MOST_ROWS = 100
_MOST_COLUMNS = 30
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#!$]")


def attach(findings: Findings, record: RunRecord) -> None:
    try:
        for artifact in artifacts(findings, record):
            artifact.create()
    except Exception as error:  # the run has been published, and its files hold all of this
        get_run_logger().warning("The run's artifacts could not be attached: %s: %s", type(error).__name__, error)


def artifacts(findings: Findings, record: RunRecord) -> Iterator[Artifact]:
    stem = _key(record)
    yield MarkdownArtifact(key=f"{stem}-summary", markdown=_summary(record))
    for name, rows in (("sweep", findings.sweep), ("clusters", _without_personal_keys(findings))):
        if rows is not None and rows.height:
            cut = rows.height > _MOST_ROWS or rows.width > _MOST_COLUMNS
            description = f"The start of {name}.parquet." if cut else None
            yield TableArtifact(key=f"{stem}-{name}", table=_table(rows), description=description)
    if picture := sketch(findings, record):
        address = f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
        yield ImageArtifact(key=f"{stem}-chart", image_url=address)


def _without_personal_keys(findings: Findings) -> pl.DataFrame | None:
    samples = (each.description.sample.keys for each in findings.clusterings if each.description)
    hidden = {
        f"typical_{name}"
        for keys in islice(samples, _MOST_ROWS)
        for name in set(keys.columns) - set(shown_keys(keys).columns)
    }
    clusters = findings.clusters
    return None if clusters is None else clusters[[name for name in clusters.columns if name not in hidden]]


def _key(record: RunRecord) -> str:
    """Prefect shows the artifacts of one key as a history, so a key stands for one command on one output folder."""
    place = record["job"].get("out") or record["source"]
    words = re.findall("[a-z0-9]+", place.rstrip("/").rpartition("/")[2].lower()[:40])
    digest = hashlib.sha256(place.rstrip("/").encode(errors="replace")).hexdigest()[:8]
    return "-".join(["clusterflow", *words, digest, record["command"]])


def _summary(record: RunRecord) -> str:
    lines = [*(("Held", message) for message in failures(record["gates"])), *facts(record)]
    if out := record["job"].get("out"):
        lines.append(("Report", f"{out.rstrip('/')}/runs/{record['run_id']}/report.html"))
    return "\n".join([f"### {_text(headline(record))}", "", *(f"- **{name}:** {_text(text)}" for name, text in lines)])


def _text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _table(rows: pl.DataFrame) -> list[dict[str, Any]]:
    names = [*rows.columns[: _MOST_COLUMNS - 1], rows.columns[-1]]  # the sweep's last column marks the choice
    shown = rows[:_MOST_ROWS][list(dict.fromkeys(names))]
    columns = [[_plain(value) for value in column] for column in shown]
    return [dict(zip(shown.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else cell("", value)
