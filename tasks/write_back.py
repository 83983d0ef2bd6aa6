"""Write back: keeps the warehouse's copy of the labels in step with `latest`."""

from ..data.run.run import Run
from ..data.store.store import Store
from ..job import Job
from .stage import stage


def check_destination(store: Store, job: Job, command: str) -> None:
    """Refuse, before any work, a write-back that is bound to fail."""
    from ..data.databases.write_back import Destination

    Destination(store, job, command).check()


@stage("write back", " ".join)
def write_back(run: Run) -> list[str]:
    """Replace the warehouse's labels with the published run's, unless it has them. Says what it did."""
    from ..data.databases.write_back import Destination

    assert run.store
    latest = run.store.latest()
    return Destination(run.store, run.job, run.command).write(latest) if latest else []
