"""Compare: the clusterings of several settings, side by side."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..clustering.core.blocks import sample_indices
from ..clustering.selection.stability import adjusted_rand
from ..data.run.clustering import Clustering
from ..data.run.run import Run
from ..job import flag
from .stage import stage

_COMPARED_ROWS = 100_000  # on which agreement is measured
_RUNNERS_UP = 2
_SCHEMA: dict[str, Any] = {
    "candidate": pl.Int32,
    "algorithm": pl.String,
    "k": pl.Int64,
    "verdict": pl.String,
    "stability": pl.Float64,
    "silhouette": pl.Float64,
    "sizes": pl.List(pl.Int64),
    "noise": pl.Int64,
    "flags": pl.String,
    "reason": pl.String,
}


class Compared(NamedTuple):
    """What is kept of one setting's clustering."""

    figures: dict[str, Any]  # its row of the comparison
    labels: np.ndarray | None  # of a sample of the rows; None if the setting could not be fitted


def rivals_of(clustering: Clustering) -> list[dict[str, Any]]:
    """The settings to set beside a job's own answer: the other candidates of `auto`, and the next best parameters."""
    assert clustering.fitted
    fitted, own = clustering.fitted, settings_of(clustering, {})
    fixed = {name: value for name, value in own.items() if name not in ("choose", "k_max")}
    return [
        *(each["options"] for each in fitted.candidates[1:]),
        *(fixed | {fitted.sweep.parameter: value} for value in fitted.sweep.runners_up[:_RUNNERS_UP]),
    ]


def settings_of(clustering: Clustering, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that select a clustering, with the algorithm named even if `auto` chose it."""
    assert clustering.fitted
    chosen = [each["options"] for each in clustering.fitted.candidates[:1]] or [{}]
    return {"algorithm": None, **chosen[0], **given} | {"algorithm": clustering.fitted.algorithm}


def compared(run: Run, clustering: Clustering, given: Mapping[str, Any]) -> Compared:
    """A clustering's figures, and its labels for a sample that is the same under every setting."""
    fitted, description, totals = clustering.fitted, clustering.description, clustering.totals
    assert fitted and description and totals
    positions = sample_indices(clustering.drafts.n_rows, _COMPARED_ROWS, np.random.default_rng(0))
    labels = clustering.drafts.take(positions, ["cluster"])["cluster"].to_numpy()
    figures = {
        "algorithm": fitted.algorithm,
        "k": len(totals.sizes),
        "verdict": fitted.sweep.verdict,
        **{name: description.metrics[name] for name in ("stability", "silhouette")},
        "sizes": sorted(totals.sizes.tolist(), reverse=True),
        "noise": int(totals.counts[1]),
        "flags": _flags(settings_of(clustering, given)),
        "reason": fitted.sweep.reason,
    }
    return Compared(figures, labels)


def refused(given: Mapping[str, Any], reason: str) -> Compared:
    """A setting that could not be fitted to this table."""
    return Compared({"algorithm": given.get("algorithm"), "flags": _flags(given), "reason": reason}, None)


@stage("compare", lambda table: f"{table.height:,} settings side by side.")
def compare(run: Run, every: Sequence[Compared]) -> pl.DataFrame:
    """A row for each setting, with its adjusted Rand index against each of the others in `agreement_N`."""
    table = pl.DataFrame([{"candidate": number, **each.figures} for number, each in enumerate(every, 1)], _SCHEMA)
    return table.with_columns(
        pl.Series(f"agreement_{number}", [_agreement(ours, theirs) for ours in every], pl.Float64)
        for number, theirs in enumerate(every, 1)
    )


def _agreement(ours: Compared, theirs: Compared) -> float | None:
    return None if ours.labels is None or theirs.labels is None else adjusted_rand(ours.labels, theirs.labels)


def _flags(options: Mapping[str, Any]) -> str:
    words = []
    for name, value in options.items():
        pairs = [f"{key}={each}" for key, each in value.items()] if isinstance(value, Mapping) else None
        repeated = pairs or (value if isinstance(value, list | tuple) and name != "init" else [value])
        words += [word for each in repeated for word in (flag(name), str(each))]
    return shlex.join(words)
