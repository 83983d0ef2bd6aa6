"""Which output folder owns a table. The table's comment names the folder, and the run whose rows it holds."""

import os
import re
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from ...errors import InputError
from ..location import Location
from ..store.store import Store
from ..store.stored_run import StoredRun
from .database import MARK, Relation, is_server


class NotOwned(InputError):
    """The table belongs to another output folder."""

    @property
    def cause(self) -> str:
        """The message without its remedy, which is a job's and not a rollback's."""
        return str(self).rpartition(" Pass ")[0]


class Stamp(NamedTuple):
    """What the comment on one of our tables says."""

    command: str
    places: tuple[str, ...]  # of the folder, as `places` gives them; none if version 0.1 wrote the table
    run_id: str

    @classmethod
    def on(cls, relation: Relation) -> Self | None:
        found = re.match(rf"{MARK} (\w+), (?:from (.*?), )?run (\S+)", relation.comment)
        return cls(found[1], tuple(map(unquote, (found[2] or "").split())), found[3]) if found else None

    def __str__(self) -> str:
        places = " ".join(quote(os.fsencode(place), safe="/:") for place in self.places)
        return f"{MARK} {self.command}, from {places}, run {self.run_id}"


def places(folder: Location, address: str) -> tuple[str, ...]:
    """Where a folder is; and where from a database file, so that the two may be moved or copied together."""
    if folder.in_s3:
        return (str(folder),)
    path = os.path.realpath(folder.path)
    if is_server(address):
        return (path,)
    from .duck import database_file

    file = database_file(address).resolve()
    return (path, os.path.relpath(path, file.parent)) if path.startswith(file.drive) else (path,)


def owns(store: Store, address: str, stamp: Stamp, last_written: str | None) -> bool:
    """Whether the table with this stamp holds a run of this very folder, and not of the one that it is a copy of.

    `last_written` is the run that the folder remembers writing to that table, which may have been removed since: ""
    if it remembers only the table, and None if not even that.
    """
    here, run = set(places(store.folder, address)), StoredRun(store.folder / "runs" / stamp.run_id)
    has_run = (run.folder / "run.json").exists()
    if stamp.places:
        return bool(here.intersection(stamp.places)) and (has_run or stamp.run_id == last_written)
    if not has_run:
        return last_written is not None and all(stamp.run_id < other.folder.name for other in store.runs())
    # Only the run itself says where it was made. A folder that has left that place was moved, not copied.
    options = run.record["job"] if run.is_readable else {}
    origin, written_to = Location.parse(options.get("out") or str(store.folder)), options.get("write_to", "")
    if here.intersection(places(origin, written_to if os.path.isabs(written_to) else address)):  # noqa: PTH117
        return True
    return not origin.in_s3 and not (origin / "runs" / stamp.run_id).exists()
