"""The outline of a partition's clusters: whether they are whole bells, or pieces of something else.

A piece of a ring, a bar or a skewed cloud is lopsided, or evenly filled along its length. A real bell is neither.
"""

from typing import NamedTuple

import numpy as np

_AXES = 4  # the longest of each cluster, on which its skewness is taken
_LOPSIDED = 0.3  # Mardia's skewness, less what chance gives: half a Gaussian has 1, and one cut 2σ out has 0.1
_EVEN = 2.55  # kurtosis: an even bar has 1.8, and a Gaussian cut off 2σ out at one end has 2.8
_CORE_RADIUS, _HOLLOW = 0.46, 0.025  # in deviations on the two longest axes, where a Gaussian has a tenth of its rows
_MOST_KURTOSIS = 4.0  # one cluster's outliers do not make bells of the others


class Outline(NamedTuple):
    """Means over the rows of their clusters' figures."""

    skewness: float  # Mardia's (1970), less its expectation for a Gaussian
    kurtosis: float  # along the longest axis
    core: float  # the share of the rows that lie about the centroid

    @property
    def is_symmetric(self) -> bool:
        return self.skewness < _LOPSIDED

    @property
    def is_skewed_cloud(self) -> bool:
        """An arc is lopsided too, but its centroid lies where it has no rows."""
        return not self.is_symmetric and self.core > _HOLLOW

    @property
    def is_bell(self) -> bool:
        return self.is_symmetric and self.kurtosis >= _EVEN


def outline(rows: np.ndarray, labels: np.ndarray) -> Outline:
    """The outline of the clusters of `rows`. Those too small to have a shape are left out."""
    figures = []
    for label in np.flatnonzero(np.bincount(labels) > min(rows.shape[1], _AXES) + 2):
        members = rows[labels == label]
        scores, lengths, _ = np.linalg.svd(members - members.mean(axis=0), full_matrices=False)
        scores = scores[:, :_AXES][:, lengths[:_AXES] > 1e-6 * lengths[0]] * np.sqrt(len(members))
        if (d := scores.shape[1]) > 0:
            n, moments = len(scores), np.einsum("ni,nj,nk->ijk", scores, scores, scores) / len(scores)
            skewness = (np.square(moments).sum() - d * (d + 1) * (d + 2) / n) / max(d - 1, 1)
            core = np.mean(np.linalg.norm(scores[:, :2], axis=1) < _CORE_RADIUS)
            figures.append((n, skewness, min(np.mean(scores[:, 0] ** 4) + 6 / n, _MOST_KURTOSIS), core))
    if not figures:
        return Outline(np.inf, 0.0, 1.0)
    sizes, *columns = np.transpose(figures)
    return Outline(*np.average(columns, axis=1, weights=sizes).tolist())
