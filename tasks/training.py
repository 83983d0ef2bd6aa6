"""Gather: the rows that a method learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.blocks import ArrayBlocks, Block, Blocks, central_point, pack_block
from ..clustering.core.estimator import suits_float32
from ..clustering.core.method import Method, WholeMethod
from ..clustering.core.metrics import Metric
from ..data.model.transform import Transform
from ..data.table.sampling import rows_at, stable_sample
from ..data.table.table import MemoryPart, Part, Table, as_polars, polars_type
from ..errors import InputError
from .method import chosen_method, refuse_past_the_limit
from .profile import Profile
from .stage import stage
from .workspace import Workspace

# Complete rows speak for the table if they are a fifth of it, or this many and 10 for each dimension.
_ENOUGH_COMPLETE_ROWS = 200


@dataclass(frozen=True)
class Training:
    """X is what the sweep sees. A whole method fits those same rows, which are the table's at `positions`."""

    method: Method
    table: Table  # where the features are read from
    transform: Transform
    X: np.ndarray
    n_rows: int  # how many rows X stands for
    positions: np.ndarray | None
    max_missing: int  # the most features that a row of the fit may lack


@stage("gather")
def gather_training(
    space: Workspace, key: Sequence[str], table: Table, profile: Profile, transform: Transform, tree: Any
) -> Training:
    """Scale the rows that the sweep will see."""
    job, method = space.job, chosen_method(space, transform, tree)
    n_rows, whole = min(table.n_rows, job.sample or table.n_rows), isinstance(method, WholeMethod)
    if isinstance(method, WholeMethod):
        refuse_past_the_limit(space, method, n_rows, transform.n_dimensions)
    if job.metric == "precomputed":
        return _distance_training(space, method, table, transform)
    if n_rows < table.n_rows:
        positions = stable_sample(table, key, n_rows, job.seed, space.workers)
        parts: Any = [MemoryPart(rows_at(table, positions, transform.columns, space.workers))]
    else:
        positions, parts = np.arange(n_rows if whole else 0), table.parts if whole else []
    frames = (as_polars(part.read(transform.columns)) for part in parts) if parts else [profile.sample]
    X, n_missing = _scaled_rows(frames, n_rows if parts else profile.sample.height, transform, method.metric)
    usable, complete = int((n_missing <= transform.max_missing).sum()), int((n_missing == 0).sum())
    if not usable:
        raise InputError(
            f"Every row of {table.name} lacks too many features to be clustered. --exclude the emptiest columns."
        )
    enough = min(max(_ENOUGH_COMPLETE_ROWS, 10 * transform.n_dimensions), usable / 5)
    enough = max(enough, job.k if isinstance(job.k, int) else 2)
    tolerated = 0 if complete >= min(enough, usable) else transform.max_missing
    if tolerated:
        space.notes.append(
            "Few rows are complete, so imputed rows took part in the fit. --exclude the emptiest columns."
        )
    chosen = n_missing <= tolerated
    stands_for = round(n_rows * chosen.mean())
    if not chosen.all():
        X, positions = X[chosen], positions[chosen] if whole else positions
    max_missing = transform.max_missing if ALGORITHMS[job.algorithm].fits_imputed_rows else tolerated
    return Training(method, table, transform, X, stands_for, positions if whole else None, max_missing)


def training_blocks(space: Workspace, training: Training) -> Blocks:
    """Every row of the fit, packed. Features that are all float32 in the source stay float32."""
    table, transform = training.table, training.transform
    if (space.job.sample or table.n_rows) < table.n_rows:
        return ArrayBlocks(training.X)
    types = [polars_type(table.schema.field(name)) for name in transform.columns]
    single = all(getattr(kind, "inner", kind) == pl.Float32 for kind in types) and suits_float32(training.X)
    dtype = np.dtype(np.float32 if single else np.float64)
    origin = central_point(training.X)
    pack = partial(_packed, transform, training.method.metric, training.max_missing, origin, dtype)
    return space.workers.blocks(table.parts, pack, origin, dtype)


def _scaled_rows(frames: Any, n_rows: int, transform: Transform, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    X, n_missing, done = np.empty((n_rows, transform.n_dimensions)), np.empty(n_rows, np.int32), 0
    for rows in frames:
        for scaled in transform.in_chunks(rows, lambda scaled, _: scaled._replace(X=metric.prepare(scaled.X))):
            span = slice(done, done := done + len(scaled.X))
            X[span], n_missing[span] = scaled.X, scaled.n_missing
    return X, n_missing


def _packed(
    transform: Transform, metric: Metric, max_missing: int, origin: np.ndarray, dtype: np.dtype, part: Part
) -> Iterator[Block]:
    def pack(scaled: Any, _: int) -> Block | None:
        chosen = scaled.n_missing <= max_missing
        X = metric.prepare(scaled.X if chosen.all() else scaled.X[chosen])
        return pack_block(X, origin, 0, dtype) if len(X) else None

    return filter(None, transform.in_chunks(as_polars(part.read(transform.columns)), pack))


def _distance_training(space: Workspace, method: Method, table: Table, transform: Transform) -> Training:
    """The table with its blank triangle filled in, cut into the same parts."""
    from ..clustering.neighbours.table import symmetric_distances

    positions = np.arange(table.n_rows)
    X = symmetric_distances(
        transform.features[0].encode(as_polars(rows_at(table, positions, transform.columns, space.workers)))
    )
    rows = pl.DataFrame(X, transform.columns, orient="row").to_arrow()
    placed = zip(table.parts, table.starts, strict=True)
    parts = tuple(space.workers.scratch.keep(rows.slice(start, part.n_rows), like=part) for part, start in placed)
    return Training(method, replace(table, schema=rows.schema, parts=parts), transform, X, len(X), positions, 0)
