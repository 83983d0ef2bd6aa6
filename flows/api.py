"""The Python interface. Each function runs a flow's body: tracked by Prefect if that is wanted, else directly."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..environment import SET_BY_LIBRARIES, no_usage_reports, restoring
from ..job import Job
from ..job.paths import is_job_file

if TYPE_CHECKING:
    from ..data.run.result import Result

_SETS_AN_API = re.compile(r"api[._]url|\[(tool\.prefect\.)?api\]|\bapi\s*=", re.IGNORECASE)


def run(source: Any = None, **options: Any) -> "Result":
    """Cluster a table, and give every row a label and a fold.

    Parameters
    ----------
    source : a path or URL, a frame (Polars, pandas, Arrow, DuckDB, NumPy), a job file or a `Job`.
    **options : the fields of `Job`, which override those of a job file. Nothing is written without `out`.

    Raises
    ------
    InputError : the job or its data is wrong.
    GateError : a gate held the run back.

    Examples
    --------
    >>> run("sample:usarrests", key="State", k=4).record["k"]
    4
    """
    return launch("run", *job_and_frame(source, options))


def sweep(source: Any = None, **options: Any) -> "Result":
    """Like `run`, but only the diagnostics: no labels, and what is published stays as it is.

    Parameters
    ----------
    source : as for `run`.
    **options : the fields of `Job`.
    """
    return launch("sweep", *job_and_frame(source, options))


def compare(source: Any = None, **options: Any) -> "Result":
    """Fit several settings and set them side by side in `Result.comparison`. What is published stays as it is.

    Parameters
    ----------
    source : as for `run`.
    **options : the fields of `Job`. `settings` lists the options to try, as mappings; by default, what `auto` tries.

    Examples
    --------
    >>> compare("sample:usarrests", key="State", settings=[{"k": 2}, {"k": 4}]).comparison["k"].to_list()
    [2, 4]
    """
    return launch("compare", *job_and_frame(source, options))


def predict(source: Any = None, **options: Any) -> "Result":
    """Label a table with the model that is published in the folder `model`.

    Parameters
    ----------
    source : as for `run`.
    **options : the fields of `Job`, of which `model` is required.
    """
    return launch("predict", *job_and_frame(source, options))


def folds(source: Any = None, **options: Any) -> "Result":
    """Cross-validation folds, stratified by the clusters of `model` or by the columns `strata`.

    Parameters
    ----------
    source : as for `run`.
    **options : the fields of `Job`, such as `folds`, `group`, `target` and `test_share`.
    """
    return launch("folds", *job_and_frame(source, options))


def job_and_frame(source: Any, options: dict[str, Any]) -> tuple[Job, Any]:
    if isinstance(source, Job):
        return Job(**source.options() | options), None
    if is_job_file(source):
        return Job.from_file(source, **options), None
    if isinstance(source, str | os.PathLike):
        return Job(**options | {"source": source}), None
    return Job(**options), source


@restoring(SET_BY_LIBRARIES)
@no_usage_reports()
def launch(command: str, job: Job, frame: Any = None) -> "Result":
    if job.prefect or prefect_is_in_use():
        from .tracked import flow_of

        return flow_of(command).call(job, frame)
    from .bodies import execute

    return execute(command, job, frame)


def prefect_is_in_use() -> bool:
    """Whether this is inside a flow, or an API is configured. Importing Prefect takes a second, so it comes last."""
    if "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL"):
        home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
        profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
        files = (path for path in (profiles, *map(Path, ("prefect.toml", "pyproject.toml", ".env"))) if path.is_file())
        if not any(_SETS_AN_API.search(path.read_text(errors="ignore")) for path in files if os.access(path, os.R_OK)):
            return False
    from .server import has_api

    return has_api()
