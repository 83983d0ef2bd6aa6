"""Shows, on standard error, which stage is running."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 10  # a log gets a line no more often than this

Show = Callable[[str, int, int], None]


@contextmanager
def progress() -> Iterator[Show]:
    """A bar that disappears at the end if there is a terminal, else an occasional line."""
    if not sys.stderr.isatty():
        yield _occasional_lines()
        return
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

        yield show


def _occasional_lines() -> Show:
    started = last = time.monotonic()

    def show(activity: str, done: int, total: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= _QUIET_SECONDS:
            last = now
            print(f"[{now - started:4.0f} s] {activity}{f' {done}/{total}' if total > 1 else ''}", file=sys.stderr)

    return show
