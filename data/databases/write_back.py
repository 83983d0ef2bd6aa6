"""Copies a published run to a database: labels by key, cluster profiles, their history and an enriched view."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...errors import InputError
from ...job import Job
from ...sql.text import identifier, table_parts
from ..store.store import Store
from ..store.stored_run import StoredRun
from .catalogue import Catalogue
from .database import Database, Relation, database_class, transaction
from .history import extend_history, shape_history
from .ownership import NotOwned, Stamp, owns, places
from .replace import NewRows, replace_view
from .targets import ReadRelations, Targets, find_source, find_targets, labels_name

_RECALLED = ("source", "table", "query", "write_to")  # the options that a rollback needs


class Destination:
    """The database that `job` writes to, as the output folder `store` knows it from its last write-back."""

    def __init__(self, store: Store, job: Job, command: str = "run") -> None:
        assert job.write_to
        self.store, self.job, self.command, self.address = store, job, command, job.write_to
        last = store.recall("warehouse") or {}
        self.last: dict[str, Any] = last if last.get("write_to") == job.anchored().write_to else {}

    @classmethod
    def recalled(cls, store: Store, run: StoredRun, write_to: str | None, overwrite: bool) -> "Destination | None":
        """Where a rollback to `run` writes, if anywhere. `write_to` gives the address anew."""
        last = store.recall("warehouse") or {}
        if not last and not write_to:
            return None
        if not run.job.key:
            raise InputError(f"Run {run.id} has no key, so the warehouse could not follow it. Pick another run.")
        options = run.job.options() | {name: last[name] for name in _RECALLED if last}
        options |= {"write_to": write_to or last["write_to"], "write_table": last.get("named")}
        options |= {"out": str(store.folder), "overwrite_table": overwrite, "history": False}
        destination = cls(store, Job(**options), run.record["command"])
        destination.last = last
        return destination

    def check(self) -> None:
        """Refuse, before any work and without changing anything, a write-back that is bound to fail."""
        if not database_class(self.address).is_new(self.address):
            with transaction(self.address, read_only=True) as database:
                source = find_source(database, self.job)
                self._targets(database, source, self._name(source), self.command != "folds" or bool(self.job.strata))

    def write(self, run: StoredRun) -> list[str]:
        """Make the database hold `run`, in one transaction. Returns sentences that say what was done."""
        if not run.job.key:
            raise InputError(f"Run {run.id} has no key to join its labels by. Run the job again with --key.")
        database_class(self.address).is_new(self.address)
        stamp = str(Stamp(self.command, places(self.store.folder, self.address), run.id))
        with transaction(self.address, memory_limit=self.job.memory_limit and self.job.memory_limit // 2) as database:
            source = find_source(database, self.job)
            labels = Catalogue(database).target(*self._name(source))
            database.await_other_writers(str(labels))
            targets = self._targets(database, source, labels[:2], (run.folder / "clusters.parquet").exists())
            labels, tables = targets.labels, [table for table in targets[:3] if table and table.comment != stamp]
            notes = _write(database, _make_way(database, targets, run), source, run, stamp)
        options = self.job.anchored().options()
        written = {"write_table": identifier(labels.schema, labels.name), "named": self.job.write_table, "run": run.id}
        self.store.remember("warehouse", {name: options.get(name) for name in _RECALLED} | written)
        if not tables:
            return [f"{labels} in {self.address} holds run {run.id} already.", *notes]
        return [f"Wrote run {run.id} to {', '.join(map(str, tables))} in {self.address}.", *notes]

    def _name(self, source: ReadRelations) -> tuple[str, ...]:
        """A folder keeps to the table that it wrote before, though the source's name may have changed since."""
        name = self.job.write_table or self.last.get("write_table")
        return table_parts(name) if name else labels_name(self.job, self.command, source)

    def _targets(self, database: Database, source: ReadRelations, name: tuple[str, ...], has_profiles: bool) -> Targets:
        job = self.job
        targets = find_targets(database, job, self.command, source, name, has_profiles)
        # Naming a table takes it over once. Two job files that both name it must not take it in turns.
        if job.overwrite_table or job.write_table not in (None, self.last.get("named")):
            return targets
        remembered = self.last.get("write_table") == identifier(targets.labels.schema, targets.labels.name)
        for table in filter(None, targets):
            stamp = Stamp.on(table)
            if stamp and not owns(self.store, self.address, stamp, self.last.get("run", "") if remembered else None):
                origin = f"run {stamp.run_id}" + (f" of {stamp.places[0]}" if stamp.places else "")
                raise NotOwned(
                    f"{table} holds the labels of a job with another --out ({origin}). Pass --write-table with a new "
                    "name; or --overwrite-table, once, if this folder was moved or is to take the table over."
                )
        return targets


def _make_way(database: Database, targets: Targets, run: StoredRun) -> Targets:
    """Create the schema, and drop what --overwrite-table lets us replace, unless it is a table of labels already."""
    labels = targets.labels
    if labels.schema not in database.schemas().values():
        database.await_other_writers(labels.schema)
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(labels.schema)}")
    core = {*run.job.key, run.record["added_columns"][0]}
    adopted = labels if labels.kind == "TABLE" and core <= set(database.columns(labels)) else None
    for field, target in reversed(targets._asdict().items()):
        if target and target.exists and not target.is_ours and target != adopted:
            targets = targets._replace(**{field: database.drop(target)})
    return targets


def _write(database: Database, targets: Targets, source: ReadRelations, run: StoredRun, stamp: str) -> list[str]:
    """Bring each target up to date, unless it is. Returns notes on who may read them."""
    labels, profiles, history, view = targets
    key, added = run.job.key, run.record["added_columns"]
    label = run.job.label_name if run.job.label_name in added else added[0]
    staged = list(_staged(database, targets, source, run, stamp))
    with database.keeping_access(view or Relation(labels.schema, "")):
        if any(rows.table == labels and rows.retyped for rows in staged):
            view = database.drop(view) if view and view.exists else view
            if history:
                database.allow_changes(history, retyping=True)
        for rows in staged:
            rows.shape_table()
            database.comment(rows.table, stamp)
            rows.swap()
        if history and history.comment != stamp:
            shape_history(database, history, labels, key, label)
            database.comment(history, stamp)
            extend_history(database, history, labels, key, label, run.id)
        if view and source.table:
            replace_view(database, view, source.table, labels, key)
    rules = [
        (labels, source.read, key if source.table else ()),
        (profiles, source.read, ()),
        (history, (labels,), key),
        (targets.enriched, source.read if source.table else (), ()),
    ]
    return [note for made, read, by in rules if made and read for note in database.restrict(made, read, by)]


def _staged(
    database: Database, targets: Targets, source: ReadRelations, run: StoredRun, stamp: str
) -> Iterator[NewRows]:
    """The new rows of the labels and the profiles, for those that do not hold this run yet."""
    carried = [*run.job.key, *filter(None, [run.job.per])]
    # With the source's own types, a key joins back whatever it became on its way through Arrow.
    types = (
        {name: kind for name, kind in database.columns(source.table).items() if name in carried} if source.table else {}
    )
    if targets.labels.comment != stamp:
        rows = run.labels(list(dict.fromkeys([*carried, *run.record["added_columns"]])))
        yield NewRows(database, targets.labels, "labels", rows, types, run.job.key)
    if targets.profiles and targets.profiles.comment != stamp:
        if (run.folder / "clusters.parquet").exists():
            profiles = run.read_table("clusters.parquet")
        else:  # the profiles of the run before must not stay
            profiles = pa.table({run.job.label_name: pa.nulls(0)})
        profiles = profiles.select(range(min(profiles.num_columns, database.max_columns)))
        types = {name: kind for name, kind in types.items() if name == run.job.per}
        yield NewRows(database, targets.profiles, "profiles", iter([profiles]), types)
