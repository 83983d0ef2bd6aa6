"""A stage as a Prefect task, and the events that a run emits. Only a tracked run imports this."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, cast

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.runtime import task_run
from prefect.states import Failed
from prefect.utilities.annotations import opaque

from ..credentials import scrub
from ..data.run.record import failures
from ..errors import ClusterflowError
from .stage import Stage, watch


class StageTask(Task):
    """Prefect sees which tasks the arguments came from, but neither hashes nor walks their tables and arrays."""

    def __call__(self, *arguments: Any, return_state: bool = False, **keywords: Any) -> Any:
        state: Any = super().__call__(*map(_unwalked, arguments), return_state=True, **keywords)
        return state if return_state else state.result()

    def submit(self, *arguments: Any, **keywords: Any) -> Any:
        return super().submit(*map(_unwalked, arguments), **keywords)

    def with_options(self, **options: Any) -> Any:
        changed = super().with_options(**options)
        changed.__class__, changed.task_key = StageTask, self.task_key
        return changed


def task_of(stage: Stage[Any, Any]) -> StageTask:
    def body(*arguments: Any, **keywords: Any) -> Any:
        if (task_runs := watch().task_runs) is not None and task_run.id not in task_runs:
            task_runs.append(task_run.id)
        value = stage.timed(*arguments, **keywords)
        if stage.found:
            get_run_logger().info("%s", stage.found(value))
        return value

    def run_name(parameters: dict[str, Any]) -> str:
        where = getattr(parameters.get("run"), "where", "")
        return f"{stage.name} where {where}" if where else stage.name

    function = wraps(stage.body)(lambda *arguments, **keywords: failing_plainly(lambda: body(*arguments, **keywords)))
    task = StageTask(
        function, stage.name, task_run_name=cast(Any, run_name), cache_policy=NO_CACHE, persist_result=False, retries=0
    )
    task.task_key = f"clusterflow-{stage.name.replace(' ', '-')}"
    return task


def failing_plainly(call: Callable[[], Any]) -> Any:
    """Turn an error that we can explain into a failed state: Prefect then shows its message and no traceback."""
    try:
        return call()
    except ClusterflowError as error:
        error.args = (scrub(str(error)),)
        return Failed(message=str(error), data=error.with_traceback(None))


def announce(outcome: str, folder: str, record: Mapping[str, Any]) -> None:
    """Emit the event clusterflow.run.OUTCOME, whose resource is the output folder."""
    resource = {"prefect.resource.id": f"clusterflow.folder.{folder}", "prefect.resource.name": folder}
    payload = {name: record[name] for name in ("run_id", "command", "rows", "k", "churn")}
    emit_event(f"clusterflow.run.{outcome}", resource, payload=payload | {"failures": failures(record["gates"])})


def _unwalked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unwalked, value))
    return opaque(value) if is_dataclass(value) else value
