"""Checks that a stored run is whole before it is trusted. A lost file would otherwise read as rows that never were."""

import json
from collections.abc import Mapping
from typing import Any

from ..location import Location
from .partitions import count_rows, damaged

_MANIFEST = "manifest.json"
_FOR_PEOPLE = ("report.html",)  # nothing reads these again, so they may be edited or removed
_FOLD_SETTINGS = ("key", "seed", "folds", "group", "target", "test_share", "strata", "scheme")


def write_manifest(folder: Location) -> None:
    """List the files of a finished draft, with their sizes in bytes."""
    sizes = {name: size for name, size in _sizes(folder).items() if name not in _FOR_PEOPLE}
    (folder / _MANIFEST).write_bytes(json.dumps(sizes, indent=1).encode() + b"\n")


def check_run(folder: Location, record: Mapping[str, Any]) -> None:
    """Compare a run's files with its manifest or, if it has none, their rows with the counts in `record`."""
    found = _sizes(folder)
    try:
        written = json.loads((folder / _MANIFEST).read_bytes()) if _MANIFEST in found else {}
    except ValueError:
        raise damaged(folder / _MANIFEST, "is damaged") from None
    for name, size in written.items():
        if name not in found:
            raise damaged(folder / name, "is missing")
        if found[name] != size and not name.endswith(".json"):  # a copy may have changed the line endings of those
            raise damaged(folder / name, f"is damaged (it has {found[name]:,} bytes, and was written with {size:,})")
    has_strays = any(name.startswith("labels/") and name not in written for name in found)
    is_counted = record["added_columns"] and (has_strays or not written)
    if is_counted and (n_rows := count_rows(folder / "labels")) != record["rows"]:
        raise damaged(folder / "labels", f"is damaged (it has {n_rows:,} rows, and had {record['rows']:,})")
    if not written:
        for name, least in _least_ledger_rows(folder, record).items():
            if (n_rows := count_rows(folder / "ledger" / name)) < least:
                raise damaged(folder / "ledger" / name, f"is missing rows (it has {n_rows:,} of at least {least:,})")


def _sizes(folder: Location) -> dict[str, int]:
    files = (entry for entry in folder.entries(recursive=True) if entry.is_file)
    return {entry.path.removeprefix(f"{folder.path}/"): entry.size for entry in files}


def _least_ledger_rows(folder: Location, record: Mapping[str, Any]) -> dict[str, int]:
    """The fewest rows that each table of the ledger can have. It forgets nothing, so the run before is a guide."""
    folds = record["folds"]
    if not (folds and folds["key"]):
        return {}
    least = {"groups": folds["groups"] or 0}
    before = folder.parent / str(record["previous_run"])
    try:
        earlier = json.loads((before / "run.json").read_bytes()) if folds["continued"] else None
    except (FileNotFoundError, ValueError):
        earlier = None
    if earlier:
        same = all(folds[name] == earlier["folds"][name] for name in _FOLD_SETTINGS)
        returned = folds["kept"] + folds["moved"] if same and folds["folds"] else record["rows"]
        least["absent"] = earlier["rows"] + count_rows(before / "ledger" / "absent") - returned
        if same:
            least["groups"] = max(least["groups"], count_rows(before / "ledger" / "groups"))
    return least
