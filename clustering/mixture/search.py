"""The best mixture of each model at each K, on a sample small enough to run EM many times."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import ArrayBlocks, central_point, sample_indices
from ..core.driver import Solution
from ..core.metrics import Metric
from ..kmeans.path import KMeansPath
from ..kmeans.sample import Sample, has_distinct
from ..kmeans.search import descend
from ..kmeans.seeding import plus_plus, seeding_named
from .em import EM, Mixture
from .gaussians import Components
from .models import MODELS, CovarianceModel
from .spurious import Support
from .starts import merge, partition_moments, splits
from .successive_halving import Entrant, race, ranked
from .variance_floor import DEFAULT_SHARE, variance_floor

_SEARCH_ROWS = 8192  # a pass takes about a millisecond, and a cluster of 0.3 % still has two dozen rows
_REVIEW_VALUES = 1 << 20  # rows × features of the larger sample that settles the model
_STARTS = (2, 16)  # the least and most starts at one K, by the size of the sample
_START_VALUES = 1 << 15  # rows × features that all the starts together may have, between those limits
_MOVES = 4  # merge-and-split moves at most, each of which can mend one misplaced component
_GROWN = 12  # components, past which fitting every smaller K costs more than the better start is worth
_WORTHWHILE = 1.0  # the gain in BIC that shows a move to have reached another optimum
_SHORT_RACE = 3  # rounds, where passes are dear; EM on all the rows finishes the job
_WIDE = 32  # features, past which d² per row and d³ per component make it worth ruling models out
_WIDEST = 512  # features, past which only diagonal models are tried: a sample has too few rows for more


class Start(NamedTuple):
    """Where EM on all the rows begins, in the units of X."""

    model: CovarianceModel
    moments: Components
    floor: np.ndarray
    rivals: tuple["Start", ...] = ()  # further starts, each of which fits the sample better than those before it

    def on(self, em: EM) -> Mixture:
        return em.begin(self.model, self.moments._replace(means=self.moments.means - em.blocks.origin))

    def solved(self, em: EM, max_iter: int, tol: float) -> Solution[Mixture]:
        """EM from here, or from a rival if that ends higher, both before and after the last M-step."""
        best = em.run(self.on(em), max_iter, tol)
        for rival in self.rivals:
            other = em.run(rival.on(em), max_iter, tol)
            if other.history[-1:] <= best.history[-1:] and em.expect(other.state)[0] < em.expect(best.state)[0]:
                best = other
        return best


class Search:
    """Mixtures for X among `models`. `init` names a k-means seeding, or is the only start for that many means.

    `n_init` − 1 further starts follow the search and leave it as it is, so that more of them never fit worse.
    """

    def __init__(
        self,
        X: np.ndarray,
        models: Sequence[CovarianceModel],
        rng: np.random.Generator,
        init: Any = "k-means++",
        n_init: int | None = None,
        floor_share: float = DEFAULT_SHARE,
    ) -> None:
        self._X, self.models, self._rng = X, models, rng
        self._seeding = seeding_named(init) if isinstance(init, str) else plus_plus
        self._means = np.empty((0, 0)) if isinstance(init, str) else init
        self.rows = X[sample_indices(len(X), _SEARCH_ROWS, rng)]
        origin = central_point(self.rows)
        self._centred = (self.rows - origin).astype(X.dtype)
        self._sample = Sample(self._centred, origin, Metric())
        self._em = EM(self._sample.blocks, variance_floor(self.rows, floor_share))
        self._n_further = (n_init or 1) - 1
        self._n_starts = int(np.clip(_START_VALUES // self.rows.size, *_STARTS))
        self.wide = X.shape[1] > _WIDE
        self._small = self.rows.size * _STARTS[1] <= _START_VALUES
        self._runs: dict[int, list[Entrant]] = {}
        self._deepened: set[int] = set()

    def runs(self, k: int) -> list[Entrant]:
        """The best run of each model that suits k components, best first. It is quick if k − 1 came before."""
        if k not in self._runs:
            self._runs[k] = []
            if k - 1 in self._runs and k != len(self._means):
                self._contest(k, [self.kmeans[k].labels, *self._splits(self.labels(k - 1), k - 1)], self._runs[k - 1])
            else:
                self.deepen(k)
        return self._runs[k]

    def grow_to(self, k: int) -> None:
        """Reach a small k by splitting from 1, which finds better optima in irregular data, and then search it hard."""
        if k > 0 and has_distinct(self.rows, k):
            for size in range(1, k + 1) if k <= _GROWN and not self.wide else ():
                self.runs(size)
            self.deepen(k)

    def deepen(self, k: int) -> Entrant:
        """The best run after more starts, and merge-and-split moves (Ueda, Nakano, Ghahramani and Hinton, 2000)."""
        if k not in self._deepened:
            self._deepened.add(k)
            free = k != len(self._means)
            merged = [self._merged(k + 1)] if free and k + 1 in self._runs else []
            self._contest(k, [*self._fresh_partitions(k), *merged], self._runs.setdefault(k, []), finalists=2)
            for _ in range(_MOVES if free and k > 1 else 0):
                best = self._runs[k][0]
                self._contest(k, self._splits(self._merged(k), k - 1), [best])
                if self._runs[k][0].bic < best.bic + _WORTHWHILE:
                    break
        return self._runs[k][0]

    def labels(self, k: int) -> np.ndarray:
        """The likeliest component of each of the sample's rows, under the best mixture of k."""
        return self.runs(k)[0].mixture.rule(self._em.blocks.origin, compact=True).assign(self.rows).labels

    def start(self, k: int) -> Start:
        """The best mixture of k. More rows can afford more parameters, so the models race again on more."""
        self.deepen(k)
        runs, size = self.runs(k), _REVIEW_VALUES // self._X.shape[1]
        if min(size, len(self._X)) >= 2 * len(self.rows):
            rows = self._X[sample_indices(len(self._X), size, self._rng)]
            em = EM(ArrayBlocks(rows, self._em.blocks.origin), self._em.floor)
            runs = race(em, self._support, [run.mixture._replace(reached=np.inf) for run in runs], rounds=_SHORT_RACE)
        rivals = self._further_starts(runs[0].mixture.model, k) if k not in (1, len(self._means)) else ()
        return self._start_at(runs[0].mixture)._replace(rivals=tuple(rivals))

    def _start_at(self, mixture: Mixture) -> Start:
        model, moments, *_ = mixture
        return Start(model, moments._replace(means=moments.means + self._em.blocks.origin), self._em.floor)

    def _further_starts(self, model: CovarianceModel, k: int) -> Iterator[Start]:
        best = next(run.bic for run in self.runs(k) if run.mixture.model == model)
        for labels in self._seeded_partitions(k, self._n_further):
            mixture = self._em.begin(model, partition_moments(self._centred, labels, k, model.diagonal))
            if (run := race(self._em, self._support, [mixture], rival=best)[0]).bic > best:
                best = run.bic
                yield self._start_at(run.mixture)

    def plain_start(self) -> Start:
        """The given means as they are, with the weight and covariance of the rows nearest to each."""
        model, labels = self.models[0], next(self._fresh_partitions(len(self._means)))
        moments = partition_moments(self._centred, labels, len(self._means), model.diagonal)
        return Start(model, moments._replace(means=self._means), self._em.floor)

    def _contest(self, k: int, partitions: list[np.ndarray], guide: list[Entrant], finalists: int = 1) -> None:
        """Race the partitions under the models likeliest to win, then every model from the best result."""
        if not partitions:
            return
        models = self._suitable(k)
        leaders = [run.mixture.model for run in guide if run.mixture.model in models and run.mixture.k > 1]
        scouts = leaders[:1] or list(dict.fromkeys(models[-1:] + [m for m in models if m.name in ("VVI", "EEE")]))
        starts = [partition_moments(self._centred, labels, k, models[-1].diagonal) for labels in partitions]
        before = self._runs[k][0].bic if self._runs[k] else -np.inf
        self._race(k, scouts, starts, finalists)
        best = self._runs[k][0]
        if len(models) > 1 and (best.bic > before + _WORTHWHILE or finalists > 1):
            observed = self._em.expect(best.mixture, diagonal=models[-1].diagonal)[1]
            # On a small table each model can afford a race of its own, which makes its BIC exact rather than a bound.
            for field in [[model] for model in models] if self._small else [models]:
                self._race(k, field, [observed, starts[0]] if self._small else [observed], finalists)
            if (winner := self._runs[k][0].mixture.model) not in scouts and finalists > 1:
                self._race(k, [winner], starts, finalists)

    def _race(self, k: int, models: list[CovarianceModel], starts: list[Components], finalists: int) -> None:
        """Race each model from each start, and keep each model's best run so far."""
        mixtures = [self._em.begin(model, start) for model in models for start in starts]
        # Passes over a wide table are dear, so there a run must also promise to beat every smaller K.
        rivals = [runs[0].bic for size, runs in self._runs.items() if runs and size <= k and self.wide]
        runs = race(
            self._em,
            self._support,
            mixtures,
            finalists,
            max(rivals, default=-np.inf),
            _SHORT_RACE if self.wide else None,
        )
        best = {run.mixture.model: run for run in reversed(ranked(self._runs[k] + runs))}
        self._runs[k] = ranked([best[model] for model in MODELS if model in best])

    def _suitable(self, k: int) -> list[CovarianceModel]:
        """The models worth fitting, simplest first. A model that the user named is always fitted."""
        if len(self.models) == 1:
            return list(self.models)
        n_rows, d = self.rows.shape
        models = [model for model in self.models if n_rows >= k * model.rows_needed(d)]
        if d > min(_WIDEST, (n_rows - k) / 2):
            models = [model for model in models if model.diagonal]
        elif self.wide:
            models = [m for m in models if m.diagonal or (m.name in ("EEE", "VVV") and not self._fading(m, k))]
        return models or list(self.models[:1])

    def _fading(self, model: CovarianceModel, k: int) -> bool:
        """Whether a model has been falling further behind simpler ones as K grows."""
        if k - 2 not in self._runs or k - 1 not in self._runs:
            return False
        earlier, later = (
            next((runs[0].bic - run.bic for run in runs if run.mixture.model == model), np.inf)
            for runs in (self._runs[k - 2], self._runs[k - 1])
        )
        leader, d = self._runs[k - 1][0].mixture, self._X.shape[1]
        return later >= earlier and model.n_parameters(k - 1, d) > leader.n_parameters

    def _fresh_partitions(self, k: int) -> Iterator[np.ndarray]:
        if k == len(self._means):
            yield self._sample.nearest(self._means - self._em.blocks.origin).labels
            return
        yield self.kmeans[k].labels if k - 1 in self._runs or k == 1 else self._lone_kmeans(k)
        yield from self._seeded_partitions(k, self._n_starts - 1 if k > 1 else 0)

    def _lone_kmeans(self, k: int) -> np.ndarray:
        """K-means at k alone, which spares the path through every smaller K."""
        found = descend(self._sample, plus_plus(self._sample, k, self._rng), self._rng)
        return self._sample.nearest(found.state.centres).labels

    def _seeded_partitions(self, k: int, count: int) -> Iterator[np.ndarray]:
        for number in range(count):
            sample = self._sample if number % 2 else self._standardised
            yield sample.nearest(self._seeding(sample, k, self._rng)).labels

    def _merged(self, k: int) -> np.ndarray:
        return merge(self.labels(k), self._runs[k][0].mixture.moments)

    def _splits(self, labels: np.ndarray, k: int) -> list[np.ndarray]:
        return list(splits(self._centred, labels, k, self._em.floor, self._suitable(k + 1)[-1].diagonal))

    @cached_property
    def kmeans(self) -> KMeansPath:
        """K-means on the same sample."""
        return KMeansPath(self._centred, seed=int(self._rng.integers(2**63)))

    @cached_property
    def _support(self) -> Support:
        return Support(self._centred)

    @cached_property
    def _standardised(self) -> Sample:
        """The sample with every feature on one scale, for starts that the widest feature does not dictate."""
        rows = self._centred / np.sqrt(self._centred.var(0, dtype=np.float64) + self._em.floor)
        return Sample(rows.astype(self._X.dtype), np.zeros(rows.shape[1]), Metric())
