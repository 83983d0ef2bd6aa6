"""`init`: a first job for a source."""

from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa

from ..data.model.identifiers import named_like_an_id
from ..data.run.run import Baseline, Features
from ..data.sources import open_table
from ..data.table.frames import polars_type
from ..data.table.ordering import in_key_order
from ..errors import InputError
from ..job import Job
from ..tasks.load import load
from ..tasks.open_run import open_run
from ..tasks.select_features import numeric_columns, select_features


@dataclass(frozen=True)
class Draft:
    job: Job
    numeric_columns: list[str]
    features: Features | None = None  # what --scale auto decides
    fault: str | None = None  # why it could decide nothing


def draft_job(job: Job) -> Draft:
    """The job with a key, if a column that looks like one is unique, and the decisions about the other columns."""
    schema = pa.schema([])

    def possible_keys(whole: pa.Schema) -> list[str]:
        nonlocal schema
        schema = whole
        first = whole.names[:1] if polars_type(whole.field(0)) == pl.String else []
        return list(dict.fromkeys([*filter(named_like_an_id, whole.names), *first]))[:4]

    with open_run(job.model_copy(update={"out": None, "dask": None}), "init") as run:
        table = open_table(job, None, lambda whole: possible_keys(whole) or whole.names[:1], run.workers)
        for name in () if job.key or not table.n_rows else possible_keys(schema):
            try:
                in_key_order(table, [name])
            except InputError:
                continue
            job = job.model_copy(update={"key": (name,)})
            break
        draft = Draft(job, numeric_columns(job, schema))
        if job.scaling != "auto":
            return draft
        run = replace(run, job=run.job.model_copy(update={"key": job.key, "keep": "keys"}))
        try:
            return replace(draft, features=select_features(run, load(run, Baseline()), Baseline()))
        except InputError as error:  # the job file is where the user will mend that
            return replace(draft, fault=str(error))
