"""Finish: bring the warehouse and the folder's history up to date, and stop if a gate held the run back."""

from ..data.run.record import failures
from ..data.run.result import Result
from ..data.run.run import Run
from ..errors import GateError
from .stage import in_a_flow
from .write_back import write_back


def finish(run: Run, result: Result) -> Result:
    """Give `result` back, or raise GateError. It is safe to repeat, and completes what an interrupted run left."""
    store, job = run.store, run.job
    held = [] if store and store.latest_id() == result.record["run_id"] else failures(result.record["gates"])
    if store and run.publishes:
        if job.write_to and not held:
            result.warehouse = write_back(run)
        if job.keep_runs:
            store.keep_newest(job.keep_runs)
    if store and run.publishes and in_a_flow():
        from .prefect_task import announce

        announce("held" if held else "unchanged" if result.unchanged else "published", str(store.folder), result.record)
    if held:
        kept = f" It is kept in {result.run.folder}, and nothing published has changed." if result.run else ""
        raise GateError(f"A gate held the run back. {' '.join(held)}{kept}", result.record)
    return result
