"""The bodies as Prefect flows. A stored deployment finds its flow in this module."""

import tempfile
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import Flow, get_client, get_run_logger
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, Failed, Running

from ..data.run.result import Result
from ..errors import GateError, InputError
from ..job import Job, flag
from ..job.paths import local_paths
from ..tasks.prefect_task import failing_plainly
from .api import job_and_frame
from .bodies import BODIES, execute
from .form import job_of, signature
from .server import prefect_api

_COMMANDS = {
    "cluster_flow": "run",
    "sweep_flow": "sweep",
    "predict_flow": "predict",
    "folds_flow": "folds",
    "compare_flow": "compare",
}
_DEPLOYED_RETRIES = 2

# A frame goes around Prefect, which would store it as a parameter.
_frame: ContextVar[Any] = ContextVar("frame", default=None)


class JobFlow(Flow):
    """A flow that runs a `Job`. It can be called with whatever `clusterflow.run` takes, or with futures of that."""

    def __call__(self, job: Any = None, *, return_state: bool = False, wait_for: Any = None, **options: Any) -> Any:  # type: ignore[override]
        # The job is made here, so that Prefect never sees a password that was typed into a URL.
        futures = [value for value in (job, *options.values()) if isinstance(value, PrefectFuture)]
        job, options = _resolved(job), {name: _resolved(value) for name, value in options.items()}
        source, options = (None, {**job, **options}) if isinstance(job, Mapping) else (job, options)
        source = options.pop("source", None) if source is None else source
        upstream = [*(wait_for or ()), *futures] or None
        return self.call(*job_and_frame(source, options), return_state=return_state, wait_for=upstream)

    def call(self, job: Job, frame: Any, return_state: bool = False, wait_for: Any = None) -> Any:
        token = _frame.set(frame)
        try:
            with prefect_api():
                state: Any = super().__call__(job=job, return_state=True, wait_for=wait_for)
                return state if return_state else state.result()
        finally:
            _frame.reset(token)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Only what differs from the defaults, which is easier to read in the UI."""
        jobs = {name: value.options() for name, value in parameters.items() if isinstance(value, Job)}
        others = {name: value for name, value in parameters.items() if value is not None and name not in jobs}
        return jobs | super().serialize_parameters(others)  # which imports FastAPI if it has any work

    def with_options(self, **options: Any) -> Any:
        changed = super().with_options(**options)
        changed.__class__ = JobFlow
        return changed


@cache
def flow_of(command: str) -> JobFlow:
    """A command's flow, made on first use."""

    def body(**parameters: Any) -> Any:
        return failing_plainly(lambda: _final_state(command, job_of(parameters)))

    body.__name__ = body.__qualname__ = next(name for name in _COMMANDS if _COMMANDS[name] == command)
    body.__signature__ = signature()  # type: ignore[attr-defined]
    name, description = f"clusterflow-{command}", BODIES[command].__doc__
    return JobFlow(body, name=name, description=description, validate_parameters=False, persist_result=False)


def _resolved(value: Any) -> Any:
    return value.result() if isinstance(value, PrefectFuture) else value


def _final_state(command: str, job: Job) -> Any:
    """Run the job, and name the flow run's state after what became of it."""
    if job.retries is None and _is_deployed():
        job = job.model_copy(update={"retries": _DEPLOYED_RETRIES})
    refuse_a_passing_folder(job)
    try:
        result: Result = execute(command, job, _frame.get(), _show_retry)
    except GateError as error:
        return Failed(name="Held", message=str(error), data=error.with_traceback(None))
    result.flow_run = flow_run.name
    for note in [result.unchanged] if result.unchanged else result.record["notes"]:
        get_run_logger().info("%s", note)
    name = (
        "Unchanged"
        if result.unchanged
        else "Published"
        if result.run and result.record["status"] != "sweep"
        else "Completed"
    )
    return Completed(name=name, message=result.unchanged, data=result)


def _is_deployed() -> bool:
    """Whether this flow run, or one that it is nested in, is a deployment's. `deployment.id` may ask the API."""
    own: Any = getattr(FlowRunContext.get(), "flow_run", None)
    return bool(own.deployment_id or (own.parent_task_run_id and deployment.id))


def _show_retry(message: str) -> None:
    get_run_logger().warning("%s", message)
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(flow_run.id, Running(name="Retrying", message=message), force=True)


def refuse_a_passing_folder(job: Job) -> None:
    """A worker runs each flow in a temporary folder or a container, which it removes along with any output there."""
    here = Path.cwd()
    is_temporary = here.is_relative_to(Path(tempfile.gettempdir()).resolve())
    for name, path in local_paths({"out": job.out, "write_to": job.write_to}).items():
        if (not path.is_absolute() or (is_temporary and path.is_relative_to(here))) and _on_a_worker():
            raise InputError(
                f"{flag(name)} is {path}, inside the worker's own folder, which may be removed when the run ends. "
                "Give an absolute path on storage that lasts, or an s3:// prefix."
            )


def _on_a_worker() -> bool:
    """Whether a work pool started this flow run, or the one that it is nested in."""
    context = FlowRunContext.get()
    if not (context and context.flow_run):
        return False
    is_root = context.flow_run.parent_task_run_id is None or context.flow_run.deployment_id
    root: Any = context.flow_run if is_root else context.client.read_flow_run(flow_run.root_flow_run_id)
    return root.work_pool_name is not None


if TYPE_CHECKING:
    cluster_flow: JobFlow
    sweep_flow: JobFlow
    predict_flow: JobFlow
    folds_flow: JobFlow
    compare_flow: JobFlow


def __getattr__(name: str) -> JobFlow:
    if name not in _COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return flow_of(_COMMANDS[name])
