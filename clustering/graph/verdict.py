"""What the user is told about a graph's clusters."""

from typing import Literal

import numpy as np

from ..core.blocks import sample_indices
from ..core.method import Verdict
from ..selection.null_model import cloud_shape
from .boundaries import CLEAR_GAP, CLOUD_GAP, Boundary
from .communities import Communities

Basis = Literal["best", "given", "previous", "extended"]

_TESTED_ROWS = 2000
_FLAT = 12  # intrinsic dimensions
_CHANCE = 0.2  # wide noise of any shape has less separation than this, and overlapping topics have twice as much


def is_one_cloud(communities: Communities, found: list[Boundary], rng: np.random.Generator) -> bool:
    """Whether most boundaries are blurred, and either no level holds its walks or the rows are a Gaussian or a box."""
    # Small tiles of a plane can lie farther apart than halves of a box, but pieces of a wide cloud do not.
    if not found or found[len(found) // 2].gap > (CLOUD_GAP if communities.dimension > _FLAT else CLEAR_GAP):
        return False
    X, best = communities.X, max(each.separation for each in communities.partitions)
    return best < _CHANCE or cloud_shape(X[sample_indices(len(X), _TESTED_ROWS, rng)], rng) is not None


def explain(
    k: int, peak: int, basis: Basis, found: list[Boundary], cloud: bool
) -> tuple[Verdict, str, tuple[str, ...]]:
    """The verdict on k clusters with the boundaries `found`, its reason, and any advice.

    `peak` is the number of clusters with the highest separation, and `cloud` says that the rows form one.
    """
    if k == 1:
        finding = "was asked for" if basis == "given" else "is left, as no gap parts the graph's communities"
        return "none", f"K = 1 {finding}.", ("To cut the table anyway, pass --k with the number that you want.",)
    if cloud:
        return "none", f"The rows form one cloud with no gaps, so K = {k} is only one way to cut it.", ()
    opening = {
        "given": "was asked for",
        "previous": "is kept from the previous run, as no other is clearly better",
        "extended": "continues the previous run, with clusters added for new kinds of row",
        "best": "has the highest separation" if k == peak else f"is adapted from K = {peak}, the highest separation",
    }[basis]
    blurred = len({side for each in found if each.gap < CLEAR_GAP for side in (each.first, each.second)})
    if not blurred:
        return "clear", f"K = {k} {opening}, and the rows thin out between every cluster and its neighbours.", ()
    return "weak", f"K = {k} {opening}, but {blurred} of the clusters shade into a neighbour.", ()
