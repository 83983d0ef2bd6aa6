"""Which tables a job writes to, and whether it may."""

import re
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from ...credentials import reveal
from ...errors import InputError
from ...job import Job
from ...sql.text import table_parts
from ..sources.relations import candidates, find_table
from .connections import database_file, is_postgres
from .database import Database, Relation, transaction

_SUFFIXES = ("_profiles", "_enriched")
_STEM_LENGTH = 32  # of a default name, leaving room for the suffixes within PostgreSQL's 63 bytes
_SERVER_AND_DATABASE = "SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database()::text"


class Targets(NamedTuple):
    labels: Relation
    profiles: Relation
    enriched: Relation
    source: Relation | None  # the table that was read, if it is in this database


def find_targets(database: Database, job: Job, command: str) -> Targets:
    """Raises an InputError rather than name something that is not ours to replace."""
    together = _holds_source(database, job)
    source = _source_table(database, job) if together else None
    if job.write_table:
        parts = table_parts(job.write_table)
    else:
        parts = (*([source.schema] if source else []), default_name(job, command, source))
    labels = database.find(*parts)
    if len(labels.name.encode()) > (longest := database.name_bytes - max(map(len, _SUFFIXES))):
        raise InputError(f'The name "{labels.name}" is over {longest} bytes long. Pass a shorter --write-table.')
    profiles, enriched = (database.find(labels.schema, labels.name + suffix) for suffix in _SUFFIXES)
    read = _sql_of_source(database, source, job.query or "") if together else ""
    for target in (labels, profiles, enriched) if source else (labels, profiles):
        foreign = target.exists and not target.is_ours
        if target == source or (foreign and _mentions(read, target)):
            raise InputError(f"{target} is the job's source, which is never altered. Pass another --write-table.")
        if (foreign or target.command not in (None, command)) and not job.overwrite_table:
            origin = "clusterflow did not create it" if foreign else f"`{target.command}` wrote it, not `{command}`"
            raise InputError(
                f"{target} already exists in {job.write_to}, and {origin}. "
                "Pass another --write-table, or --overwrite-table to replace it."
            )
    return Targets(labels, profiles, enriched, source)


def default_name(job: Job, command: str, source: Relation | None) -> str:
    """orders_clusters for the table orders or the file orders.csv; orders_folds for the `folds` command."""
    if source or job.table:
        stem = source.name if source else table_parts(job.table or "")[-1]
    elif job.source and not job.query and not is_postgres(job.source):
        stem = next((part for part in PurePath(job.source).parts[::-1] if not re.search(r"[*?=]", part)), "")
        stem = stem.partition(".")[0]
    else:
        stem = PurePath(job.out or "").name
    stem = re.sub(r"\W+", "_", stem.lower()).encode()[:_STEM_LENGTH].decode(errors="ignore").strip("_")
    return f"{stem}_{'fold' if command == 'folds' else job.label_name.lower()}s".lstrip("_")


def _holds_source(database: Database, job: Job) -> bool:
    if job.source is None or job.write_to is None:
        return False
    # At a rollback the source may be gone, or its variable unset.
    with suppress(InputError, OSError):
        if reveal(job.source) == reveal(job.write_to):
            return True
        if not is_postgres(job.write_to):
            return database_file(job.source).samefile(database_file(job.write_to))
        if is_postgres(job.source):
            # Two URLs may differ in user or host name and still lead to one database.
            with transaction(job.source) as other:
                return other.query(_SERVER_AND_DATABASE) == database.query(_SERVER_AND_DATABASE)
    return False


def _source_table(database: Database, job: Job) -> Relation | None:
    if job.query:
        return None
    relations = {(each.schema, each.name): each for each in database.relations()}
    tables = candidates([(*name, each.comment) for name, each in relations.items()], job.table)
    with suppress(InputError):  # reading has said so already, or this is a rollback and the table has gone since
        return relations[find_table(database.catalog, job.table, tables, database.search_path())]
    return None


def _sql_of_source(database: Database, source: Relation | None, query: str) -> str:
    """The query or view that the job reads, followed by every view that it reads in turn."""
    text = source.definition if source else query
    views = [relation for relation in database.relations() if relation.definition] if text else []
    while used := [view for view in views if _mentions(text, view)]:
        text = "\n".join([text, *(view.definition for view in used)])
        views = [view for view in views if view not in used]
    return text


def _mentions(sql: str, relation: Relation) -> bool:
    name = re.escape(relation.name.replace('"', '""'))
    return bool(re.search(rf"(?<!\w){name}(?!\w)", sql, re.IGNORECASE))
