"""Each command's body, and the retries that they share."""

import logging
import time
from collections.abc import Callable
from typing import Any

from ..credentials import scrub
from ..data.run.result import Result
from ..data.store.store import open_store
from ..errors import InputError, TransientError
from ..job import Job
from ..tasks.sweep import check_method
from .cluster import cluster, sweep_only
from .compare import compare_settings
from .predict import folds, predict
from .secret_blocks import fetch_secrets

BODIES = {"run": cluster, "sweep": sweep_only, "compare": compare_settings, "predict": predict, "folds": folds}
_FIRST_PAUSE_SECONDS = 5
_LOG = logging.getLogger("clusterflow")


def prepare(command: str, job: Job) -> None:
    """Check what `Job` alone cannot, and fetch the job's secrets."""
    if command in ("run", "sweep", "compare"):
        if job.model or job.strata:
            raise InputError(f"--model and --strata belong to `predict` and `folds`, not to `{command}`. Drop them.")
        check_method(job)
    if command == "compare":
        if job.per:
            raise InputError("`compare` sets single models side by side. Drop --per, or select one value with --query.")
        for settings in job.settings:
            check_method(job.with_settings(settings))
    fetch_secrets(job)


def execute(command: str, job: Job, frame: Any = None, on_retry: Callable[[str], None] = _LOG.warning) -> Result:
    """Run a body. Starting again after a passing fault is safe, since a repeated run only finishes what was left."""
    prepare(command, job)
    for attempt in range(job.retries or 0):
        before = _published_id(job)
        try:
            return BODIES[command](job, frame)
        except TransientError as error:
            pause = _FIRST_PAUSE_SECONDS * 3**attempt
            on_retry(f"{scrub(str(error))} Trying again in {pause} s.")
            time.sleep(pause)
        if job.fresh and _published_id(job) != before:  # the fresh start has been made
            job = job.model_copy(update={"fresh": False})
    return BODIES[command](job, frame)


def _published_id(job: Job) -> str | None:
    return open_store(job.out).latest_id() if job.out and job.fresh else None
