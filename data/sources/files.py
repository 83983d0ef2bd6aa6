"""From a path, folder, glob or s3:// URL to the files that it means, and their format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from ...credentials import conceal, reveal
from ...errors import InputError, TransientError, suggestion
from ..location import Location
from .request import reading
from .table_formats import refuse_files_of_a_table

SAMPLES = Path(__file__).parents[1] / "samples"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
COMPRESSIONS |= {".gzip": "gzip", ".bzip2": "bz2", ".zstd": "zstd"}
_SUFFIXES = {
    "parquet": ".parquet .pq .parq",
    "text.delimited": ".csv .tsv .tab .psv .txt",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "json_lines": ".jsonl .ndjson .json",
    "ipc": ".arrow .arrows .feather .ipc",
    "duck": ".duckdb .ddb .db",
}
_FORMATS = {suffix: format_ for format_, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_NOTES = (".txt", ".json")  # beside other data files, these are read-me files and manifests
_LEFTOVER = re.compile(
    r"(~|\.(bak|backup|old|orig|te?mp|part|partial|crdownload|inprogress|_copying_))$", re.IGNORECASE
)
_HIDDEN = (".", "_", "~$")
_OUTPUT = ("latest", "runs")  # what an --out folder holds
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_MAGIC = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class SourceFile:
    location: Location
    name: str  # for messages: its path below the folder that was asked for
    size: int
    modified: int  # in nanoseconds
    filesystem: fs.FileSystem = field(compare=False)  # shared, so that S3's connections are too

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(PurePosixPath(self.name.lower()).suffix)

    @property
    def suffix(self) -> str:
        path = PurePosixPath(self.name.lower())
        return path.with_suffix("").suffix if self.compression else path.suffix

    @property
    def partition(self) -> dict[str, str | None]:
        """The values in its `column=value` folders."""
        pairs = [map(unquote, folder.split("=", 1)) for folder in self.name.split("/")[:-1] if "=" in folder[1:]]
        return {column: None if value == _HIVE_NULL else value for column, value in pairs}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.location.path)

    def require_unchanged(self) -> None:
        with reading(self.name, "a file"):
            now = self.filesystem.get_file_info(self.location.path)
        tick = 10**9 if self.location.in_s3 else 1  # S3 lists fractions of a second, but reports a file's time without
        if now.size != self.size or abs(now.mtime_ns - self.modified) >= tick:
            raise self.changed()

    def changed(self) -> TransientError:
        return TransientError(f"{self.location} changed while it was being read. Run again once it is written.")


class SourceFiles(NamedTuple):
    format: str
    files: list[SourceFile]  # in order of path
    notes: tuple[str, ...] = ()


def find_files(address: str) -> tuple[str, SourceFiles]:
    """What to call the source, and its files."""
    location = _locate(address)
    with reading(str(location), "a file or folder"):
        return location.name, _find(location)


def _locate(address: str) -> Location:
    if address.startswith("sample:"):
        samples = {f"sample:{path.stem}": path for path in SAMPLES.glob("*.csv")}
        if address not in samples:
            raise InputError(f"There is no {address}. {suggestion(address, samples)}")
        return Location.parse(str(samples[address]))
    path = reveal(address).removeprefix("file://")
    if (scheme := re.match(r"([\w+]{2,})://", path)) and scheme[1] != "s3":
        raise InputError(f"Cannot read {scheme[0]} addresses. Pass a path, an s3:// URL or a postgresql:// URL.")
    if conceal(path) != path:
        raise InputError(
            f"{address} holds a password, but is no database's URL. Write it as postgresql://USER@HOST/DB."
        )
    return Location.parse(path)


def _find(location: Location) -> SourceFiles:
    filesystem = location.filesystem
    found = filesystem.get_file_info(location.path)
    if found.is_file:
        file = SourceFile(location, location.name, found.size, found.mtime_ns, filesystem)
        if not file.size:
            raise InputError(f"{location} is empty. Export it again.")
        return SourceFiles(_format(file), [file])
    if (location / "_delta_log").exists():
        return SourceFiles("delta", [SourceFile(location, location.name, 0, 0, filesystem)])
    root, pattern = _split_glob(location)
    if not root.in_s3:  # followed once, so that a link such as `latest` cannot move between two reads
        root = Location.parse(str(Path(root.path).resolve()))
    listed: dict[Location, set[str]] = {}
    files = [
        SourceFile(
            Location(entry.path, root.in_s3),
            entry.path[len(root.path) :].lstrip("/"),
            entry.size,
            entry.mtime_ns,
            filesystem,
        )
        for entry in _matches(root, pattern, listed)
        if entry.size
    ]
    table = _one_format(location, files)
    if table.format == "parquet":
        refuse_files_of_a_table((file.location for file in table.files), listed)
    return table


def _split_glob(location: Location) -> tuple[Location, list[str]]:
    """The deepest folder that exists as it is spelled, and the pattern below it."""
    root, pattern = location, list[str]()
    while not root.exists() and "/" in root.path:
        pattern.insert(0, root.name)
        root = Location(root.path.rpartition("/")[0] or "/", root.in_s3)
    if pattern and root.name == "latest" and _is_file(root):  # where there are no links, it holds the run's path
        run = root.read_bytes().decode(errors="replace").strip()
        return _split_glob(Location("/".join([root.path.rpartition("/")[0], run, *pattern]), root.in_s3))
    if not root.exists() or (pattern and not _MAGIC.search(pattern[0])):
        siblings = [entry.base_name for entry in root.entries()] if pattern and not _is_file(root) else []
        hint = suggestion(pattern[0], siblings) if siblings else "Check the path."
        raise InputError(f"{location} does not exist. {hint}")
    return root, pattern


def _is_file(location: Location) -> bool:
    return location.filesystem.get_file_info(location.path).is_file


def _matches(folder: Location, pattern: list[str], listed: dict[Location, set[str]]) -> Iterator[fs.FileInfo]:
    """The visible files that match `pattern`, or lie in a folder that does. `listed` gains each folder's names."""
    head, *rest = pattern or ["**"]
    entries = folder.entries()
    listed[folder] = {entry.base_name for entry in entries}
    for entry in _without_output(entries, pattern):
        name = entry.base_name
        if name.startswith(_HIDDEN) and not head.startswith(_HIDDEN) and (entry.is_file or "=" not in name):
            continue
        steps = rest if head == "**" and rest and _fits(name, rest[0]) else [head, *rest]
        if entry.is_file:
            yield from [entry] if len(steps) == 1 and _fits(name, steps[0]) else []
        elif _fits(name, steps[0]):
            yield from _matches(folder / name, pattern if head == "**" and len(steps) == 1 else _below(steps), listed)


def _without_output(entries: list[fs.FileInfo], pattern: list[str]) -> list[fs.FileInfo]:
    """Less what clusterflow wrote there, unless `pattern` names it: a job must not cluster its own labels."""
    names = {entry.base_name for entry in entries}
    if ".clusterflow" not in names and not {"latest", "runs"} <= names:  # S3, and some copies, keep no empty folder
        return entries
    return [entry for entry in entries if entry.base_name not in _OUTPUT or entry.base_name in pattern]


def _below(steps: list[str]) -> list[str]:
    return steps if steps[0] == "**" else steps[1:]


def _fits(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _format(file: SourceFile) -> str:
    if file.suffix in _FORMATS:
        return _FORMATS[file.suffix]
    if _is_parquet(file):
        return "parquet"
    if file.compression and not file.suffix:
        return "text.delimited"
    raise InputError(
        f"Cannot tell the format of {file.name} from its name. "
        "Give it its extension: .parquet, .csv, .tsv, .xlsx, .jsonl, .arrow or .duckdb."
    )


def _is_parquet(file: SourceFile) -> bool:
    with file.open() as content:
        return content.read(4) == b"PAR1"


def _one_format(location: Location, files: list[SourceFile]) -> SourceFiles:
    def is_table(file: SourceFile) -> bool:
        if file.suffix in _FORMATS:
            return file.suffix not in _NOTES
        return not _LEFTOVER.search(file.name) and _is_parquet(file)  # Athena and Redshift write no extension

    chosen = list(filter(is_table, files)) or [file for file in files if file.suffix in _NOTES]
    if not chosen:
        raise InputError(f"There are no data files in {location}. Check the path, and that the export finished.")
    examples = {_FORMATS.get(file.suffix, "parquet"): file.name for file in reversed(chosen)}
    if len(examples) > 1 or ("duck" in examples and len(chosen) > 1):
        first, second = sorted(examples.values())[:2] if len(examples) > 1 else (chosen[0].name, chosen[1].name)
        raise InputError(
            f"{location} holds {first} and {second}, which do not make one table. "
            f"Name a file, or a glob such as *{chosen[0].suffix}."
        )
    passed = sorted({file.name for file in files} - {file.name for file in chosen})
    others = f" and {len(passed) - 1:,} more" if len(passed) > 1 else ""
    notes = (f"Passed over {passed[0]}{others} in {location.name}: not the table's format.",) if passed else ()
    return SourceFiles(next(iter(examples)), chosen, notes)
