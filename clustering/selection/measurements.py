"""The rows being swept, and everything that is measured on a partition of them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.axes import leading_axes
from ..core.blocks import sample_indices
from ..core.distinct import distinct_rows
from ..core.dither import typical_copies
from ..core.metrics import Metric
from ..kmeans.relocation import Stopping
from ..kmeans.sample import Sample
from ..kmeans.seeding import plus_plus
from ..scores.dispersion import dispersion
from ..scores.silhouette import metric_subset, silhouette_score
from .gap import box_variances, gap_statistic
from .likelihood import gaussian_fit, skewness_and_kurtosis
from .null_model import Cloud, cloud_shape, is_long_tailed
from .outline import outline
from .segmentation import Segmentations, feature_numbers
from .valleys import Grain, valley_depths

_SAMPLE_ROWS = 8_192  # for what is measured once: over a hundred rows for each of 64 clusters
_SILHOUETTE_ROWS = 2_048  # a standard error of about 0.005, for 1 ms at 16 features; down to half if they are wider
_LANDMARKS = 512  # items whose distances place all the others; their eigenvectors take 30 ms
_FITTED_AXES = 16  # a covariance in more dimensions needs more rows than most clusters have
_FITTED_STEPS = 8  # they bring out an axis with twice the noise's variance 256-fold
_PROBES = 24, 56  # finer cuts than the sweep starts with, at which to look for valleys
_SEGMENTED_VALUES = 2**16  # rows × features on which segmentations are compared, but at least _SILHOUETTE_ROWS rows
_COARSE_VALUES = 5  # the effective number of values of a code, a rating or a flag
_PROBE_ROWS = 8  # to a cell: fewer cannot show a valley


class Trial(NamedTuple):
    """What was measured at one K."""

    columns: dict[str, float]  # its row of the curve
    within_ss: float
    depths: np.ndarray  # (K − 1,) of the valleys between clusters, as z-scores
    sizes: np.ndarray
    largest: np.ndarray  # which rows of the scored sample are in the largest cluster
    labels: np.ndarray  # of the sample that is measured once


class SweptRows:
    """X as a method's sweep receives it, which is all of `n_rows` rows or a sample of them."""

    def __init__(self, X: np.ndarray, metric: Metric, seed: int, n_rows: int) -> None:
        self._metric, self._seed, self._n_rows = metric, seed, n_rows
        rng = np.random.default_rng(seed)
        self.points = _embedding(X, rng) if metric.name == "precomputed" else X
        self._sampled = sample_indices(len(X), _SAMPLE_ROWS, rng)
        self._sample = self.points[self._sampled]
        distinct = distinct_rows(self._sample)
        self._repeats, self._copies = distinct.counts, typical_copies(self._sample, distinct)
        self._box = box_variances(self._sample)
        copies = self._copies * len(X) / len(self._sample) if self._copies > 1 else 1
        starts = np.flatnonzero(np.diff(feature_numbers(self._sample), prepend=-1))
        self._grain = Grain(_steps(self._sample), starts, copies, rng.standard_normal(1_021))
        width = np.clip(self.points.shape[1] / 16, 1, 4)
        self._scored = sample_indices(len(X), int(_SILHOUETTE_ROWS / math.sqrt(width)), rng)
        self._scored_rows = X if len(self._scored) == len(X) else metric_subset(X, self._scored, metric)

    def distinct(self, enough: int) -> int:
        """How many different rows there are, or any number from `enough` up if there are that many."""
        return len(self._repeats) if len(self._repeats) >= enough else self._all_distinct

    @cached_property
    def _all_distinct(self) -> int:
        return len(distinct_rows(self.points).counts)

    def measure(self, k: int, labels: np.ndarray) -> Trial:
        clusters = dispersion(self.points, labels)
        n_points, within_ss = len(self.points), clusters.within_ss
        gap, gap_error = gap_statistic(self._box, n_points, k, within_ss)
        columns = {
            "k": k,
            "within_ss": within_ss * (self._n_rows / n_points),
            "silhouette": self._silhouette(clusters.labels[self._scored]),
            "silhouette_sampled": len(self._scored) < self._n_rows,
            "calinski_harabasz": clusters.calinski_harabasz(),
            "davies_bouldin": clusters.davies_bouldin(),
            "gap": gap,
            "gap_error": gap_error,
            "bic": clusters.bic(),
        }
        depths = np.zeros(k - 1)  # an empty cluster has no valley round it
        depths[: len(clusters.sizes) - 1] = valley_depths(self.points, clusters, self._grain)
        largest = clusters.labels[self._scored] == clusters.sizes.argmax()
        return Trial(columns, within_ss, depths, clusters.sizes, largest, clusters.labels[self._sampled])

    def _silhouette(self, labels: np.ndarray) -> float:
        if not 1 < np.count_nonzero(np.bincount(labels)) < len(labels):
            return math.nan
        return silhouette_score(self._scored_rows, labels, metric=self._metric)

    @cached_property
    def probes(self) -> list[np.ndarray]:
        """The valley depths of quick, fine k-means partitions. They show clusters that a coarse cut misses."""
        most = len(self._repeats) // _PROBE_ROWS
        rows, rng = self._sample - self._sample[0], np.random.default_rng(self._seed)
        sample = Sample(rows, np.zeros(rows.shape[1]), Metric())
        grain = self._grain._replace(copies=self._copies)
        depths = []
        for k in sorted({min(size, most) for size in _PROBES if most > 1}):
            centres = sample.lloyd(plus_plus(sample, k, rng), Stopping(max_iter=10, gain=1e-3)).state.centres
            depths.append(valley_depths(rows, dispersion(rows, sample.nearest(centres).labels), grain))
        return depths

    @cached_property
    def segmentations(self) -> Segmentations:
        size = np.clip(_SEGMENTED_VALUES // self._sample.shape[1], _SILHOUETTE_ROWS, _SAMPLE_ROWS)
        rows = sample_indices(len(self._sample), size, np.random.default_rng(self._seed))
        return Segmentations(self._sample[rows], self._seed)

    @cached_property
    def is_coarse(self) -> bool:
        """Whether a third of the variance is in columns of few values, each combination of which lies apart."""
        rows = self.points[self._scored]
        shares = (np.unique(column, return_counts=True)[1] / len(rows) for column in rows.T)
        coarse = np.array([1 / np.square(each).sum() <= min(_COARSE_VALUES, len(rows) / 10) for each in shares])
        variances = rows.var(axis=0)
        return bool(3 * variances[coarse].sum() > variances.sum())

    def gaussian_fit(self, trial: Trial) -> float:
        scores, blur = self._leading
        return gaussian_fit(scores, trial.labels, blur, len(self._repeats))

    def skewness_and_kurtosis(self, trial: Trial) -> tuple[float, float]:
        return skewness_and_kurtosis(self._centred, trial.labels)

    @cached_property
    def _centred(self) -> np.ndarray:
        return self._sample - self._sample.mean(axis=0, dtype=np.float64)

    @cached_property
    def _leading(self) -> tuple[np.ndarray, np.ndarray]:
        """The sample on its leading principal axes, and the covariance there of the jitter that the valleys get."""
        rows = self._centred
        axes = np.eye(min(rows.shape[1], _FITTED_AXES))
        if rows.shape[1] > _FITTED_AXES:
            axes = leading_axes(rows, _FITTED_AXES, _FITTED_STEPS, np.random.default_rng(self._seed))
        steps = self._grain.steps[:, None] / 2 * axes
        return rows @ axes, steps.T @ steps

    def cloud_shape(self, leniency: float) -> Cloud | None:
        return cloud_shape(self._sample, np.random.default_rng(self._seed), leniency)

    def is_plain(self, part: np.ndarray) -> bool:
        """Whether part of the scored sample is one symmetric cloud of measurements, with nothing in it to segment."""
        rows = self.points[self._scored[part]]
        if self.is_coarse or self.is_long_tailed(part):
            return False
        return not np.ptp(rows, axis=0).any() or outline(rows, np.zeros(len(rows), int)).is_symmetric

    def is_long_tailed(self, part: np.ndarray | slice) -> bool:
        """Whether part of the scored sample has a long tail, which k-means cuts off whether or not there is a gap."""
        rows = self.points[self._scored[part]]
        return len(rows) > 0 and is_long_tailed(rows)


def _steps(rows: np.ndarray) -> np.ndarray:
    """The median step between each feature's different values."""
    gaps = np.sort(np.diff(np.sort(rows.T, axis=1), axis=1, prepend=rows.min(axis=0)[:, None]), axis=1)
    middle = (gaps.shape[1] - 1 + (gaps == 0).sum(axis=1)) / 2  # of the gaps above 0, which come last
    places = np.minimum([np.floor(middle), np.ceil(middle)], gaps.shape[1] - 1).astype(int)
    return gaps[np.arange(len(gaps)), places].mean(axis=0, dtype=np.float64)


def _embedding(distances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points that have about these distances, by landmark scaling (de Silva and Tenenbaum 2004)."""
    landmarks = sample_indices(len(distances), _LANDMARKS, rng)
    squares = np.square(distances[:, landmarks], dtype=np.float64)
    squares -= squares[landmarks].mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    values, vectors = np.linalg.eigh(products[landmarks])
    # Distances that are not Euclidean give negative eigenvalues, and positive ones of that size mean no more.
    kept = values > max(-values[0], 1e-9 * values[-1], 0)
    if not kept.any():
        return distances[:, :1].copy()
    return np.einsum("il,lf->if", products, vectors[:, kept] / np.sqrt(values[kept]))  # copies must stay copies
