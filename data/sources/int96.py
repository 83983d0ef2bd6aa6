"""The INT96 timestamps of Spark, Hive and Impala, which have more range and precision than any one Arrow type."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from ...clustering.jit.threads import parallel_map
from ...errors import InputError
from .files import SourceFile
from .request import BATCH_ROWS, reading


def int96_unit(files: Sequence[tuple[SourceFile, pq.FileMetaData]]) -> str:
    """The unit that holds every INT96 value: "ns", or "us" if one lies outside 1677 to 2262, as 9999-12-31 does.

    They have no statistics, and Arrow wraps them around unchecked, so they are read to find out.
    """
    columns = [(file, leaf.path) for file, footer in files for leaf in footer.schema if leaf.physical_type == "INT96"]
    if not any(parallel_map(lambda column: _overflows_nanoseconds(*column), columns)):
        return "ns"
    parallel_map(lambda column: _require_whole_microseconds(*column), columns)
    return "us"


def _overflows_nanoseconds(file: SourceFile, path: str) -> bool:
    for coarse, fine in _in_both_units(file, path):
        try:
            coarse.cast(fine.schema)
        except pa.ArrowInvalid:
            return True
    return False


def _require_whole_microseconds(file: SourceFile, path: str) -> None:
    if any(coarse.cast(fine.schema, safe=False) != fine for coarse, fine in _in_both_units(file, path)):
        raise InputError(
            f'Column "{path}" of {file.name} has nanoseconds, in a table with dates outside 1677 to 2262. '
            "No timestamp holds both. Export it in microseconds."
        )


def _in_both_units(file: SourceFile, path: str) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    with reading(file.name, "Parquet"), file.open() as content:
        readers = [pq.ParquetFile(content, coerce_int96_timestamp_unit=unit) for unit in ("us", "ns")]
        yield from zip(*(reader.iter_batches(BATCH_ROWS, columns=[path]) for reader in readers), strict=True)
