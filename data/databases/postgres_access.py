"""Writing to PostgreSQL beside other sessions and roles: locks, ownership, privileges and row-level security."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...errors import InputError
from ...sql.text import identifier, template
from .database import MARK, Database, Relation, digest

_POLICY = "clusterflow_"  # how the names of our policies start
_WRITER_SETTINGS = (
    "lock_timeout = '60s'",  # changing a table's columns waits for its readers, and new readers wait behind that
    "enable_nestloop = off",  # statistics know nothing of the rows just written, and a loop over those is quadratic
    "jit = off",
    "DateStyle = ISO",
)


class _Settings(NamedTuple):
    """A row of postgres_settings.sql. All empty for a relation that does not exist."""

    id: int = 0
    owner: str = ""
    options: str = ""
    has_row_security: bool = False
    policies: Sequence[str] = ()
    lacks_replica_identity: bool = False


class PostgresAccess(Database):
    def obstacle(self, relation: Relation) -> str | None:
        return self.query(template("write_back/postgres_obstacles.sql"), relation.schema, relation.name)[0][0]

    def await_other_writers(self, name: str) -> None:
        """Otherwise neither of two runs would delete the rows that the other is inserting."""
        self.query("SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2)) IS NULL", MARK, name.lower())
        self.execute(*(f"SET LOCAL {setting}" for setting in _WRITER_SETTINGS))

    def allow_changes(self, table: Relation, retyping: bool) -> None:
        settings = self._settings(table)
        if settings.lacks_replica_identity:
            self.execute(f"ALTER TABLE {self.sql_name(table)} REPLICA IDENTITY FULL")
        if retyping:
            self._drop_our_policies(table, settings)

    @contextmanager
    def keeping_access(self, view: Relation) -> Iterator[None]:
        name, privileges = self.sql_name(view), template("write_back/postgres_privileges.sql")
        before = self._settings(view)
        granted = self.query(privileges, name) if before.id else []
        yield
        if before.id and (after := self._settings(view)).id:
            if before.options != after.options:
                self.execute(f"ALTER VIEW {name} SET ({before.options})")
            if before.id != after.id:
                columns = self.columns(view)
                self.execute(*{revoke for _, _, revoke in self.query(privileges, name)})  # default privileges
                self.execute(f"ALTER VIEW {name} OWNER TO {before.owner}")
                self.execute(*(grant for column, grant, _ in granted if column is None or column in columns))

    def restrict(self, made: Relation, sources: Sequence[Relation], key: Sequence[str]) -> list[str]:
        name, notes = self.sql_name(made), []
        sources = [source._replace(id=source.id or self._settings(source).id) for source in sources]
        overreach = self.query(template("write_back/postgres_overreach.sql"), name, _ids(sources))
        outsiders = ", ".join(role for (role,) in overreach)
        if outsiders and not made.exists:
            self.execute(f"REVOKE ALL ON {name} FROM {outsiders}")
            notes.append(f"{outsiders} cannot read the source, so default privileges on {made} were withheld.")
        filtered = any(self.row_security_beneath(sources).values())
        if self.query("SELECT relkind = 'v' FROM pg_class WHERE oid = $1::regclass", name) != [(True,)]:
            return notes + self._filter_rows(made, sources, key, filtered)
        # An existing view may be what its grants are for, so it is changed only if it shows too much unasked.
        needed = filtered or outsiders or not made.exists
        if needed and "security_invoker" not in self._settings(made).options:
            if self.query("SELECT current_setting('server_version_num')::int >= 150000") == [(True,)]:
                self.execute(f"ALTER VIEW {name} SET (security_invoker = true)")
                notes += [f"{made} now shows each role only what it may read in the source."] * made.exists
            elif filtered:
                raise InputError(
                    f"{sources[0]} has row-level security, which a view can obey only from PostgreSQL 15. "
                    "Read it with --query, which makes no view."
                )
        return notes

    def row_security_beneath(self, relations: Sequence[Relation]) -> dict[int, bool]:
        """Whether each relation in the lineage of `relations` has row-level security, by its id."""
        return dict(self.query(template("catalogue/postgres_lineage.sql"), _ids(relations)))

    def _filter_rows(
        self, table: Relation, sources: Sequence[Relation], key: Sequence[str], filtered: bool
    ) -> list[str]:
        """Show a role the rows whose keys it can see in the source or, with no key, none. Others' policies prevail."""
        name, settings = self.sql_name(table), self._settings(table)
        ours = [policy for policy in settings.policies if policy.startswith(_POLICY)]
        if key and (filtered or ours) and len(ours) == len(settings.policies):
            types, alias = self.columns(table), '"its source"'
            same_key = " AND ".join(
                f"CAST({alias}.{identifier(column)} AS {types[self.stored_name(column)]}) = {name}.{identifier(column)}"
                for column in key
            )
            condition = f"EXISTS (SELECT FROM {self.sql_name(sources[0])} AS {alias} WHERE {same_key})"
            if ours != [policy := _POLICY + digest(condition, sources[0].id)]:
                self._drop_our_policies(table, settings)
                self.execute(f"CREATE POLICY {policy} ON {name} FOR SELECT USING ({condition})")
        if not filtered or settings.has_row_security:
            return []
        self.execute(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")
        shown = "the keys that it can see there" if key else "no rows, until you add a policy"
        return [f"The source has row-level security, so {table} shows any other role {shown}."]

    def _drop_our_policies(self, table: Relation, settings: _Settings) -> None:
        ours = (policy for policy in settings.policies if policy.startswith(_POLICY))
        self.execute(*(f"DROP POLICY {identifier(policy)} ON {self.sql_name(table)}" for policy in ours))

    def _settings(self, relation: Relation) -> _Settings:
        found = self.query(template("write_back/postgres_settings.sql"), self.sql_name(relation))
        return _Settings(*found[0]) if found else _Settings()


def _ids(relations: Sequence[Relation]) -> str:
    """As the text of an array."""
    return f"{{{','.join(str(relation.id) for relation in relations)}}}"
