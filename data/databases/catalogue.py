"""Finds a database's tables and views by the names that people type."""

from collections.abc import Sequence

from ...errors import InputError, suggestion
from ...sql.text import table_parts
from .database import Database, Relation, mentions


class Catalogue:
    """The relations of `database` at one moment, as a session with `search_path` would name them."""

    def __init__(self, database: Database, search_path: Sequence[str] = ()) -> None:
        self.database, self.relations = database, database.relations()
        self.search_path = search_path or database.search_path()

    def source(self, typed: str | None, place: str = "the database") -> Relation:
        """The relation that --table means, or the only one that no write-back made. Case matters only if it decides."""
        tables = [relation for relation in self.relations if typed or not relation.is_ours]
        shown = [table.name if table.schema in self.search_path else str(table) for table in tables]
        if typed is None:
            if len(tables) == 1:
                return tables[0]
            if not tables:
                raise InputError(f"{place} has no tables. Check that it is the right database.")
            raise InputError(f"{place} has {len(tables)} tables. Pass --table or --query. {suggestion('', shown)}")
        for spell in (str, str.casefold):
            asked = {spell(typed), spell(".".join(table_parts(typed)))}
            named = [table for table in tables if spell(table.name) in asked]
            on_path = [table for schema in self.search_path for table in named if table.schema == schema]
            if found := on_path[:1] or [table for table in tables if spell(str(table)) in asked] or named:
                if len(found) > 1:
                    raise InputError(f'"{typed}" could be {" or ".join(map(str, found))}. Pass one as --table.')
                return found[0]
        raise InputError(f'{place} has no table "{typed}". {suggestion(typed, shown)}')

    def target(self, *parts: str) -> Relation:
        """The relation of this [[database,] schema,] name, in any case, or the one that would be created."""
        *outer, name = parts
        if len(outer) == 2 and (asked := outer.pop(0)).lower() != (actual := self.database.catalog).lower():
            raise InputError(f'{".".join(parts)} is in the database "{asked}", not "{actual}". Correct one.')
        schemas = [self._schema(outer[0])] if outer else self.search_path
        named = [relation for relation in self.relations if relation.name.lower() == name.lower()]
        found = [relation for schema in schemas for relation in named if relation.schema == schema]
        return min(found, key=lambda relation: relation.name != name, default=Relation(schemas[0], name))

    def named_in(self, query: str) -> list[Relation]:
        """Every relation that `query` may read by name."""
        named = (relation for relation in self.relations if mentions(query, relation.name))
        return [
            relation for relation in named if relation.schema in self.search_path or mentions(query, relation.schema)
        ]

    def _schema(self, name: str) -> str:
        """The schema's name as the database spells it."""
        schemas = self.database.schemas()
        return schemas.get(name) or {typed.lower(): schema for typed, schema in schemas.items()}.get(name.lower(), name)
