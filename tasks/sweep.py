"""Sweep: try values of K, eps or the threshold, and choose one."""

from dataclasses import fields

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.method import Method, Previous, SampleMethod, WholeMethod
from ..clustering.core.metrics import Metric
from ..data.run.clustering import Choice
from ..data.run.dataset import Dataset
from ..data.run.run import Baseline, Run
from ..errors import InputError
from ..job import Job
from .baseline import stored_tree
from .stage import stage


@stage("sweep", lambda choice: f"{choice.algorithm}, {choice.sweep.verdict}: {choice.sweep.reason}")
def sweep(run: Run, data: Dataset, baseline: Baseline, whole_curve: bool = False) -> Choice:
    """Choose the algorithm's main parameter. `whole_curve` tries other values even where the job fixes one."""
    algorithm = run.job.algorithm
    method = _method(run, algorithm, data, stored_tree(run, data, baseline))
    if isinstance(method, WholeMethod):
        _refuse_past_the_limit(run, algorithm, method, data)
    rows = data.matrix if isinstance(method, WholeMethod) else data.sample
    if rows.weights is not None:
        method = method.weighted(rows.weights)
        if isinstance(method, WholeMethod):  # some cluster a copy of a row for each unit of its weight
            _refuse_past_the_limit(run, algorithm, method, data)
    if rows.max_missing:
        run.note("Few rows are complete, so imputed rows took part in the fit. --exclude the emptiest columns.")
    before = baseline.model_of(data.segment)
    previous = (
        Previous(before.rule.moved(data.transform.from_earlier(before.transform)), before.params) if before else None
    )
    swept = method.sweep(rows.X, rows.stands_for, previous, whole_curve)
    if len(rows.X) < rows.stands_for and not isinstance(method, SampleMethod) and len(swept.curve[swept.parameter]) > 1:
        run.note(f"The sweep used a sample of {len(rows.X):,} rows; the fit used them all.")
    return Choice(algorithm, method, swept, rows, previous)


def check_method(job: Job) -> None:
    """Raise InputError, before any data is read, for parameters that the algorithm cannot take together."""
    ALGORITHMS[job.algorithm].load()(metric=Metric.named(job.metric, job.p), seed=job.seed, **job.parameters())


def _method(run: Run, algorithm: str, data: Dataset, tree: np.ndarray | None) -> Method:
    """The algorithm with the job's parameters. `tree` is a stored hierarchy, for a method that can cut one again."""
    job, workers, transform = run.job, run.workers, data.transform
    kind, parameters = ALGORITHMS[algorithm].load(), job.parameters()
    if isinstance(job.init, tuple):
        if {len(centre) for centre in job.init} != {len(transform.centre)}:
            names = ", ".join(name for feature in transform.features for name in feature.dimensions)
            raise InputError(f"Each centre in --init needs {len(transform.centre)} numbers, for: {names}.")
        centres = data.metric.prepare(transform.scale_points(np.array(job.init, float)))
        parameters |= {"init": centres, "k": len(centres)}
    offered = {"tree": tree, "memory_limit": workers.scratch.memory_limit}
    offered |= {"spread": workers.map, "workers": workers.count} if job.dask else {}
    parameters |= {field.name: offered[field.name] for field in fields(kind) if field.name in offered}
    return kind(metric=data.metric, seed=job.seed, **parameters)


def _refuse_past_the_limit(run: Run, algorithm: str, method: WholeMethod, data: Dataset) -> None:
    n_rows, n_dimensions = data.n_rows, data.transform.n_dimensions
    needed = 8 * n_rows * n_dimensions + method.memory(n_rows, n_dimensions)
    if needed > (limit := run.workers.scratch.memory_limit):
        raise InputError(
            f"{algorithm} holds all {n_rows:,} rows in memory and needs about {needed / 1e9:.2g} GB, but the "
            f"limit is {limit / 1e9:.2g} GB. Pass --sample N to fit on a sample and assign every row, "
            "raise --memory-limit, or use an algorithm that streams, such as kmeans."
        )
