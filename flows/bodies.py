"""Each command's body, and the retries that they share."""

import logging
import time
from typing import Any

from ..errors import InputError, TransientError
from ..job import Job
from ..tasks.findings import Result
from .cluster import cluster, survey
from .predict import folds, predict
from .secret_blocks import fetch_secrets

BODIES = {"run": cluster, "sweep": survey, "predict": predict, "folds": folds}
_FIRST_PAUSE_SECONDS = 5


def execute(command: str, job: Job, frame: Any = None) -> Result:
    """Run a body. Starting again after a passing fault is safe, since a repeated run only finishes what was left."""
    if command in ("run", "sweep") and (job.model or job.strata):
        raise InputError(f"--model and --strata belong to `predict` and `folds`, not to `{command}`. Drop them.")
    fetch_secrets(job)
    for attempt in range(job.retries or 0):
        try:
            return _attempt(command, job, frame)
        except TransientError as error:
            pause = _FIRST_PAUSE_SECONDS * 3**attempt
            logging.getLogger("clusterflow").warning("%s Trying again in %d s.", error, pause)
            time.sleep(pause)
    return _attempt(command, job, frame)


def _attempt(command: str, job: Job, frame: Any) -> Result:
    if job.write_to and command != "sweep":
        from ..data.warehouse import check_write_back

        check_write_back(job, command)
    return BODIES[command](job, frame)
