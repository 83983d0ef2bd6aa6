"""A stage is written once. It runs as a Prefect task in a tracked run, and as a plain call otherwise."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

from ..credentials import scrub
from ..errors import ClusterflowError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Watch:
    """Who is told about the stages as they run."""

    tracked: bool = False
    show: Callable[[str, int, int], None] = lambda activity, done, total: None
    seconds: dict[str, float] = field(default_factory=dict)
    task_runs: list[str] | None = None  # collects the ids of Prefect's task runs, if given


_watch: ContextVar[Watch] = ContextVar("watch", default=Watch())  # noqa: B039 (every run replaces it)
_activity: ContextVar[str] = ContextVar("activity", default="")


def watch() -> Watch:
    return _watch.get()


@contextmanager
def watching(**changes: Any) -> Iterator[Watch]:
    token = _watch.set(replace(watch(), **changes))
    try:
        yield watch()
    finally:
        _watch.reset(token)


def show_activity(name: str) -> None:
    watch().show(name, 0, 1)


def show_progress(done: int, total: int) -> None:
    """Say how far the current stage has got."""
    watch().show(_activity.get(), done, total)


class Stage(Generic[Arguments, Result]):
    def __init__(self, name: str, body: Callable[Arguments, Result]) -> None:
        self.name, self.body = name, body
        update_wrapper(self, body)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        def call() -> Result:
            return self._timed(*arguments, **keywords)

        return self._task()(call, return_state=True).result() if watch().tracked else call()

    def map(self, items: Sequence[Any], *shared: Any) -> list[Result]:
        """One run for each item, as mapped tasks. The stages that the body calls are not tracked one by one."""

        def call_for(item: Any) -> Callable[[], Result]:
            def call() -> Result:
                with watching(tracked=False):
                    return self.body(item, *shared)  # type: ignore[call-arg]

            return call

        calls = [call_for(item) for item in items]
        if not watch().tracked:
            return [call() for call in calls]
        return [state.result() for state in self._task().map(calls, return_state=True)]

    def _timed(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        token, started = _activity.set(self.name), time.perf_counter()
        show_activity(self.name)
        try:
            return self.body(*arguments, **keywords)
        finally:
            _activity.reset(token)
            seconds = watch().seconds
            seconds[self.name] = seconds.get(self.name, 0) + time.perf_counter() - started

    def _task(self) -> Any:
        """The task receives a closure, so that Prefect neither hashes nor walks tables and arrays."""
        from prefect import Task
        from prefect.cache_policies import NO_CACHE

        return Task(_as_task, self.name, self.body.__doc__, cache_policy=NO_CACHE, persist_result=False, retries=0)


def _as_task(call: Callable[[], Any]) -> Any:
    from prefect.runtime import task_run

    if (task_runs := watch().task_runs) is not None:
        task_runs.append(task_run.id)
    return failing_plainly(call)


def stage(name: str) -> Callable[[Callable[Arguments, Result]], Stage[Arguments, Result]]:
    return lambda body: Stage(name, body)


def failing_plainly(call: Callable[[], Any]) -> Any:
    """Turn an error that we can explain into a failed state: Prefect then shows its message and no traceback."""
    from prefect.states import Failed

    try:
        return call()
    except ClusterflowError as error:
        error.args = (scrub(str(error)),)
        return Failed(message=str(error), data=error.with_traceback(None))
