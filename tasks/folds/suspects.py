"""Columns that look like a group, a time or a place which the folds ignore, judged on a random sample of the rows."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.folds.likeness import Pairs, nearest_pairs
from ...data.model.identifiers import named_like_an_id
from ...data.table.frames import comparable
from ...data.table.table import Table
from ...job import Job
from .space import Space, globe_among, is_measured, measurements, placed, random_positions
from .targets import Target, as_numbers

_SAMPLE_ROWS = 8192
_MOST_COLUMNS = 16  # of the features to compare rows by, and of the suspects of each kind
_FEWEST_GROUPS = 15  # a column with fewer values is a category: new rows will share them
_TIMELY = re.compile(r"(^|[^a-z])(year|yr|date|datetime|timestamp|period|ts)$|^(time|day|week)$")
# How alike rows must be to be worth a word, in the target or else in the features.
_ALIKE = {"id": (0.05, 0.1), "group": (0.25, 0.5), "time": (0.05, 0.1), "place": (0.25, 0.25)}
_PLACES, _PLACE_PROBES = 2048, 256
_PLACES_PER_FOLD = 4  # clusters of coordinates to suggest


class Finding(NamedTuple):
    """A likely leak of some `kind`, through `columns`. `strength` runs from 0 to 1, and `flags` would mend it."""

    kind: str
    columns: Sequence[str]
    strength: float
    message: str
    flags: str


@dataclass(frozen=True)
class _Sample:
    rows: pl.DataFrame
    features: Sequence[str]
    targets: Sequence[Target]
    folds: np.ndarray

    @cached_property
    def _ranks(self) -> dict[tuple[str, int], np.ndarray]:
        found = measurements(self.rows[list(self.features)], _MOST_COLUMNS) if self.features else {}
        return {axis: _ranks(pl.Series(values)) for axis, values in list(found.items())[:_MOST_COLUMNS]}

    @cached_property
    def _target_ranks(self) -> list[tuple[np.ndarray, Target]]:
        return [(_ranks(self.rows[target.name]), target) for target in self.targets]

    def likeness(self, pairs: Pairs, apart_from: Sequence[str], kind: str) -> tuple[float, str]:
        """How alike `pairs` are, and in what, or 0 if too little for a suspect of this `kind`."""
        for_target, for_features = _ALIKE[kind]
        scores = [(pairs.likeness(ranks, each.edges is None), f'"{each.name}"') for ranks, each in self._target_ranks]
        if scores and max(scores)[0] >= for_target:
            return max(scores)
        others = [pairs.likeness(ranks) for (name, _), ranks in self._ranks.items() if name not in apart_from]
        mean = float(np.mean(others)) if others else 0.0
        return mean if mean >= for_features else 0.0, "their features"


def suspect_columns(
    table: Table, job: Job, columns: Sequence[str], features: Sequence[str], targets: Sequence[Target], fold: str
) -> list[Finding]:
    """What the source's `columns` suggest that the job should have named. `fold` is the column of the folds."""
    if job.fold_scheme == "time":  # later rows of the same groups and places are what such a model is for
        return []
    types = {name: table.type_of(name) for name in columns if name not in job.target}
    times = [name for name, dtype in types.items() if _may_be_time(name, dtype)][:_MOST_COLUMNS]
    named = {*times, *job.group, *job.strata, job.per, *(job.key if len(job.key) == 1 else ())}
    groups = [name for name, dtype in types.items() if name not in named and _may_be_group(dtype)]
    groups = sorted(groups, key=lambda name: (not named_like_an_id(name), types[name].is_numeric()))[:_MOST_COLUMNS]
    place = None if job.buffer else globe_among(table, list(types))
    if not (times or groups or place):
        return []
    measured = [name for name in features if is_measured(table.type_of(name))][:_MOST_COLUMNS]
    targets = [target for target in targets if not table.type_of(target.name).is_nested()]
    wanted = [fold, *times, *groups, *(place.columns if place else ()), *measured, *(target.name for target in targets)]
    rows = table.take(random_positions(table.n_rows, _SAMPLE_ROWS), wanted)
    rows = rows[np.random.default_rng(0).permutation(rows.height)]
    sample = _Sample(rows, measured, targets, rows[fold].to_numpy())
    found = [
        [finding for name in groups for finding in _as_group(sample, name, table.n_rows)],
        [finding for name in times for finding in _as_time(sample, name, times)],
        list(_as_place(sample, place, job)) if place else [],
    ]
    return [max(kind, key=lambda finding: finding.strength) for kind in found if kind]


def _may_be_time(name: str, dtype: pl.DataType) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return dtype in (pl.Date, pl.Datetime) or (dtype.is_numeric() and bool(_TIMELY.search(words)))


def _may_be_group(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary)


def _as_group(sample: _Sample, name: str, n_rows: int) -> Iterator[Finding]:
    column = sample.rows[name]
    values, is_id = _ranks(column), named_like_an_id(name)
    neighbours = Pairs.in_order_of(values, np.random.default_rng(0))
    same = neighbours.where(neighbours.equal_in(values))
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    fellows = (counts * (counts - 1.0)).sum() / len(values) * n_rows / len(values)  # that a row has in the whole table
    if fellows < 0.5 or fellows * _FEWEST_GROUPS > n_rows or same.equal_in(sample.folds).mean() > 0.9:
        return
    strength, what = sample.likeness(same, [name], "id" if is_id else "group")
    # Rows that share a count or an age are alike too, but then so are those whose values are next to each other.
    if column.dtype.is_numeric() and not is_id and strength:
        steps = Pairs.across_steps(values, np.random.default_rng(0))
        strength *= sample.likeness(steps, [name], "id")[0] < strength / 2
    if strength:
        message = f'"{name}" looks like a group: rows that share it are alike in {what}, and are in different folds.'
        yield Finding("group", [name], strength, message, f"--group {shlex.quote(name)}")


def _as_time(sample: _Sample, name: str, times: Sequence[str]) -> Iterator[Finding]:
    column = sample.rows[name]
    strength, what = sample.likeness(Pairs.in_order_of(as_numbers(column), np.random.default_rng(0)), times, "time")
    if (strength or column.dtype.is_temporal()) and column.n_unique() > 2:
        drift = f": rows near in it are alike in {what}" if strength else ""
        message = f'"{name}" looks like a time{drift}. These folds train on rows that are later than those they test.'
        yield Finding("time", [name], strength, message, f"--fold-scheme time --time {shlex.quote(name)}")


def _as_place(sample: _Sample, space: Space, job: Job) -> Iterator[Finding]:
    place = space.columns
    points, positions = placed(space.encode(sample.rows[list(place)][:_PLACES]))
    if len(points) < 2 * _FEWEST_GROUPS:
        return
    rings = nearest_pairs(points, _PLACE_PROBES, 2 ** np.arange(int(np.log2(len(points) - 1)) + 1))
    found = [sample.likeness(Pairs(*(positions[side] for side in pairs)), place, "place") for pairs, _ in rings]
    (strength, what), (nearest, _) = found[0], rings[0]
    if strength and nearest.equal_in(sample.folds[positions]).mean() < 0.9:
        faded = next((index for index, (each, _) in enumerate(found) if each < strength / 2), len(rings) - 1)
        metres = float(f"{space.metric.distance_at(rings[faded][1]):.1g}") or 1
        features = " ".join(f"--features {shlex.quote(name)}" for name in place)
        blocks = f"--metric haversine --k {_PLACES_PER_FOLD * job.folds} --fold-scheme leave-cluster-out"
        message = f"Rows that lie near each other on the map are alike in {what}, and are in different folds."
        yield Finding("place", list(place), strength, message, f"{features} {blocks} --buffer {metres:.0f}")


def _ranks(values: pl.Series) -> np.ndarray:
    """Each value's average rank, with NaN for null. Equal values, of any type, have equal ranks."""
    return comparable(values.to_frame()).fill_nan(None).to_series().rank().cast(pl.Float64).to_numpy()
