"""A whole k-means fit: draw a sample, search it for good centres, and polish those on all the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blocks import Blocks
from ..driver import Solution, best_of
from ..metrics import Metric
from .lloyd import Clusters, Stopping, lloyd, on_sphere
from .sample import Sample, distinct_rows, has_distinct, importance_sample
from .search import improve, settle
from .seeding import given_centres, plus_plus, seeding_named


def sample_size(k: int, n_features: int) -> int:
    return max(8192, 100 * k)


def draw_sample(blocks: Blocks, k: int, metric: Metric, rng: np.random.Generator) -> Sample:
    """All the rows if they are few, else a weighted sample that can tell k clusters apart."""
    size = sample_size(k, blocks.n_features)
    if blocks.n_rows <= 2 * size:
        return Sample(blocks.take(np.arange(blocks.n_rows)), blocks.origin, metric)
    rows = blocks.sample(size // 4, rng)
    pilot = Sample(rows, blocks.origin, metric, np.full(len(rows), blocks.n_rows / len(rows)))
    return importance_sample(blocks, pilot, plus_plus(pilot, k, rng), size, int(rng.integers(2**63)))


def sample_for(blocks: Blocks, k: int, metric: Metric, rng: np.random.Generator) -> Sample:
    """A sample with at least k different rows. Raises InputError if the blocks have fewer."""
    if k > blocks.n_rows:
        distinct_rows(blocks, k)
    sample = draw_sample(blocks, k, metric, rng)
    if has_distinct(sample.rows, k):
        return sample
    rows = np.concatenate([sample.rows, distinct_rows(blocks, k)])
    return Sample(rows, blocks.origin, metric, np.concatenate([sample.weights, np.ones(k)]))


def polish_stopping(max_iter: int, tol: float) -> Stopping:
    return Stopping(max_iter, tol, 0.3 * tol)


@dataclass(frozen=True)
class Plan:
    """The user's choices for one fit."""

    metric: Metric
    init: Any = "k-means++"
    n_init: int | None = None
    max_iter: int = 300
    tol: float = 1e-4

    def fit(
        self, blocks: Blocks, k: int, rng: np.random.Generator, hint: np.ndarray | None = None
    ) -> Solution[Clusters]:
        stopping = Stopping(self.max_iter, self.tol)
        if not isinstance(self.init, str):
            centres = self.metric.prepare(given_centres(self.init, k, blocks.n_features))
            return lloyd(blocks, centres - blocks.origin, self.metric, stopping)
        seeding, sample = seeding_named(self.init), sample_for(blocks, k, self.metric, rng)
        small = len(sample.rows) < 1000
        starts = [seeding(sample, k, rng) for _ in range(self.n_init or (20 if small else 1))] + (
            [] if hint is None else [hint]
        )
        best = best_of(lambda c: settle(sample, on_sphere(c, self.metric, blocks.origin)), starts, together=False)
        best = improve(sample, best, 40 if small else 3, rng)
        best = sample.lloyd(best.state.centres, stopping)
        return lloyd(blocks, best.state.centres, self.metric, polish_stopping(self.max_iter, self.tol))
