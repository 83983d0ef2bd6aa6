"""Environment variables that hold only while clusterflow is at work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Prefect reports usage unless told not to, and clusterflow contacts only what the user names.
NO_USAGE_REPORTS = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
SET_BY_LIBRARIES = ("_RJEM_MALLOC_CONF", "__DASK_PARENT_PID")  # by Polars and Dask, for their own start


@contextmanager
def restoring(names: Iterable[str]) -> Iterator[None]:
    """After the block, these environment variables are as they were before it."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def no_usage_reports() -> Iterator[None]:
    """Within this, Prefect reports no usage, unless the user's own environment asks for it."""
    unset = {name: value for name, value in NO_USAGE_REPORTS.items() if name not in os.environ}
    with restoring(unset):
        os.environ.update(unset)
        yield
