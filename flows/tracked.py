"""The bodies as Prefect flows."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from prefect import Flow, get_run_logger
from prefect.runtime import deployment, flow_run

from ..data.run.result import Result
from ..job import Job
from ..tasks.prefect_task import failing_plainly
from .api import job_and_frame
from .bodies import BODIES, execute
from .server import prefect_api

_COMMANDS = {"cluster_flow": "run", "sweep_flow": "sweep", "predict_flow": "predict", "folds_flow": "folds"}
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
                state: Any = super().__call__(job, return_state=True, wait_for=wait_for)
                return state if return_state else state.result()
        finally:
            _frame.reset(token)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Only what differs from the defaults, which is easier to read in the UI."""
        job = parameters.get("job")
        return {"job": job.options()} if isinstance(job, Job) else super().serialize_parameters(parameters)

    def with_options(self, **options: Any) -> Any:
        changed = super().with_options(**options)
        changed.__class__ = JobFlow
        return changed


def _tracked(command: str, job: Job) -> Any:
    if job.retries is None and deployment.id:
        job = job.model_copy(update={"retries": _DEPLOYED_RETRIES})

    def body() -> Result:
        result = execute(command, job, _frame.get())
        result.flow_run = flow_run.name
        for note in [result.unchanged] if result.unchanged else result.record["notes"]:
            get_run_logger().info("%s", note)
        return result

    return failing_plainly(body)


@cache
def flow_of(command: str) -> JobFlow:
    """Made on first use: building a flow's parameter form takes longer than a small job."""

    def body(job: Job) -> Result:
        return _tracked(command, job)

    # A deployment finds its flow by this module and name.
    body.__name__ = body.__qualname__ = next(name for name in _COMMANDS if _COMMANDS[name] == command)
    return JobFlow(
        body,
        name=f"clusterflow-{command}",
        description=BODIES[command].__doc__,
        persist_result=False,
    )


def __getattr__(name: str) -> JobFlow:
    if name not in _COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return flow_of(_COMMANDS[name])
