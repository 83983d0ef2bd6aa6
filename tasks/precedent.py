"""Precedent: what the published run, and its model, make of today's rows."""

import numpy as np
import polars as pl

from ..clustering.core.succession import UNKNOWN, Predecessor
from ..data.run.precedent import Precedent
from ..data.run.run import Baseline, Run, Segment
from ..data.table.frames import polars_type
from ..data.table.table import Table
from ..errors import InputError
from .recall import PAST_CLUSTER, PAST_ELSEWHERE
from .stage import stage

_SAMPLE_ROWS, _SAMPLE_VALUES = (2_000, 10_000), 2**21  # the fewest and the most; between them, as many as make these
_IN_ANOTHER_SEGMENT = -4


@stage("previous model", lambda found: f"It labelled {found.rows.height:,} rows." if found else "There is none.")
def consult_previous(run: Run, segment: Segment, baseline: Baseline) -> Precedent | None:
    """Label a sample of today's rows with the published model, if there is one and the table still suits it."""
    model, table = baseline.earlier_of(segment), segment.table
    types = {field.name: polars_type(field) for field in table.schema}
    if model is None or not all(
        feature.kind != "distances" and types.keys() >= set(feature.columns) and feature.accepts(types[feature.name])
        for feature in model.transform.features
    ):
        return None
    size = int(np.clip(_SAMPLE_VALUES // len(model.transform.centre), *_SAMPLE_ROWS))
    positions = table.sample(segment.source.key, size, run.job.seed)
    columns = [*(baseline.model.columns if baseline.model else model.transform.columns), *past_columns(table)]
    rows = table.take(positions, columns)
    try:
        labels = model.label(rows)
    except InputError:  # an edit of the job may be there to admit these very rows
        return None
    shares = dict(zip(model.ids.tolist(), (model.sizes / max(model.sizes.sum(), 1)).tolist(), strict=True))
    past, ids = past_clusters(rows).fill_null(UNKNOWN).to_numpy(), model.published(labels["cluster"].to_numpy())
    outliers = labels.get_column("outlier", default=labels["cluster"] < 0).to_numpy()
    return Precedent(model, positions, rows, Predecessor(past, ids, outliers, shares))


def past_columns(table: Table) -> list[str]:
    """The columns of `table` that `past_clusters` reads."""
    return [name for name in (PAST_CLUSTER, PAST_ELSEWHERE) if name in table.schema.names]


def past_clusters(rows: pl.DataFrame) -> pl.Series:
    """Each row's published id: null for a new key, and no cluster's id for a row that was in another segment."""
    past = rows.get_column(PAST_CLUSTER, default=pl.repeat(None, rows.height, dtype=pl.Int32, eager=True))
    return past.set(rows[PAST_ELSEWHERE].fill_null(False), _IN_ANOTHER_SEGMENT) if PAST_ELSEWHERE in rows else past
