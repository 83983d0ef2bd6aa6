"""Repeat: a run with the input and the job of an earlier one makes no new run."""

from collections.abc import Iterable

from ..data.run.findings import Findings
from ..data.run.result import Result
from ..data.run.run import Baseline, Run, Source
from ..data.store.store import Store
from ..data.store.stored_run import StoredRun
from ..job import option_names
from .baseline import differences
from .report.views import Views

# A run is the same whatever these are. The source's address is among them: its contents are what count.
_NO_BEARING = {"source", "table", "query", "sheet", "out", "model", "fresh", "keep_runs", "json", "key"}
_NO_BEARING |= {"write_to", "write_table", "overwrite_table", "history", *option_names("Execution")}
_AGAINST_THE_LAST = {"max_churn", "max_row_loss", "max_drift", "allow_drift"}  # a published run is past these


def find_repeat(run: Run, source: Source, baseline: Baseline, model_run: str | None = None) -> Result | None:
    """The earlier run's result, if there is one. If its publishing was interrupted, it is published now."""
    store = run.store
    if store is None or run.job.fresh or not (same := _identical_run(run, store, source, baseline, model_run)):
        return None
    latest = store.latest_id()
    if same.id in store.rolled_back():
        note = f"Nothing has changed since run {same.id}, which was rolled back, so run {latest} stays published."
        same = store.latest() or same
    else:
        note = f"Nothing has changed since run {same.id}, so there is no new run. Pass --fresh to force one."
        if same.id != latest and same.record["status"] == "published":
            store.point_to(same.id)
    findings = Findings(source)
    return Result(findings, same.record, same, Views(findings, same.record, same), unchanged=note)


def is_only_renamed(run: Run, source: Source, baseline: Baseline) -> bool:
    """Whether the run differs from the published one in nothing but --name and --describe."""
    store, published = run.store, baseline.published
    return bool(store and published and _is_like(run, store, source, published, None, ("name", "describe")))


def _identical_run(
    run: Run, store: Store, source: Source, baseline: Baseline, model_run: str | None
) -> StoredRun | None:
    """The published run, or a later one that was held or rolled back, that had this very input and job."""
    for other in (*filter(None, [baseline.published]), *store.since_latest()):
        if _is_like(run, store, source, other, model_run):
            stale = other.record["previous_run"] != store.latest_id() and other != baseline.published
            if not stale or other.id in store.rolled_back():
                return other
    return None


def _is_like(
    run: Run, store: Store, source: Source, other: StoredRun, model_run: str | None, but_for: Iterable[str] = ()
) -> bool:
    """Whether a stored run had this input and, apart from some options, this job."""
    record = other.record
    then = (record["fingerprint"], tuple(record["key"]), record["model_run"], record["command"])
    ignored = {*_NO_BEARING, *but_for} | (_AGAINST_THE_LAST if store.was_published(other) else set())
    ignored |= set() if run.job.refit else {"refit"}
    same_input = then == (source.fingerprint, source.key, model_run, run.command)
    return same_input and not differences(run.job, other) - ignored
