"""A whole k-means fit: draw a sample, search it for good centres, and polish those on all the rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks, Blocks, sample_indices
from ..core.checks import check_count, check_number
from ..core.driver import Solution, best_of
from ..core.metrics import Metric
from ..core.weights import are_whole, stand_in_rows
from .lloyd import lloyd, on_sphere
from .relocation import CentreState, Stopping
from .sample import Sample, has_distinct, importance_sample, require_distinct
from .search import PATIENT_EFFORT, descend, is_tiny, least_gain
from .seeding import given_centres, plus_plus, seeding_named

DEFAULT_TOL = 1e-4  # as in scikit-learn
# From a searched start, further passes only creep along a flat valley: ten of them would save under 0.02 %.
POLISH_GAIN = 2e-5
_RESTART_WORK = 2**20  # rows × features × centres over all default restarts, which is a few milliseconds of searching
_SHARED_VALUES = 2**22  # a smaller sample is packed again, in blocks that suit its many short passes


def draw_sample(blocks: Blocks, k: int, metric: Metric, rng: np.random.Generator) -> Sample:
    """All the rows if they are few, else a weighted sample that can tell k clusters apart."""
    # Centres fitted to m rows cost about k / m more than the best. Narrow rows are cheap, and their costs vary more.
    least = 2**17 // (min(blocks.n_features, 12) + 4)
    # Searching a sixteenth of the rows costs about as much as the few passes over them all.
    size = max(least, min(blocks.n_rows // 16, 2**15), 100 * k)
    if blocks.n_rows <= 2 * size:
        return _whole_sample(blocks, metric, 2 * size)
    rows = sample_indices(blocks.n_rows, size // 4, rng)
    weights = blocks.take_weights(rows)
    pilot = Sample(blocks.take(rows), blocks.origin, metric, weights * (blocks.n_rows / weights.sum()))
    return importance_sample(blocks, pilot, plus_plus(pilot, k, rng), size, int(rng.integers(2**63)))


def _whole_sample(blocks: Blocks, metric: Metric, limit: int) -> Sample:
    """Every row. Whole weights become copies while there is room, so that the search is that of the copies."""
    rows, weights = blocks.take_all(), blocks.take_weights(np.arange(blocks.n_rows))
    if not blocks.is_weighted:
        shared = blocks if isinstance(blocks, ArrayBlocks) and rows.size > _SHARED_VALUES else None
        return Sample(rows, blocks.origin, metric, blocks=shared)
    if blocks.total_weight <= limit and are_whole(weights):
        return Sample(rows[stand_in_rows(weights, limit)], blocks.origin, metric)
    return Sample(rows, blocks.origin, metric, weights / weights.mean())


def sample_for(blocks: Blocks, k: int, metric: Metric, rng: np.random.Generator) -> Sample:
    """A sample with at least k different rows. Raises InputError if the blocks have fewer."""
    witnesses = require_distinct(blocks, k)
    sample = draw_sample(blocks, k, metric, rng)
    if has_distinct(sample.rows, k):
        return sample
    rows, weights = np.concatenate([sample.rows, witnesses]), np.concatenate([sample.weights, np.ones(k)])
    return Sample(rows, blocks.origin, metric, weights)


@dataclass(frozen=True, kw_only=True)
class KMeansSettings:
    """The parameters of a k-means fit, with their defaults and checks.

    `init` is the name of a start, or centres in the rows' own units.
    """

    metric: Metric = field(default_factory=Metric)
    init: Any = "k-means++"
    n_init: int | None = None  # None: as many as are cheap
    max_iter: int = 300
    tol: float = DEFAULT_TOL
    most_restarts: int = 10  # of those that are cheap

    def __post_init__(self) -> None:
        if self.metric.name in ("chebyshev", "precomputed"):
            raise InputError(
                f"K-means has no centre for the {self.metric.name} metric. "
                "Use euclidean, manhattan, cosine, haversine, or minkowski with a finite p."
            )
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, 0)
        if not self.has_centres:
            seeding_named(self.init)
        if self.n_init is not None:
            check_count("n_init", self.n_init)

    @property
    def has_centres(self) -> bool:
        return not isinstance(self.init, str)

    def stopping(self, sample: Sample, k: int, default_tol: float = DEFAULT_TOL) -> Stopping:
        """For the passes over all the rows. After a costly search or one on fewer rows, they end on a small gain."""
        gain = least_gain(sample, k) if sample.effort(k) > PATIENT_EFFORT else 0 if sample.is_whole else POLISH_GAIN
        return Stopping(self.max_iter, self.tol, 0 if self.has_centres else gain * self.tol / default_tol)

    def solve(
        self, blocks: Blocks, k: int, rng: np.random.Generator, hint: np.ndarray | None = None
    ) -> Solution[CentreState]:
        """Fit k centres to all the rows. `hint` holds centres, less the origin, for one more search to start from."""
        if self.has_centres:
            return lloyd(blocks, self.given_start(blocks, k), self.metric, Stopping(self.max_iter, self.tol))
        sample = sample_for(blocks, k, self.metric, rng)
        searched, stopping = self.search(sample, k, rng, hint), self.stopping(sample, k)
        is_polished = searched.converged and self.tol >= DEFAULT_TOL and sample.effort(k) > PATIENT_EFFORT
        if sample.blocks is blocks and is_polished:
            return searched
        return lloyd(blocks, searched.state.centres, self.metric, stopping)

    def init_width(self, n_features: int) -> int:
        """How many numbers each given centre must have. On a globe they may be two angles, or a prepared point."""
        return 2 if self.metric.globe_radius and np.shape(self.init)[1:] == (2,) else n_features

    def given_start(self, blocks: Blocks, k: int) -> np.ndarray:
        """The user's centres, less the origin."""
        centres = self.metric.prepare(given_centres(self.init, k, self.init_width(blocks.n_features)))
        require_distinct(blocks, k)
        return centres - blocks.origin

    def search(
        self, sample: Sample, k: int, rng: np.random.Generator, hint: np.ndarray | None = None
    ) -> Solution[CentreState]:
        """The best of some searches of the sample. Each has its own generator, so a further one never does harm."""
        seeding = seeding_named(self.init)

        def search_from(start: tuple[np.ndarray | None, int]) -> Solution[CentreState]:
            centres, own_rng = start[0], np.random.default_rng(start[1])
            if centres is None:
                centres = on_sphere(seeding(sample, k, own_rng), self.metric, sample.blocks.origin)
            return descend(sample, centres, own_rng)

        starts: list[np.ndarray | None] = [] if hint is None else [hint]
        # The search of a tiny sample has its restarts within it.
        starts += [None] * (1 - len(starts) if is_tiny(sample, k) and not self.n_init else self.restarts(sample, k))
        return best_of(search_from, [(start, int(rng.integers(2**63))) for start in starts])

    def restarts(self, sample: Sample, k: int) -> int:
        n_rows, n_features = sample.rows.shape
        # A table much larger than its sample can afford more, since the passes over it will take longer anyway.
        affordable = max(_RESTART_WORK / (n_features + 4), min(sample.weights.sum() / 2, 2**19)) / (n_rows * k)
        return 1 if k == 1 else self.n_init or min(max(int(affordable), 1), self.most_restarts)
