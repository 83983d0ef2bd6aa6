"""`serve`: run job files on a schedule."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import prefect
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from ..credentials import hand_to_child_processes, redact
from ..errors import InputError
from ..job import Job, option_names
from .server import has_api, prefect_api, start_server
from .tracked import flow_of


def serve(jobs: Mapping[Path, Job], schedule: Schedule | None, port: int, announce: Callable[[str], None]) -> None:
    """Deploy each job under its file's name and run them until interrupted. With no schedule, they run on request."""
    for path, job in jobs.items():
        if not job.source or not job.out:
            raise InputError(f"{path} needs both `source` and `out` to run on a schedule. Add them.")
    for out, count in Counter(job.out for job in jobs.values()).items():
        if count > 1:
            raise InputError(f"Several jobs publish to {out}, and would replace each other. Give each its own `out`.")
    stems = Counter(path.stem for path in jobs)
    names = [path.stem if stems[path.stem] == 1 else f"{path.absolute().parent.name}-{path.stem}" for path in jobs]
    hand_to_child_processes()
    with ExitStack() as stack:
        if not has_api():
            stack.enter_context(temporary_settings({PREFECT_API_URL: start_server(port, full=True)}))
        stack.enter_context(prefect_api())
        deployments = [_deployment(name, job, schedule) for name, job in zip(names, jobs.values(), strict=True)]
        when = "on schedule" if schedule else "on request"
        address = redact(str(get_current_settings().api.url)).removesuffix("/api")
        announce(f"Serving {', '.join(names)} {when}. Ctrl-C stops. Prefect is at {address}")
        prefect.serve(*deployments, print_starting_message=False, query_seconds=2)


def make_schedule(cron: str | None, interval: float | None, timezone: str | None) -> Schedule | None:
    try:
        if interval is not None and not interval > 0:
            raise ValueError("the interval must be above 0")
        return Cron(cron, timezone=timezone) if cron else Interval(interval, timezone=timezone) if interval else None
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'The schedule is not valid: {error}. Pass, say, --cron "0 3 * * *" or --interval 3600.'
        ) from None


def _deployment(name: str, job: Job, schedule: Schedule | None) -> Any:
    asks_for_folds = job.folds and job.model_fields_set & set(option_names("Folds")) - {"model"}
    command = "run" if not (job.model or job.strata) else "folds" if asks_for_folds else "predict"
    # A run that falls due while another is going is dropped: the next one will see the same table.
    one_at_a_time = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    return flow_of(command).to_deployment(
        name.translate(dict.fromkeys(map(ord, "/%&><"), "-")),
        schedule=schedule,
        parameters={"job": job.options()},
        concurrency_limit=one_at_a_time,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
