"""Which tables a job writes to, and whether it may."""

import re
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from ...credentials import reveal
from ...errors import InputError
from ...job import Job
from ...sql.text import table_parts
from .catalogue import Catalogue
from .database import Database, Relation, database_class, is_server
from .ownership import Stamp

_STEM_LENGTH = 32  # of a default name, leaving room for the suffixes within PostgreSQL's 63 bytes
_LONGEST_SUFFIX = len("_enriched")


class ReadRelations(NamedTuple):
    """What a job reads in the database that it writes to, or in a replica of it."""

    table: Relation | None = None  # None for a query
    read: tuple[Relation, ...] = ()  # the table, or the relations that the query names


class Targets(NamedTuple):
    """What a write-back keeps up to date. Those that it has no use for are None."""

    labels: Relation
    profiles: Relation | None
    history: Relation | None
    enriched: Relation | None


def find_source(database: Database, job: Job) -> ReadRelations:
    # Reading has explained any fault already; or this is a rollback, and the source is gone or its variable unset.
    with suppress(InputError, OSError):
        if job.source and database_class(job.source) is type(database):
            same = reveal(job.source) == reveal(database.address)
            if search_path := database.search_path() if same else database.search_path_at(job.source):
                catalogue = Catalogue(database, search_path)
                if job.query:
                    return ReadRelations(None, tuple(catalogue.named_in(job.query)))
                return ReadRelations(table := catalogue.source(job.table), (table,))
    return ReadRelations()


def labels_name(job: Job, command: str, source: ReadRelations) -> tuple[str, ...]:
    """orders_clusters for the table orders or the file orders.csv; orders_folds for the `folds` command."""
    if source.table or job.table:
        stem = source.table.name if source.table else table_parts(job.table or "")[-1]
    elif job.source and not job.query and not is_server(job.source):
        stem = next((part for part in PurePath(job.source).parts[::-1] if not re.search(r"[*?=]", part)), "")
        stem = stem.partition(".")[0]
    else:
        stem = PurePath(job.out or "").name
    stem = re.sub(r"\W+", "_", stem.lower()).encode()[:_STEM_LENGTH].decode(errors="ignore").strip("_")
    name = f"{stem}_{'fold' if command == 'folds' else job.label_name.lower()}s".lstrip("_")
    return (source.table.schema, name) if source.table else (name,)


def find_targets(
    database: Database, job: Job, command: str, source: ReadRelations, name: tuple[str, ...], has_profiles: bool
) -> Targets:
    """The labels table `name` and its companions. Raises an InputError rather than name one that it may not replace."""
    catalogue = Catalogue(database)
    labels = catalogue.target(*name)
    if len(labels.name.encode()) > (longest := database.name_bytes - _LONGEST_SUFFIX):
        raise InputError(f'The name "{labels.name}" is over {longest} bytes long. Pass a shorter --write-table.')
    profiles, history, enriched = (
        catalogue.target(labels.schema, f"{labels.name}_{end}") for end in Targets._fields[1:]
    )
    targets = Targets(
        labels,
        profiles if has_profiles or profiles.is_ours else None,
        history if job.history or Stamp.on(history) else None,  # one that fell behind would be wrong
        enriched if source.table or enriched.is_ours else None,
    )
    lineage = {str(relation) for relation in database.lineage(source.read)}
    for target in filter(None, targets):
        foreign, stamp = target.exists and not target.is_ours, Stamp.on(target)
        if str(target) == str(source.table) or (foreign and str(target) in lineage):
            raise InputError(f"{target} is the job's source, which is never altered. Pass another --write-table.")
        if (foreign or (stamp and stamp.command != command)) and not job.overwrite_table:
            origin = f"`{stamp.command}` wrote it, not `{command}`" if stamp else "clusterflow did not create it"
            raise InputError(
                f"{target} already exists in {job.write_to}, and {origin}. "
                "Pass another --write-table, or --overwrite-table to replace it."
            )
        if obstacle := database.obstacle(target):
            raise InputError(f"Cannot write {target} in {job.write_to}: {obstacle}.")
    return targets
