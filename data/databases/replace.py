"""Gives a table new rows, or a view a new definition, without breaking what users have built on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

import pyarrow as pa

from ...errors import InputError
from ...sql.text import identifier, template
from .database import MARK, Database, Relation, Staged, digest


class NewRows:
    """Rows staged for `table`. A column takes its type from `types`, if it is there, or else from its values."""

    def __init__(
        self,
        database: Database,
        table: Relation,
        stage: str,
        rows: Iterator[pa.Table],
        types: Mapping[str, str],
        key: Sequence[str] = (),
    ) -> None:
        self.database, self.table, self.stage = database, table, f"clusterflow_staged_{stage}"
        first = next(rows)
        self.schema, self.columns = first.schema, {}
        names = _distinct(database, first.column_names)
        present = present_types(database, table, names)
        for field, name, (value, kind) in zip(self.schema, names, database.stage(self.stage, self.schema), strict=True):
            kind, old = types.get(name, kind), present.get(name)
            # A type is kept if it can be, because a view of the user's would stop it from changing.
            keeps = old and (pa.types.is_null(field.type) or database.holds(old, kind))
            self.columns[name] = Staged(value, old if old and keeps else kind)
        self.retyped = [name for name, old in present.items() if old != self.columns[name].type]
        coarse = [name for name in key if not self.columns[names[self.schema.names.index(name)]].type.endswith("_NS")]
        self.rows = (_without_collapsing(piece, coarse) for piece in chain([first], rows))

    def shape_table(self) -> None:
        shape_table(self.database, self.table, {name: kind for name, (_, kind) in self.columns.items()}, False)

    def swap(self) -> None:
        """Not by DROP or a rename, which lose views, grants and indexes; nor TRUNCATE, which blocks readers."""
        self.database.execute(f"DELETE FROM {self.database.sql_name(self.table)}")
        self.database.insert(self.table, self.columns, self.stage, self.schema, self.rows)


def present_types(database: Database, table: Relation, names: Iterable[str]) -> dict[str, str]:
    """The types of those columns among `names` that the table has already."""
    compared = database.compared_name
    types = {compared(name): kind for name, kind in (database.columns(table) if table.exists else {}).items()}
    return {name: types[compared(name)] for name in names if compared(name) in types}


def shape_table(database: Database, table: Relation, types: Mapping[str, str], keep_values: bool) -> None:
    """Create the table, or give it these columns and types. None is dropped, because a query somewhere may name it."""
    name, present = database.sql_name(table), present_types(database, table, types)
    absent = [f"{identifier(column)} {kind}" for column, kind in types.items() if column not in present]
    retyped = {identifier(column): types[column] for column, old in present.items() if old != types[column]}
    if not table.exists:
        database.execute(f"CREATE TABLE {name} ({', '.join(absent)})")
    database.allow_changes(table, bool(retyped))
    for column, kind in retyped.items():
        values = f"CAST({column} AS {kind})" if keep_values else "NULL"
        database.execute(f"ALTER TABLE {name} ALTER {column} TYPE {kind} USING {values}")
    database.execute(*(f"ALTER TABLE {name} ADD COLUMN {column}" for column in absent if table.exists))


def replace_view(database: Database, view: Relation, source: Relation, labels: Relation, key: Sequence[str]) -> None:
    """Make `view` the columns of `source`, then those of `labels`. Columns that it already has keep their places."""
    compared = database.compared_name
    chosen: dict[str, Staged] = {}
    for alias, table in (("source", source), ("labels", labels)):
        for name, kind in database.columns(table).items():
            chosen.setdefault(compared(name), Staged(identifier(alias, name), kind))
    earlier = {compared(name): kind for name, kind in (database.view_columns(view) if view.exists else {}).items()}
    columns = [chosen[name] for name in {**earlier, **chosen} if name in chosen]
    statement = template("write_back/enriched_view.sql").format(
        view=database.sql_name(view),
        columns=", ".join(value for value, _ in columns),
        source=database.sql_name(source),
        labels=database.sql_name(labels),
        same_key=" AND ".join(f"{identifier('source', name)} = {identifier('labels', name)}" for name in key),
    )
    comment = f"{MARK}, definition {digest(statement, source.id, [kind for _, kind in columns])}"
    if view.comment == comment:  # replacing it anyway would wait for everyone who is reading it
        return
    if any(name not in chosen or chosen[name].type != kind for name, kind in earlier.items()):
        database.drop(view)
    database.execute(statement)
    database.comment(view._replace(kind="VIEW"), comment)


def _without_collapsing(rows: pa.Table, key: Sequence[str]) -> pa.Table:
    """`rows`, unless one of the columns `key` needs the nanoseconds that the database would drop."""
    for name in key:
        if getattr(rows[name].type, "unit", None) == "ns" and (rows[name].cast(pa.int64()).to_numpy() % 1000).any():
            raise InputError(
                f'The key "{name}" has nanoseconds, and the database keeps only microseconds, so rows would share a '
                "key. Make it text or a whole number in the source, or use another --key."
            )
    return rows


def _distinct(database: Database, names: Iterable[str]) -> list[str]:
    """The names as stored, numbered where the database could not tell them apart: by case, or past its length."""
    taken: dict[str, str] = {}
    for name in names:
        numbered = (f"{database.stored_name(f'____{name}')[4:]}_{number}" for number in count(2))
        candidates = chain([database.stored_name(name) or "_"], numbered)
        free = next(candidate for candidate in candidates if database.compared_name(candidate) not in taken)
        taken[database.compared_name(free)] = free
    return list(taken.values())
