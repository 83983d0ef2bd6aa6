"""Gives a table new rows, or a view a new definition, without breaking what users have built on it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

import pyarrow as pa

from ...sql.text import identifier, template
from .connections import MARK
from .database import Database, Relation, Staged


class NewRows:
    """Rows staged for `table`. A column takes its type from `types`, if it is there, or else from its values."""

    def __init__(
        self, database: Database, table: Relation, stage: str, rows: Iterator[pa.Table], types: Mapping[str, str]
    ) -> None:
        self.database, self.table, self.stage = database, table, f"clusterflow_staged_{stage}"
        first = next(rows)
        self.schema, self.rows = first.schema, chain([first], rows)
        staged = database.stage(self.stage, first.schema)
        names = _distinct(database, first.column_names)
        self.columns = {
            name: Staged(value, types.get(name, kind)) for name, (value, kind) in zip(names, staged, strict=True)
        }

    def retyped(self) -> list[str]:
        """The table's columns whose type has to change."""
        present = self._present()
        return [name for name, column in self.columns.items() if present.get(name, column.type) != column.type]

    def shape_table(self) -> None:
        """Create the table or add to its columns. None is dropped, because a query somewhere may name it."""
        name, present = self.database.sql_name(self.table), self._present()
        absent = [f"{identifier(column)} {kind}" for column, (_, kind) in self.columns.items() if column not in present]
        if not self.table.exists:
            self.database.execute(f"CREATE TABLE {name} ({', '.join(absent)})")
            return
        retypes = [
            f"ALTER {identifier(column)} TYPE {self.columns[column].type} USING NULL" for column in self.retyped()
        ]
        for change in retypes + [f"ADD COLUMN {column}" for column in absent]:
            self.database.execute(f"ALTER TABLE {name} {change}")

    def swap(self) -> None:
        """Not by DROP or a rename, which lose views, grants and indexes; nor TRUNCATE, which blocks readers."""
        self.database.execute(f"DELETE FROM {self.database.sql_name(self.table)}")
        self.database.insert(self.table, self.columns, self.stage, self.schema, self.rows)

    def _present(self) -> dict[str, str]:
        """The types in the table today of the columns that it already has."""
        compared = self.database.compared_name
        existing = self.database.columns(self.table) if self.table.exists else {}
        types = {compared(name): kind for name, kind in existing.items()}
        return {name: types[compared(name)] for name in self.columns if compared(name) in types}


def replace_view(database: Database, view: Relation, source: Relation, labels: Relation, key: Sequence[str]) -> None:
    """Make `view` the columns of `source`, then those of `labels`. Columns that it already has keep their places."""
    compared = database.compared_name
    chosen: dict[str, str] = {}
    for alias, table in (("source", source), ("labels", labels)):
        for name in database.columns(table):
            chosen.setdefault(compared(name), identifier(alias, name))
    # PostgreSQL replaces a view in place only if columns are just added at its end. DuckDB always does.
    earlier = list(map(compared, database.columns(view))) if view.exists and database.binds_views else []
    order = dict.fromkeys([name for name in earlier if name in chosen] + list(chosen))
    statement = template("write_back/enriched_view.sql").format(
        view=database.sql_name(view),
        columns=", ".join(chosen[name] for name in order),
        source=database.sql_name(source),
        labels=database.sql_name(labels),
        same_key=" AND ".join(f"{identifier('source', name)} = {identifier('labels', name)}" for name in key),
    )
    comment = f"{MARK}, definition {hashlib.sha256(statement.encode()).hexdigest()[:12]}"
    if view.comment == comment:  # replacing it anyway would wait for everyone who is reading it
        return
    grants = drop_view(database, view) if set(earlier) - set(chosen) else []
    for step in (statement, *grants):
        database.execute(step)
    database.comment(view._replace(is_view=True), comment)


def drop_view(database: Database, view: Relation) -> list[str]:
    """Returns the statements that give its privileges to the view that will take its place."""
    grants = database.grants(view)
    database.drop(view)
    return grants


def _distinct(database: Database, names: Iterable[str]) -> list[str]:
    """The names as stored, numbered where the database could not tell them apart: by case, or past its length."""
    taken: dict[str, str] = {}
    for name in names:
        numbered = (f"{database.stored_name(f'____{name}')[4:]}_{number}" for number in count(2))
        candidates = chain([database.stored_name(name) or "_"], numbered)
        free = next(candidate for candidate in candidates if database.compared_name(candidate) not in taken)
        taken[database.compared_name(free)] = free
    return list(taken.values())
