"""The errors that users meet. Each message names the cause, the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class ClusterflowError(Exception):
    """A failure that clusterflow can explain in one message, so no traceback is shown."""

    exit_status = 1


class InputError(ClusterflowError, ValueError):
    """The job or its data is wrong. Running again without a change will fail again."""

    exit_status = 2


class TransientError(ClusterflowError):
    """A passing fault, such as a locked file or an unreachable server. Running again may work."""


class GateError(ClusterflowError):
    """A quality gate held the run back. It is kept for inspection and nothing published has changed."""

    exit_status = 3

    def __init__(self, message: str, record: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.record = record  # the held run's run.json


def missing_extra(purpose: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(f'{purpose} needs the "{extra}" extra. In a clone of clusterflow, run: pip install ".[{extra}]"')


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or lists the first few."""
    names = list(known)
    if "," in name and set(name.split(",")) <= set(names):
        return "Repeat the flag for each one."
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), folded, n=1):
        return f'Did you mean "{folded[nearest[0]]}"?'
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else '.'}"
