"""A stage is written once. Inside a Prefect flow it runs as a task, and elsewhere as a plain call."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Watch:
    """Who is told about the stages as they run."""

    show: Callable[[str, int, int], None] = lambda activity, done, total: None
    task_runs: list[str] | None = None  # collects the ids of Prefect's task runs, if given
    makes_tasks: bool = True  # whether a stage inside a flow is a task of its own


_watch: ContextVar[Watch] = ContextVar("watch", default=Watch())  # noqa: B039 (it is frozen)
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


def in_a_flow() -> bool:
    """Whether Prefect is running this code. It cannot be, if it has not been imported."""
    context = sys.modules.get("prefect.context")
    return bool(context and context.FlowRunContext.get())


class Stage(Generic[Arguments, Value]):
    """A step of a run. Its first argument is the `Run`; `found` puts its result into one line for Prefect's log."""

    def __init__(self, name: str, body: Callable[Arguments, Value], found: Callable[[Any], str] | None) -> None:
        self.name, self.body, self.found = name, body, found
        update_wrapper(self, body)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return (self.task if watch().makes_tasks and in_a_flow() else self.timed)(*arguments, **keywords)

    @cached_property
    def task(self) -> Any:
        """The stage as a Prefect task."""
        from .prefect_task import task_of

        return task_of(self)

    def timed(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        """Run the body, show its name meanwhile, and add the time that it takes to the run's."""
        token, started = _activity.set(self.name), time.perf_counter()
        show_activity(self.name)
        try:
            return self.body(*arguments, **keywords)
        finally:
            _activity.reset(token)
            if outer := _activity.get():
                show_activity(outer)
            seconds = getattr(arguments[0], "seconds", {})
            seconds[self.name] = seconds.get(self.name, 0) + time.perf_counter() - started


def stage(
    name: str, found: Callable[[Any], str] | None = None
) -> Callable[[Callable[Arguments, Value]], Stage[Arguments, Value]]:
    return lambda body: Stage(name, body, found)
