"""The published model, and what it makes of today's rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ...clustering.core.succession import Predecessor
from ..model.model import SegmentModel


@dataclass(frozen=True)
class Precedent:
    """`predecessor` speaks of a sample of a segment: its `rows`, which are at `positions` in the segment's table."""

    model: SegmentModel
    positions: np.ndarray
    rows: pl.DataFrame
    predecessor: Predecessor
