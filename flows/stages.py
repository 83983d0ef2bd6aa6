"""The stages of a run as Prefect tasks, for a flow that has steps of its own between them. See docs/prefect.md."""

from contextlib import AbstractContextManager
from typing import Any

from ..data.run.run import Run
from . import cluster
from .api import job_and_frame
from .bodies import prepare
from .tracked import refuse_a_passing_folder

read_baseline = cluster.read_baseline.task
load = cluster.load.task
select_features = cluster.select_features.task
split = cluster.split.task
scale = cluster.scale.task
sweep = cluster.sweep.task
fit = cluster.fit.task
assess = cluster.assess.task
label = cluster.label.task
align = cluster.align.task
describe = cluster.describe.task
combine = cluster.combine.task
assign_folds = cluster.assign_folds.task
check_gates = cluster.check_gates.task
publish = cluster.publish.task
find_repeat = cluster.find_repeat
finish = cluster.finish


def open_run(source: Any = None, **options: Any) -> AbstractContextManager[Run]:
    """Take the output folder until the block ends, and give the `Run` that every stage takes first.

    Parameters
    ----------
    source : a `Job`, a job file, a path or a URL. For a frame, leave it out and pass the frame to `load`.
    **options : the job's options.
    """
    job, _ = job_and_frame(source, options)
    refuse_a_passing_folder(job)
    prepare("run", job)
    return cluster.open_run(job)
