"""The bodies as Prefect flows."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from prefect import Flow, get_run_logger
from prefect.runtime import deployment, flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from ..job import Job
from ..tasks.findings import Result
from ..tasks.stage import failing_plainly, watching
from .api import job_and_frame
from .bodies import execute
from .server import prefect_api

_DEPLOYED_RETRIES = 2

# A frame goes around Prefect, which would store it as a parameter.
_frame: ContextVar[Any] = ContextVar("frame", default=None)


class JobFlow(Flow):
    """A flow whose one parameter is a `Job`. It can be called with whatever `clusterflow.run` takes."""

    def __call__(self, job: Any = None, *, return_state: bool = False, wait_for: Any = None, **options: Any) -> Any:  # type: ignore[override]
        # Made here, so that Prefect never sees a password that was typed into a URL.
        source, options = (None, {**job, **options}) if isinstance(job, Mapping) else (job, options)
        source = options.pop("source", None) if source is None else source
        return self.call(*job_and_frame(source, options), return_state=return_state, wait_for=wait_for)

    def call(self, job: Job, frame: Any, return_state: bool = False, wait_for: Any = None) -> Any:
        token = _frame.set(frame)
        try:
            with prefect_api():
                state = super().__call__(job, return_state=True, wait_for=wait_for)
                return state if return_state else state.result()
        finally:
            _frame.reset(token)

    def with_options(self, **options: Any) -> Any:  # type: ignore[override]
        changed = super().with_options(**options)
        changed.__class__ = JobFlow
        return changed


def _tracked(command: str, job: Job) -> Any:
    if job.retries is None and deployment.id:
        job = job.model_copy(update={"retries": _DEPLOYED_RETRIES})

    def body() -> Result:
        with watching(tracked=True):
            result = execute(command, job, _frame.get())
        result.flow_run = flow_run.name
        for note in [result.unchanged] if result.unchanged else result.record["notes"]:
            get_run_logger().info("%s", note)
        return result

    return failing_plainly(body)


def _flow(name: str) -> Any:
    # A segment already uses every thread and the whole memory limit, so mapped tasks take turns.
    return lambda body: JobFlow(body, name, task_runner=ThreadPoolTaskRunner(max_workers=1), persist_result=False)


@_flow("clusterflow-run")
def cluster_flow(job: Job) -> Result:
    """Load a table, scale it, choose K or eps, fit, and publish its labels and folds."""
    return _tracked("run", job)


@_flow("clusterflow-sweep")
def sweep_flow(job: Job) -> Result:
    """Sweep K or eps and draw the report, leaving what is published alone."""
    return _tracked("sweep", job)


@_flow("clusterflow-predict")
def predict_flow(job: Job) -> Result:
    """Label a table with a published model."""
    return _tracked("predict", job)


@_flow("clusterflow-folds")
def folds_flow(job: Job) -> Result:
    """Publish cross-validation folds, stratified by a published model's clusters or by a column."""
    return _tracked("folds", job)


FLOWS = {"run": cluster_flow, "sweep": sweep_flow, "predict": predict_flow, "folds": folds_flow}
