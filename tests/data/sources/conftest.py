import pyarrow as pa
import pytest

from clusterflow.data.location import Location
from clusterflow.data.sources import open_table
from clusterflow.data.table.scratch import Scratch
from clusterflow.data.table.workers import Workers
from clusterflow.job import Job


class Opened:
    def __init__(self, table):
        self.table, self.schema, self.parts = table, table.schema, table.parts
        self.unparsed, self.notes = table.unparsed, " ".join(table.notes)

    @property
    def rows(self):
        rows = pa.concat_tables(part.read(self.schema.names) for part in self.parts)
        assert rows.schema == self.schema
        assert rows.num_rows == self.table.n_rows
        return rows

    @property
    def values(self):
        return self.rows.to_pydict()


@pytest.fixture
def load(tmp_path_factory):
    """Open a source. `memory` is both what may be held and the size of a part."""

    def load(source=None, frame=None, columns=None, memory=2**30, **options):
        offered = []

        def wanted(schema):
            offered.append(schema)
            return columns or schema.names

        scratch = Scratch(Location.parse(str(tmp_path_factory.mktemp("scratch"))), memory, memory)
        opened = Opened(open_table(Job(source=source, **options), frame, wanted, Workers(scratch)))
        opened.offered = offered[-1]
        return opened

    return load


@pytest.fixture
def load_text(load, tmp_path):
    def load_text(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return load_text
