"""Where rows go that do not fit in memory."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ..location import Location
from .parts import MemoryPart, Part, footprint, with_columns


@dataclass(frozen=True)
class SpilledPart(Part):
    """Rows in Arrow files, which keep every type as it is."""

    pieces: tuple[tuple[Location, int], ...]  # each a file, and where a stream of rows starts in it
    columns: tuple[str, ...]
    n_rows: int
    nbytes: int

    def read(self, columns: Sequence[str]) -> pa.Table:
        options = pa.ipc.IpcReadOptions(included_fields=sorted(map(self.columns.index, columns)))
        pieces = []
        for location, offset in self.pieces:
            with location.open() as file:
                file.seek(offset)
                pieces.append(pa.ipc.open_stream(file, options=options).read_all())
        return pa.concat_tables(pieces).select(list(columns))

    @classmethod
    def joined(cls, parts: Sequence["SpilledPart"]) -> "SpilledPart":
        pieces = tuple(piece for part in parts for piece in part.pieces)
        return cls(pieces, parts[0].columns, sum(part.n_rows for part in parts), sum(part.nbytes for part in parts))


def discard(parts: Iterable[Part]) -> None:
    """Remove the files of those that are spilled, which no other part may share."""
    for file in {file for part in parts if isinstance(part, SpilledPart) for file, _ in part.pieces}:
        file.filesystem.delete_file(file.path)


@dataclass(frozen=True)
class Scratch:
    """A run's private folder, removed when it ends, and the sizes that follow from its memory limit."""

    folder: Location
    hold_bytes: int  # a table whose footprint is at most this is held in memory
    part_bytes: int  # the footprint to aim for in each part of a table that is not
    memory_limit: int = 2**63
    parts_at_once: int = 1

    def new_file(self, suffix: str) -> Location:
        return self.folder / f"{uuid.uuid4().hex}{suffix}"

    def spill(self, rows: pa.Table) -> SpilledPart:
        return self.spill_each([rows])[0]

    def spill_each(self, tables: Iterable[pa.Table]) -> list[SpilledPart]:
        """A part for each table, all in one file."""
        location, parts = self.new_file(".arrows"), []
        with location.create() as file:
            for rows in tables:
                piece = (location, file.tell())
                with pa.ipc.new_stream(file, rows.schema) as writer:
                    writer.write_table(rows)
                parts.append(SpilledPart((piece,), tuple(rows.column_names), rows.num_rows, rows.nbytes))
        return parts

    def keep(self, rows: pa.Table, like: Part) -> Part:
        """`rows` as a part, in memory only if `like` is."""
        return MemoryPart(rows) if isinstance(like, MemoryPart) else self.spill(rows)

    def beside(self, part: Part, columns: pa.Table) -> Part:
        """`part` with further columns, kept in memory only if it is."""
        return with_columns(part, self.keep(columns, like=part), columns.column_names)

    def collect(self, pieces: Iterable[pa.Table]) -> tuple[Part, ...]:
        """A stream of rows as one part in memory if it fits, else as parts on disk."""
        spilled: list[Part] = []
        held: list[pa.Table] = []
        size = 0
        for piece in pieces:
            held.append(piece)
            size += footprint([MemoryPart(piece)])
            if size > (self.part_bytes if spilled else self.hold_bytes):
                spilled += self._spill_in_parts(pa.concat_tables(held), size)
                held, size = [], 0
        if not held:
            return tuple(spilled)
        rest = pa.concat_tables(held)
        return (*spilled, *self._spill_in_parts(rest, size)) if spilled else (MemoryPart(rest),)

    def _spill_in_parts(self, rows: pa.Table, size: int) -> list[SpilledPart]:
        step = max(1, -(-rows.num_rows // max(1, round(size / self.part_bytes))))
        return [self.spill(rows.slice(start, step)) for start in range(0, rows.num_rows, step)]
