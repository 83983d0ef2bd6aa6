"""Tells when Parquet files belong to a lakehouse table, whose log alone knows which of them still count."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from ...errors import InputError
from ..location import Location

_FORMAT_OF_LOG = {"_delta_log": "Delta", "metadata": "Iceberg", ".hoodie": "Hudi"}


def refuse_files_of_a_table(files: Iterable[Location], listed: Mapping[Location, set[str]]) -> None:
    """Raise an InputError if a folder above any of `files` holds a log. `listed` has the names in some folders."""
    homes = {(PurePosixPath(file.path).parent, file.in_s3) for file in files}
    folders = {Location(str(path), in_s3) for home, in_s3 in homes for path in (home, *home.parents) if path.name}
    for folder in sorted(folders, key=str):
        for log, format_ in _FORMAT_OF_LOG.items():
            if (folder not in listed or log in listed[folder]) and _is_log(folder / log):
                remedy = "Name that folder itself" if format_ == "Delta" else "Export it as Parquet, or pass a frame"
                raise InputError(
                    f"{folder} is a table in the {format_} format, whose files also hold deleted and replaced rows. "
                    f"{remedy}."
                )


def _is_log(folder: Location) -> bool:
    with suppress(OSError):  # a role may be allowed to see its own prefix only
        if folder.name == "metadata":
            return any(".metadata.json" in entry.base_name for entry in folder.entries())
        return folder.exists()
    return False
