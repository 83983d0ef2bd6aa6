"""The history table: a row for each period in which a key had one cluster (a type 2 slowly changing dimension)."""

from collections.abc import Sequence

from ...sql.text import identifier, literal, template
from .database import Database, Relation
from .replace import present_types, shape_table

_PERIOD = {"valid_from": "TIMESTAMP WITH TIME ZONE", "valid_to": "TIMESTAMP WITH TIME ZONE", "run_id": "TEXT"}


def shape_history(database: Database, history: Relation, labels: Relation, key: Sequence[str], label: str) -> None:
    """Give `history` the columns that it needs. One whose old and new values share no type becomes text."""
    types = present_types(database, labels._replace(kind="TABLE"), [*key, label])
    wanted = types | dict(zip(_period_names(key, label).values(), _PERIOD.values(), strict=True))
    for name, old in present_types(database, history, wanted).items():
        if name not in types or database.holds(old, types[name]) or old.lower() in ("text", "varchar"):
            wanted[name] = old
        elif not database.holds(types[name], old):
            wanted[name] = "TEXT"
    shape_table(database, history, wanted, keep_values=True)


def extend_history(
    database: Database, history: Relation, labels: Relation, key: Sequence[str], label: str, run_id: str
) -> None:
    """Make the open periods those of `labels`, as of now. Closed periods never change, even after a rollback."""
    history, period = history._replace(kind="TABLE"), _period_names(key, label)
    types = present_types(database, history, [*key, label])
    values = {identifier(name): f"CAST(labels.{identifier(name)} AS {kind})" for name, kind in types.items()}
    same_key = [f"history.{name} = {values[name]}" for name in map(identifier, key)]
    # Any other column is the key or label of an earlier job, whose periods end here.
    known = set(map(database.compared_name, [*types, *period.values()]))
    others = (name for name in database.columns(history) if database.compared_name(name) not in known)
    unchanged = [*same_key, f"history.{identifier(label)} IS NOT DISTINCT FROM {values[identifier(label)]}"]
    unchanged += [f"history.{identifier(name)} IS NULL" for name in others]
    parts = {name: identifier(column) for name, column in period.items()} | {
        "history": database.sql_name(history),
        "labels": database.sql_name(labels),
        "columns": ", ".join(values),
        "values": ", ".join(values.values()),
        "same_key": " AND ".join(same_key),
        "unchanged": " AND ".join(unchanged),
        "run": literal(run_id),
    }
    ((moment,),) = database.query(template("write_back/history_moment.sql").format(**parts))
    parts["moment"] = f"CAST({literal(moment)} AS TIMESTAMP WITH TIME ZONE)"
    database.execute(*(template(f"write_back/history_{step}.sql").format(**parts) for step in ("close", "open")))


def _period_names(key: Sequence[str], label: str) -> dict[str, str]:
    """Each takes the label's name as a prefix if a key column has its own."""
    taken = {name.lower() for name in (*key, label)}
    return {name: f"{label}_{name}" if name in taken else name for name in _PERIOD}
