"""Labelling by the nearest of a set of labelled rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..core.distinct import distinct_rows
from ..core.method import NOISE, Affine, Assignment, Rule
from ..core.metrics import Metric
from ..neighbours.codes import Panels, build_panels
from ..neighbours.distance import strict_bound
from ..neighbours.scan import nearest_points
from ..neighbours.screen import is_wide
from ..neighbours.search import nearest_rows
from ..neighbours.tree import Tree, build_tree


@dataclass(frozen=True, eq=False)
class NearestExemplar(Rule):
    """A row takes the label of the nearest exemplar within `radius` (≤), and is noise if there is none.

    Of equally near exemplars, the one whose coordinates sort first wins. Confidence is 1 / (1 + (distance / scale)²),
    and 0 for noise.
    """

    kind: ClassVar[str] = "nearest-exemplar"
    stored: ClassVar[tuple[str, ...]] = ("exemplars", "labels", "radius", "metric", "scale", "centres", "cores")

    exemplars: np.ndarray  # (m, features), prepared; for precomputed distances, (m,) positions among the fitted rows
    labels: np.ndarray  # (m,); an exemplar labelled NOISE makes noise of the rows nearest to it
    radius: float = np.inf
    metric: Metric = field(default_factory=Metric)
    scale: float | None = None  # the distance at which confidence is a half; the radius by default
    centres: np.ndarray | None = None  # one for each cluster, held like exemplars; distances are then from these
    cores: bool = False  # whether the exemplars are DBSCAN's core rows, so that other rows in reach are border rows

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    def assign(self, X: np.ndarray, memberships: bool = False) -> Assignment:
        if not len(self.labels) or not len(X):
            return self.assignment(np.full(len(X), NOISE, np.int32), np.full(len(X), np.nan))
        X = X if self.metric.name == "precomputed" else self.metric.prepare(np.asarray(X, np.float64))
        nearest, distance = self._nearest(X)
        labels = np.where(distance >= 0, self.labels[nearest], NOISE).astype(np.int32)
        return self.assignment(labels, distance if self.centres is None else self.centre_distances(X, labels))

    def assignment(self, labels: np.ndarray, distance: np.ndarray) -> Assignment:
        """The assignment of rows whose labels and distances are known."""
        scale = self.radius if self.scale is None else self.scale
        with np.errstate(divide="ignore", over="ignore"):
            ratio = np.divide(distance, scale, out=np.zeros(len(distance)), where=distance > 0)
            confidence = 1 / (1 + ratio**2)
        noise, core = labels == NOISE, distance == 0 if self.cores else None
        return Assignment(labels, np.where(noise, np.nan, distance), np.where(noise, 0.0, confidence), core=core)

    def centre_distances(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """From each prepared row to the centre of its cluster; NaN for noise."""
        if self.centres is None or not len(self.centres):
            return np.full(len(X), np.nan)
        if self.metric.name == "precomputed":
            distance = X[np.arange(len(X)), self.centres[labels]]
        elif is_wide(X.shape[1], self.metric.p):
            gaps = self.centres[labels].astype(np.float64, copy=False)
            gaps -= X
            distance = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
        else:
            distance = np.linalg.norm(X - self.centres[labels], self.metric.p, axis=1)
        return np.where(labels == NOISE, np.nan, self.metric.distance_at(distance))

    def moved(self, affine: Affine) -> Self:
        if self.metric.name == "precomputed" or self.metric.globe_radius:  # neither is ever scaled
            return self
        centres = None if self.centres is None else self.metric.prepare(affine(self.centres))
        return replace(self, exemplars=self.metric.prepare(affine(self.exemplars)), centres=centres)

    def _nearest(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each prepared row's nearest exemplar and its distance, which is NaN beyond the radius."""
        if self.metric.name == "precomputed":
            distances = X[:, self.exemplars]
            least = distances.min(axis=1)
            return distances.argmin(axis=1), np.where(least <= self.radius, least, np.nan)
        if self.radius == np.inf and is_wide(X.shape[1], self.metric.p):  # with no radius, no box is ever ruled out
            order, panels = self._panels
            indices, squares = nearest_points(X, panels)
            return order.take(indices[:, 0], mode="clip"), self.metric.distance(squares[:, 0])
        positions, reduced = nearest_rows(self._tree, X, self.metric, strict_bound(self.radius, self.metric))
        if self.cores and self.metric.name == "cosine" and self.radius < 1:
            reduced[~X.any(axis=1)] = np.nan  # as in the fit, a row of zeros has no direction
        return self._tree.order[positions], self.metric.distance(reduced)

    @cached_property
    def _panels(self) -> tuple[np.ndarray, Panels]:
        """The different exemplars in the order that breaks ties, and their codes."""
        order = distinct_rows(self.exemplars).rows
        return order, build_panels(self.exemplars[order], np.float64)

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(np.asarray(self.exemplars, np.float64), self.metric)
