"""Reads the Prefect Secret blocks that a job refers to."""

from ..credentials import remember
from ..errors import InputError
from ..job import Job


def fetch_secrets(job: Job) -> None:
    for reference in (job.source, job.write_to):
        if reference and reference.startswith("secret:"):
            from prefect.blocks.system import Secret

            from .server import prefect_api

            name = reference.removeprefix("secret:")
            try:
                with prefect_api():
                    remember(reference, str(Secret.load(name, _sync=True).get()))  # type: ignore[union-attr,call-arg]
            except ValueError:
                raise InputError(f'Prefect has no Secret block "{name}". Save the database\'s URL as one.') from None
