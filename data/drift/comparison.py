"""Sets tonight's sketch against an earlier one, and tells the changes that are usual from those that are not."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from . import measures
from .limits import Usual
from .measures import SIGMAS, Change
from .sketch import Sketch

TABLE = ""  # stands for a column's name where a change is the whole table's
Mix = Literal["clusters", "segments"]
_FAR = math.log(10)
_MOST_PARTNERS = 30
_SURGE = math.log(4)  # growth that is held even if the rows are new ones


class Excess(NamedTuple):
    """A change, with its size as a multiple of the largest that passes."""

    column: str
    change: Change
    ratio: float


@dataclass
class Comparison:
    """Each method judges some changes, remembers their `sizes`, and returns them with the largest excess first."""

    before: Sketch
    after: Sketch
    usual: Usual
    exempt: Collection[str] = ()
    sizes: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    beyond_defaults: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the keys that both sketches trace stand in each."""
        return np.intersect1d(self.before.keys, self.after.keys, return_indices=True)[1:]

    @property
    def kept_keys(self) -> float:
        """About what share of the smaller table's keys are in both."""
        n_traced = min(len(self.before.keys), len(self.after.keys))
        return len(self.pairs[0]) / n_traced if n_traced else 0

    @property
    def same_rows(self) -> bool:
        return self.kept_keys >= 1 / 3

    @property
    def columns(self) -> list[str]:
        return [name for name in self.after.columns if name in self.before.columns]

    def distances(self) -> dict[str, float]:
        return {name: measures.distance(self.before.columns[name], self.after.columns[name]) for name in self.columns}

    def distributions(self, mix: Mix | None, only: Collection[str] | None = None) -> list[Excess]:
        """Each column's nulls, piles, levels, location, spread and tails.

        With a `mix`, the growing, coming or going of clusters or of values of --per is no fault of a column.
        """
        steady = {
            name: measures.is_steady_within_groups(self.before.columns[name], self.after.columns[name])
            for name in self.columns
            if mix
        }
        found = []
        for name in self.columns:
            for change in measures.changes(self.before.columns[name], self.after.columns[name]):
                is_mix = steady.get(name) and _may_be_of_the_mix(change, mix)
                if (only is None or change.measure in only) and not is_mix:
                    found.append(self.judge(name, change))
        return _worst_first(found)

    def disorder(self) -> list[Excess]:
        """Each column's agreement with its own past, key by key."""
        sketches = {name: (self.before.columns[name], self.after.columns[name]) for name in self.columns}
        measured = {name: measures.disorder(*pair, self.pairs) for name, pair in sketches.items() if self.same_rows}
        changes = {name: change for name, change in measured.items() if change}
        at_chance = {name for name, change in changes.items() if change.size > 1 - max(change.noise, 0.05)}
        found = []
        for name, change in changes.items():
            excess = self.judge(name, change)
            # Until a column has been seen to persist, it may be one that is drawn anew each night.
            if excess.ratio > 1 and not self.usual.of(name, "disorder"):
                is_shuffled = name in at_chance and (
                    len(at_chance) == len(changes) or not measures.is_resampled(*sketches[name]) or self._is_loose(name)
                )
                excess = excess if is_shuffled else excess._replace(ratio=1)
            found.append(excess)
        return _worst_first(found)

    def _is_loose(self, name: str) -> bool:
        """Whether a column has lost its tie to the one that it used to go with most."""
        others = [other for other in self.columns[:_MOST_PARTNERS] if other != name]
        was, now = (
            [measures.correlation(sketch.columns[name], sketch.columns[other]) for other in others]
            for sketch in (self.before, self.after)
        )
        strongest = max(zip(map(abs, was), map(abs, now), strict=True), default=(0, 0))
        return strongest[0] > max(3 * strongest[1], SIGMAS / len(self.after.keys) ** 0.5)

    def strangeness(self) -> list[Excess]:
        """Each column's share of values that the earlier table seldom had."""
        changes = {
            name: measures.strangeness(self.before.columns[name], self.after.columns[name]) for name in self.columns
        }
        return _worst_first([self.judge(name, change) for name, change in changes.items() if change])

    def growth(self) -> Excess:
        """The growth of the table. A young one may double overnight, so long as its rows are seen to be new ones."""
        before, after = self.before, self.after
        size, noise = math.log(after.rows / before.rows), SIGMAS * math.sqrt(1 / before.rows + 1 / after.rows)
        are_new = before.distinct and after.distinct and after.distinct / before.distinct > math.exp(size / 2)
        self.sizes[TABLE]["fewer rows"] = abs(size)  # the return from a dip shows its depth too
        words = f"Rows rose from {before.rows:,} to {after.rows:,}"
        return self.judge(TABLE, Change("more rows", max(size, 0), max(noise, _SURGE if are_new else 0), words))

    def judge(self, column: str, change: Change) -> Excess:
        self.sizes[column][change.measure] = change.size
        if change.size > Usual().limit(column, change.measure, self.same_rows, change.noise):
            self.beyond_defaults[column][change.measure] = change.size
        limit = self.usual.limit(column, change.measure, self.same_rows, change.noise)
        is_exempt = column in self.exempt or column.rpartition(" (")[0] in self.exempt
        return Excess(column, change, 0 if is_exempt else change.size / limit)


def _may_be_of_the_mix(change: Change, mix: Mix | None) -> bool:
    """A new segment may lie anywhere, but a new cluster very far from the rest is more likely rows in other units."""
    is_far = change.measure in ("wild value", "codes") or (change.measure == "long tail" and change.size > _FAR)
    return change.measure != "nulls" and (mix == "segments" or not is_far)


def _worst_first(found: list[Excess]) -> list[Excess]:
    return sorted(found, key=lambda excess: -excess.ratio)
