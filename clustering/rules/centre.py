"""Labelling a row by its nearest centre."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ..core.blocks import TILE, float64_tiles, untiled
from ..core.method import Affine, Assignment, Rule
from ..core.metrics import Metric
from ..jit.threads import parallel_ranges
from ..kmeans.kernels import nearest_centres
from ..kmeans.screen import is_screened
from ..neighbours.codes import Panels, build_panels
from ..soft.kernels import FUZZY, PLAIN, SQUARED, Softness, tile_memberships

_CHUNK_VALUES = 2**17  # a chunk's tiles stay in the cache, and still repay a few calls from Python


@dataclass(frozen=True, eq=False)
class NearestCentre(Rule):
    """A row joins its nearest centre, the first of equals. All arithmetic is float64.

    With d the distances to the centres, the memberships are
    - softmax(−stiffness · d²) if `stiffness` is set, with d in place of d² if `distance` is "plain";
    - proportional to d^(−2 / (fuzziness − 1)) if `fuzziness` is set, and 1 for a row on a centre.
    Confidence is the top membership, or for a hard rule 1 − nearest d / next nearest d.
    """

    kind: ClassVar[str] = "nearest-centre"
    stored: ClassVar[tuple[str, ...]] = ("centres", "metric", "stiffness", "distance", "fuzziness")

    centres: np.ndarray  # (clusters, features); prepared
    metric: Metric = field(default_factory=Metric)
    stiffness: float | None = None
    distance: str = "squared"
    fuzziness: float | None = None

    @property
    def n_clusters(self) -> int:
        return len(self.centres)

    @property
    def is_soft(self) -> bool:
        return self.softness is not None

    @property
    def softness(self) -> Softness | None:
        """None for a hard rule."""
        if self.fuzziness is not None:
            return Softness(FUZZY, float(self.fuzziness))
        if self.stiffness is not None:
            return Softness(PLAIN if self.distance == "plain" else SQUARED, float(self.stiffness))
        return None

    def assign(self, X: np.ndarray, memberships: bool = False) -> Assignment:
        n_rows, softness, panels = len(X), self.softness, self._panels
        shares = np.empty((n_rows, self.n_clusters)) if memberships and softness else None
        labels, distance, confidence = np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows)

        def assign_chunk(start: int, stop: int) -> None:
            rows = X[start:stop]
            rows = self.metric.prepare(rows.astype(np.float64)) if self.metric.is_spherical else rows
            tiles, chunk = float64_tiles(rows), slice(start, stop)
            labels[chunk], cost, next_cost = nearest_centres(tiles, len(rows), self.centres, self.metric.p, panels)
            distance[chunk] = self.metric.distance(cost)
            if softness:
                tiled = tile_memberships(tiles, self.centres, softness)
                confidence[chunk] = tiled.max(axis=1).ravel()[: len(rows)]
                if shares is not None:
                    shares[chunk] = untiled(tiled, len(rows))
            else:
                ratio = np.divide(cost, next_cost, out=np.ones(len(rows)), where=cost < next_cost)
                confidence[chunk] = 1 - (ratio if self._is_cosine else ratio ** (1 / self.metric.p))
            if self._is_cosine:
                # A row of zeros has no direction, so it is equally far from every centre.
                zeros = start + np.flatnonzero(~rows.any(axis=1))
                labels[zeros], distance[zeros], confidence[zeros] = 0, 1, 0

        width = max(X.shape[1], self.n_clusters if softness else 8)
        parallel_ranges(assign_chunk, n_rows, TILE * max(_CHUNK_VALUES // TILE // width, 1))
        return Assignment(labels, distance, confidence, shares)

    def moved(self, affine: Affine) -> Self:
        return self if self.metric.globe_radius else replace(self, centres=self.metric.prepare(affine(self.centres)))

    @cached_property
    def _panels(self) -> Panels | None:
        """The centres' codes, if they are screened."""
        screened = is_screened(self.centres.shape, np.dtype(np.float64), self.metric.p)
        return build_panels(self.centres, np.float64) if screened else None

    @property
    def _is_cosine(self) -> bool:
        return self.metric.name == "cosine"
