"""How every flow ends."""

from ..data.store.stored_run import StoredRun
from ..errors import GateError
from ..tasks.findings import Findings, Result
from ..tasks.gates import failures
from ..tasks.load import Source
from ..tasks.publish import publish, sealed, write_files
from ..tasks.report import attach_artifacts, write_report
from ..tasks.stage import watch
from ..tasks.warehouse import sync_warehouse
from ..tasks.workspace import Workspace


def finish(space: Workspace, findings: Findings) -> Result:
    """Write the run and publish it. Raises GateError, with the run kept, if a gate holds it back."""
    run = None
    if store := space.store:
        folder = store.draft_folder(space.run_id)
        write_files(space, findings, folder)
        write_report(sealed(findings), folder)
    findings = sealed(findings)
    if store:
        run = publish(store, findings)
    if watch().tracked:
        attach_artifacts(findings)
    return _settle(space, Result(findings, run))


def finish_again(space: Workspace, source: Source, run: StoredRun) -> Result:
    """The input and the job are those of `run`. Make no new run, but complete whatever that one left undone."""
    assert space.store
    latest = space.store.latest_id()
    if run.id in space.store.rolled_back():
        note = f"Nothing has changed since run {run.id}, which was rolled back, so run {latest} stays published."
        run = space.store.latest() or run
    else:
        note = f"Nothing has changed since run {run.id}, so there is no new run. Pass --fresh to force one."
        if run.id != latest and run.record["status"] == "published":
            space.store.point_to(run.id)
    result = Result(Findings(source, run.record), run, unchanged=note)
    return _settle(space, result)


def _settle(space: Workspace, result: Result) -> Result:
    store, job = space.store, space.job
    held = failures(result.record) if not (store and store.latest_id() == result.record["run_id"]) else []
    if store and space.command != "sweep":
        if job.write_to and not held:
            sync_warehouse(store, job)
        if job.keep_runs:
            store.keep_newest(job.keep_runs)
    if held:
        kept = f" It is kept in {result.run.folder}, and nothing published has changed." if result.run else ""
        raise GateError(f"A gate held the run back. {' '.join(held)}{kept}", result.record)
    return result
