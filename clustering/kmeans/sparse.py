"""K-means on sparse rows, such as TF-IDF, at a cost of stored values × clusters a pass. Only the centres are dense.

With many features a row's own share of its centre outweighs the differences between centres, so Lloyd's iterations stop
almost where they start. Moving one row at a time allows for that share (Hartigan, 1975; Dhillon, Guan and Kogan, 2002).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import sample_indices
from ..core.driver import Solution
from ..core.metrics import Metric
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_map, parallel_ranges
from .fitting import POLISH_GAIN, KMeansSettings
from .relocation import CentreState, Stopping, relocate
from .sample import too_few_rows
from .seeding import draw, given_centres

_CHUNK_COSTS = 2**17  # that a thread holds at a time
_SETTLED = 0.002  # of what the moves so far have gained: a pass that adds less is the last
_TRIALS = 3  # rows from which k-means++ takes each seed
_RESTART_WORK, _MAX_RESTARTS = 2**24, 10  # stored values × clusters over all default restarts: some tenths of a second
_SAMPLED_ROWS, _AXES, _POWER_STEPS = 2**14, 48, 4  # of the dense sketch on which K is chosen


class SparseRows(NamedTuple):
    """Compressed rows, of unit length for cosine. Row i has `values[starts[i]:starts[i + 1]]` in those `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    squares: np.ndarray  # each row's squared length
    n_features: int

    @classmethod
    def of(cls, csr: Any, metric: Metric) -> "SparseRows":
        starts, values = csr.indptr.astype(np.int64), np.require(csr.data, np.float64, ["C", "W"])
        squares = np.add.reduceat(np.append(values * values, 0), starts[:-1]) * (np.diff(starts) > 0)
        if metric.name == "cosine":
            lengths = np.sqrt(np.where(squares > 0, squares, 1))
            values, squares = values / np.repeat(lengths, np.diff(starts)), 1.0 * (squares > 0)
        return cls(starts, csr.indices.astype(np.uint32), values, squares, csr.shape[1])

    def dense(self, rows: Any) -> np.ndarray:
        dense = np.zeros((len(rows), self.n_features))
        for values, row in zip(dense, rows, strict=True):
            span = slice(self.starts[row], self.starts[row + 1])
            values[self.columns[span]] = self.values[span]
        return dense

    def costs(self, centres: np.ndarray, reduce: Any = lambda costs: costs) -> list[Any]:
        """`reduce` of the squared distances, (rows, centres), from each chunk of the rows."""
        by_feature, lengths = np.ascontiguousarray(centres.T), np.einsum("ij,ij->i", centres, centres)

        def chunk(start: int, stop: int) -> Any:
            products = np.zeros((stop - start, len(centres)))
            _multiply(self, start, by_feature, products)
            return reduce(np.maximum(self.squares[start:stop, None] + (lengths - 2 * products), 0))

        return parallel_ranges(chunk, len(self.squares), max(_CHUNK_COSTS // max(len(centres), 16), 1))

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and its cost there."""
        labels, costs = zip(*self.costs(centres, lambda costs: (costs.argmin(axis=1), costs.min(axis=1))), strict=True)
        return np.concatenate(labels).astype(np.int32), np.concatenate(costs)


def sparse_kmeans(
    rows: SparseRows, weights: np.ndarray, k: int, settings: KMeansSettings, rng: np.random.Generator
) -> Solution[CentreState]:
    """Fit k centres to rows of positive weight. Given centres start plain Lloyd iterations."""
    if k > len(weights):
        raise too_few_rows(k, len(weights), len(weights))
    if settings.has_centres:
        centres = settings.metric.prepare(given_centres(settings.init, k, rows.n_features))
    else:
        restarts = settings.n_init or min(max(_RESTART_WORK // (k * len(rows.values) + 1), 1), _MAX_RESTARTS)
        seeds = rng.integers(2**63, size=restarts).tolist()
        _, labels = max(parallel_map(partial(_search, rows, weights, k, settings), seeds), key=lambda found: found[0])
        centres = _means(rows, weights, labels, k, settings.metric)[0]

    def weigh(centres: np.ndarray, _: bool) -> CentreState:
        labels, costs = rows.nearest(centres)
        targets, sizes = _means(rows, weights, labels, k, settings.metric)
        if len(empty := np.flatnonzero(sizes == 0)):
            targets[empty] = rows.dense(np.argsort(-costs, kind="stable")[: len(empty)])
        objective = float(costs @ weights)
        return CentreState(centres, sizes, objective, objective / weights.sum() / rows.n_features, targets)

    gain = 0 if settings.has_centres else POLISH_GAIN
    solution = relocate(weigh, centres, Stopping(settings.max_iter, settings.tol, gain))
    if (used := np.count_nonzero(solution.state.sizes)) < k and solution.objective <= 1e-12 * (weights @ rows.squares):
        raise too_few_rows(k, int(used), len(weights))
    return solution


def sketch(csr: Any, metric: Metric, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some of the rows, and their prepared scores on about their leading axes, as in latent semantic analysis."""
    sampled = sample_indices(csr.shape[0], _SAMPLED_ROWS, rng)
    rows = csr[sampled]
    rows.data = SparseRows.of(rows, metric).values
    scores = rng.standard_normal((len(sampled), min(_AXES, *rows.shape)))
    for _ in range(_POWER_STEPS):
        scores = np.linalg.qr(rows @ (rows.T @ scores))[0]
    loadings = rows.T @ scores
    variances, axes = np.linalg.eigh(loadings.T @ loadings)
    return sampled, metric.prepare(scores @ axes * np.sqrt(np.maximum(variances, 0)))


def _means(rows: SparseRows, weights: np.ndarray, labels: np.ndarray, k: int, metric: Metric) -> tuple[Any, Any]:
    sums, sizes = np.zeros((k, rows.n_features)), np.bincount(labels, weights, k)
    _add_rows(rows, weights, labels, sums)
    return metric.prepare(sums / np.where(sizes > 0, sizes, 1)[:, None]), sizes


def _search(rows: SparseRows, weights: np.ndarray, k: int, settings: KMeansSettings, seed: int) -> tuple[float, Any]:
    """A local optimum's labels, with what they explain of the sum of squares. The rows join their seeds one by one."""
    rng, n_rows, spherical = np.random.default_rng(seed), len(weights), settings.metric.name == "cosine"
    labels, seeds = np.full(n_rows, -1, np.int32), _seeds(rows, weights, k, settings.init == "k-means++", rng)
    labels[seeds], sums = np.arange(k), np.ascontiguousarray(rows.dense(seeds).T * weights[seeds])
    state = _Sums(sums, rows.squares[seeds] * weights[seeds] ** 2, weights[seeds], np.ones(k, np.int64))
    order, gained = rng.permutation(n_rows), 0.0
    _transfer(rows, weights, order, spherical, labels, state, np.empty(k))
    for _ in range(settings.max_iter):
        gained += (gain := _transfer(rows, weights, order, spherical, labels, state, np.empty(k)))
        if gain <= _SETTLED * gained:
            break
    return float(np.sum(np.sqrt(np.abs(state.squares)) if spherical else state.squares / state.sizes)), labels


def _seeds(rows: SparseRows, weights: np.ndarray, k: int, spread: bool, rng: np.random.Generator) -> np.ndarray:
    """k different rows: by greedy k-means++ if `spread`, else at random."""
    if not spread:
        return rng.choice(len(weights), k, replace=False, p=weights / weights.sum())
    seeds = list(draw(weights, 1, rng))
    cost = rows.nearest(rows.dense(seeds))[1]
    while len(seeds) < k:
        chances = cost * weights + np.finfo(float).tiny
        chances[seeds] = 0
        candidates = draw(chances, _TRIALS, rng)
        costs = np.minimum(np.concatenate(rows.costs(rows.dense(candidates))), cost[:, None])
        seeds.append(candidates[best := (weights @ costs).argmin()])
        cost = costs[:, best]
    return np.array(seeds)


class _Sums(NamedTuple):
    """Each cluster's weighted sum of rows."""

    by_feature: np.ndarray  # (features, clusters)
    squares: np.ndarray  # its squared length
    sizes: np.ndarray  # the weight in it
    counts: np.ndarray  # the rows in it


@subroutine
def _add_products(rows: SparseRows, row: int, by_feature: np.ndarray, products: np.ndarray) -> None:
    for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        value, others = rows.values[at], by_feature[rows.columns[at]]
        for k in range(len(products)):
            products[k] += value * others[k]


@kernel
def _multiply(rows: SparseRows, start: int, by_feature: np.ndarray, products: np.ndarray) -> None:
    for row in range(len(products)):
        _add_products(rows, start + row, by_feature, products[row])


@kernel
def _add_rows(rows: SparseRows, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(labels)):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            sums[labels[row], rows.columns[at]] += weights[row] * rows.values[at]


@subroutine
def _explained(square: float, size: float, spherical: bool) -> float:
    """What a cluster takes off the objective, up to a constant factor, given its sum's squared length."""
    return math.sqrt(abs(square)) if spherical else square / size


@subroutine
def _change(state: _Sums, k: int, weight: float, product: float, square: float, spherical: bool) -> float:
    """How much more cluster k would explain with a row added, or with a negative weight taken out."""
    after = _explained(state.squares[k] + weight * (2 * product + weight * square), state.sizes[k] + weight, spherical)
    return after - _explained(state.squares[k], state.sizes[k], spherical)


@subroutine
def _add_row(rows: SparseRows, row: int, weight: float, product: float, state: _Sums, k: int) -> None:
    state.squares[k] += weight * (2 * product + weight * rows.squares[row])
    state.sizes[k] += weight
    state.counts[k] += 1 if weight > 0 else -1
    for at in range(rows.starts[row], rows.starts[row + 1]):
        state.by_feature[rows.columns[at], k] += weight * rows.values[at]


@kernel
def _transfer(
    rows: SparseRows,
    weights: np.ndarray,
    order: np.ndarray,
    spherical: bool,
    labels: np.ndarray,
    state: _Sums,
    products: np.ndarray,
) -> float:
    """Move each row in turn to where it lowers the objective most, and return the gain. Label −1 is no cluster yet."""
    total = 0.0
    for row in order:
        home, weight, square = labels[row], weights[row], rows.squares[row]
        if home >= 0 and state.counts[home] == 1:
            continue
        for k in range(len(products)):
            products[k] = 0
        _add_products(rows, row, state.by_feature, products)
        stay = -np.inf if home < 0 else -_change(state, home, -weight, products[home], square, spherical)
        best, most = home, stay + 1e-9 * weight * square
        for k in range(len(products)):
            gain = _change(state, k, weight, products[k], square, spherical)
            if gain > most and k != home:
                best, most = k, gain
        if best != home:
            _add_row(rows, row, weight, products[best], state, best)
            labels[row] = best
            if home >= 0:
                _add_row(rows, row, -weight, products[home], state, home)
                total += most - stay
    return total
