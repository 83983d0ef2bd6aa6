"""The algorithm that a job asks for, with its parameters set."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.method import Method, WholeMethod
from ..clustering.core.metrics import Metric
from ..data.model.transform import Transform
from ..errors import InputError
from .workspace import Workspace


def chosen_method(space: Workspace, transform: Transform, tree: Any) -> Method:
    """`tree` is a stored hierarchy, for a method that can cut one again."""
    job, workers = space.job, space.workers
    kind, parameters = ALGORITHMS[job.algorithm].load(), job.parameters()
    if isinstance(job.init, tuple):
        if {len(centre) for centre in job.init} != {len(transform.centre)}:
            names = ", ".join(name for feature in transform.features for name in feature.dimensions)
            raise InputError(f"Each centre in --init needs {len(transform.centre)} numbers, for: {names}.")
        centres = Metric.named(job.metric, job.p).prepare(transform.scale_points(np.array(job.init, float)))
        parameters |= {"init": centres, "k": len(centres)}
    offered = {"tree": tree} | ({"spread": workers.map, "workers": workers.count} if job.dask else {})
    parameters |= {field.name: offered[field.name] for field in fields(kind) if field.name in offered}
    return kind(metric=Metric.named(job.metric, job.p), seed=job.seed, **parameters)


def refuse_past_the_limit(space: Workspace, method: WholeMethod, n_rows: int, n_dimensions: int) -> None:
    needed = 8 * n_rows * n_dimensions + method.memory(n_rows, n_dimensions)
    if needed > (limit := space.workers.scratch.memory_limit):
        raise InputError(
            f"{space.job.algorithm} holds all {n_rows:,} rows in memory and needs about {needed / 1e9:.2g} GB, but the "
            f"limit is {limit / 1e9:.2g} GB. Pass --sample N to fit on a sample and assign every row, "
            "raise --memory-limit, or use an algorithm that streams, such as kmeans."
        )
