"""Shows, on standard error, which stage is running, and that kernels are being compiled."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.event import Listener, install_listener

_LINE_SECONDS = 5, 30  # between a log's lines: at first, and at most. The pause is a tenth of the time so far.
_COMPILING = "Compiling for this processor. Later runs skip this, and `clusterflow warm` does it beforehand."

Show = Callable[[str, int, int], None]
Say = Callable[[str], None]


class _CompilingNotice(Listener):
    def __init__(self, say: Say) -> None:
        self._say, self._unsaid = say, threading.Lock()

    def on_start(self, event: Any) -> None:
        if self._unsaid.acquire(blocking=False):
            self._say(_COMPILING)

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def progress() -> Iterator[Show]:
    """A bar that disappears at the end if there is a terminal, else a line every few seconds."""
    display = _bar() if sys.stderr.isatty() else _lines()
    with display as (show, say), install_listener("numba:compile", _CompilingNotice(say)):
        yield show


@contextmanager
def _bar() -> Iterator[tuple[Show, Say]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        current = bar.add_task("starting", total=None)

        def show(activity: str, done: int, total: int) -> None:
            nonlocal current
            if done == 0:
                bar.remove_task(current)
                current = bar.add_task(activity, total=None)
            elif total > 1:
                bar.update(current, completed=done, total=total + (done == total))

        yield show, lambda text: bar.console.print(text, style="dim", highlight=False)


@contextmanager
def _lines() -> Iterator[tuple[Show, Say]]:
    """The lines come from a thread, so that a stage which is one long call gets them too."""
    started, ended, state = time.monotonic(), threading.Event(), "starting"

    def show(activity: str, done: int, total: int) -> None:
        nonlocal state
        state = f"{activity} {done}/{total}" if total > 1 else activity

    def say(text: str) -> None:
        print(f"[{time.monotonic() - started:4.0f} s] {text}\n", end="", file=sys.stderr, flush=True)

    def report() -> None:
        least, most = _LINE_SECONDS
        while not ended.wait(min(max((time.monotonic() - started) / 10, least), most)):
            say(state)

    (reporter := threading.Thread(target=report, name="clusterflow-progress", daemon=True)).start()
    try:
        yield show, say
    finally:
        ended.set()
        reporter.join()
