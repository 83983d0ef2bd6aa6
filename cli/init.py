"""`init`: a first job for a source."""

from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from ..data.model.identifiers import named_like_an_id
from ..data.sources import open_table
from ..data.table.ordering import in_key_order
from ..data.table.table import polars_type
from ..errors import InputError
from ..job import Job
from ..tasks.open_run import open_run
from ..tasks.select_features import numeric_columns


@dataclass(frozen=True)
class Draft:
    job: Job
    numeric_columns: list[str]


def draft_job(job: Job) -> Draft:
    """The job with a key, if a column that looks like one is unique, and the columns that it could cluster on."""
    schema = pa.schema([])

    def possible_keys(whole: pa.Schema) -> list[str]:
        nonlocal schema
        schema = whole
        first = whole.names[:1] if polars_type(whole.field(0)) == pl.String else []
        return list(dict.fromkeys([*filter(named_like_an_id, whole.names), *first]))[:4]

    with open_run(job.model_copy(update={"out": None, "dask": None}), "init") as run:
        table = open_table(job, None, lambda whole: possible_keys(whole) or whole.names[:1], run.workers.scratch)
        for name in () if job.key or not table.n_rows else possible_keys(schema):
            try:
                in_key_order(table, [name], run.workers)
            except InputError:
                continue
            job = job.model_copy(update={"key": (name,)})
            break
    return Draft(job, numeric_columns(job, schema))
