"""Copies a published run to DuckDB or PostgreSQL: labels by key, cluster profiles and an enriched view."""

import os
from collections.abc import Sequence

from ...credentials import has_password, reveal
from ...errors import InputError
from ...job import Job
from ...sql.text import identifier
from ..store.stored_run import StoredRun
from .connections import MARK, database_file, is_postgres
from .database import Database, Relation, transaction
from .replace import NewRows, drop_view, replace_view
from .targets import Targets, find_targets

__all__ = ["check_write_back", "labels_table", "write_back"]

# DuckDB opens an existing data file as a view in memory, so what was written there would vanish.
_NOT_DATABASES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".sqlite")


def check_write_back(job: Job, command: str = "run", own_runs: Sequence[str] | None = None) -> None:
    """Refuse, before any work and without changing anything, a write-back that is bound to fail.

    With `own_runs`, also refuse a table that holds any other run, and so belongs to another job.
    """
    if job.write_to is None or _is_new_file(job.write_to):
        return
    with transaction(job.write_to, read_only=True) as database:
        labels = find_targets(database, job, command).labels
    if (
        own_runs is not None
        and labels.is_ours
        and not labels.comment.endswith(tuple(own_runs))
        and not job.overwrite_table
    ):
        raise InputError(
            f"{labels} holds the labels of a job with another --out. "
            "Pass --write-table with a new name, or with that one to take it over."
        )


def labels_table(job: Job, command: str) -> str:
    """The table that the job writes, as --write-table would name it."""
    with transaction(job.write_to or "", read_only=True) as database:
        labels = find_targets(database, job, command).labels
    return identifier(labels.schema, labels.name)


def write_back(run: StoredRun, job: Job) -> bool:
    """Make `job.write_to` hold `run`, in one transaction. False if it already did, or if the job names no database."""
    if job.write_to is None:
        return False
    if not run.job.key:
        raise InputError(f"Run {run.id} has no key to join its labels by. Run the job again with --key.")
    if _is_new_file(job.write_to):
        database_file(job.write_to).parent.mkdir(parents=True, exist_ok=True)
    command = run.record["command"]
    comment, has_profiles = f"{MARK} {command}, run {run.id}", (run.folder / "clusters.parquet").exists()
    with transaction(job.write_to, memory_limit=job.memory_limit) as database:
        database.await_other_writers()
        targets = find_targets(database, job, command)
        tables = (targets.labels, targets.profiles) if has_profiles else (targets.labels,)
        if all(table.comment == comment for table in tables) and (targets.enriched.is_ours or not targets.source):
            return False
        targets = _make_way(database, targets, [*run.job.key, *run.record["added_columns"][:1]], has_profiles)
        _replace(database, targets, _stage(database, targets, run, has_profiles), run.job.key, comment)
        if targets.profiles.is_ours and not has_profiles:
            database.execute(f"DELETE FROM {database.sql_name(targets.profiles)}")
            database.comment(targets.profiles, comment)
    return True


def _is_new_file(address: str) -> bool:
    """Whether `address` is a DuckDB file that is yet to be made. Refuses what is neither that nor a database."""
    if is_postgres(address):
        return False
    path = database_file(address)
    like_a_url = "://" in (text := reveal(address)) or has_password(text) or path.name == ":memory:"
    if like_a_url or "=" in path.name or path.is_dir() or path.suffix.lower() in _NOT_DATABASES:
        raise InputError(f"--write-to {address} is not a database. Give a .duckdb file or a postgresql:// URL.")
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"Cannot write to {nearest}, for --write-to. Check its permissions, or choose another place.")
    return nearest != path


def _make_way(database: Database, targets: Targets, core: Sequence[str], has_profiles: bool) -> Targets:
    """Create the schema, and drop what --overwrite-table lets us replace, unless it is a table of labels already."""

    def cleared(relation: Relation) -> Relation:
        if relation.exists and not relation.is_ours:
            database.drop(relation)
            return Relation(relation.schema, relation.name)
        return relation

    labels, profiles, enriched, source = targets
    if labels.schema not in database.schemas():
        database.execute(f"CREATE SCHEMA {identifier(labels.schema)}")
    enriched, profiles = cleared(enriched) if source else enriched, cleared(profiles) if has_profiles else profiles
    adoptable = labels.is_view is False and set(core) <= set(database.columns(labels))
    return Targets(labels if adoptable else cleared(labels), profiles, enriched, source)


def _stage(database: Database, targets: Targets, run: StoredRun, has_profiles: bool) -> list[NewRows]:
    carried = [*run.job.key, *filter(None, [run.job.per])]
    # With the source's own types, a key joins back whatever it became on its way through Arrow.
    types = (
        {name: kind for name, kind in database.columns(targets.source).items() if name in carried}
        if targets.source
        else {}
    )
    labels = run.labels(list(dict.fromkeys([*carried, *run.record["added_columns"]])))
    staged = [NewRows(database, targets.labels, "labels", labels, types)]
    if has_profiles:
        profiles = run.read_table("clusters.parquet")
        profiles = profiles.select(range(min(profiles.num_columns, database.max_columns)))
        types = {name: kind for name, kind in types.items() if name == run.job.per}
        staged.append(NewRows(database, targets.profiles, "profiles", iter([profiles]), types))
    return staged


def _replace(database: Database, targets: Targets, staged: list[NewRows], key: Sequence[str], comment: str) -> None:
    view, grants = targets.enriched, []
    if view.is_ours and staged[0].retyped():
        view, grants = Relation(view.schema, view.name), drop_view(database, view)
    for rows in staged:
        rows.shape_table()
        database.comment(rows.table, comment)
        rows.swap()
    if targets.source:
        replace_view(database, view, targets.source, targets.labels, key)
        for grant in grants:
            database.execute(grant)
