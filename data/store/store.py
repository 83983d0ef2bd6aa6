"""The output folder: immutable runs, and one pointer to the published one.

A run is written in full, and only then does `latest` move, in one step. Everything before that can be killed.
"""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from ...errors import InputError, suggestion
from ..location import Location
from .stored_run import StoredRun

OWN_FOLDER = ".clusterflow"  # hidden, so that readers and globs pass over it
RUN_ID = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{4}")
_OUR_FILES = (
    r"(run|model)\.json|report\.html|(sweep|clusters|(model|linkage|leaves)(-\d+)?)\.parquet|ledger/.*\.parquet"
)


def new_run_id() -> str:
    """Sorts by time."""
    return f"{datetime.now(UTC).strftime('%Y%m%dT%H%M%S%f')[:-3]}Z-{secrets.token_hex(2)}"


class Store(ABC):
    def __init__(self, folder: Location) -> None:
        self.folder = folder

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[None]:
        """Within this, no other run can publish unnoticed. It also clears what killed runs left."""

    @abstractmethod
    def latest_id(self) -> str | None: ...

    @abstractmethod
    def point_to(self, run_id: str) -> None:
        """Move `latest`, atomically."""

    @abstractmethod
    def draft_folder(self, run_id: str) -> Location:
        """Where to write a run's files. run.json goes last."""

    @abstractmethod
    def scratch_folder(self, run_id: str) -> Location:
        """A folder that is removed when `exclusive` ends."""

    @abstractmethod
    def commit(self, run_id: str) -> StoredRun:
        """Make a finished draft a durable member of runs/."""

    @abstractmethod
    def replace_file(self, name: str, content: bytes) -> None:
        """Write a small file within the folder, atomically."""

    def latest(self) -> StoredRun | None:
        run_id = self.latest_id()
        return StoredRun(self.folder / "runs" / run_id) if run_id else None

    def runs(self) -> Iterator[StoredRun]:
        """Every whole run, the newest first."""
        folders = (self.folder / "runs" / run_id for run_id in reversed(self._run_ids()))
        return (StoredRun(folder) for folder in folders if (folder / "run.json").exists())

    def run(self, run_id: str) -> StoredRun:
        known = {run.folder.name: run for run in self.runs()}
        if run_id not in known:
            raise InputError(f'{self.folder} has no run "{run_id}". {suggestion(run_id, known)}')
        return known[run_id]

    def recall(self, name: str) -> Any:
        """What `remember` last stored under this name, or None."""
        file = self.folder / OWN_FOLDER / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def remember(self, name: str, content: Any) -> None:
        if content != self.recall(name):
            self.replace_file(f"{OWN_FOLDER}/{name}.json", json.dumps(content, indent=1).encode())

    def was_published(self, run: StoredRun) -> bool:
        """Also true of a held run that was then accepted by a rollback to it."""
        return run.record["status"] == "published" or any(entry["to"] == run.id for entry in self._rollbacks())

    def roll_back_to(self, run: StoredRun) -> None:
        # Logged first: a newer run that is not `latest` and not in the log is one whose publishing was interrupted.
        newer = (other for other in self.runs() if other.folder.name > run.id and other.is_readable)
        passed = [other.id for other in newer if self.was_published(other)]
        entry = {"at": datetime.now(UTC).isoformat(timespec="seconds"), "to": run.id, "passed_over": passed}
        self.remember("rollbacks", [*self._rollbacks(), entry])
        self.point_to(run.id)

    def rolled_back(self) -> set[str]:
        undone: set[str] = set()
        for entry in self._rollbacks():
            undone = (undone | set(entry["passed_over"])) - {entry["to"]}
        return undone - {self.latest_id()}

    def keep_newest(self, count: int) -> None:
        """Remove runs that are among neither the newest `count` nor the newest `count` that were published.

        The published one stays, and so does a rolled-back one that the next schedule would otherwise make again.
        """
        latest, history = self.latest_id() or "", list(self.runs())
        published = (run for run in history if run.is_readable and self.was_published(run))
        spared = {latest, *(run.id for run in islice(published, count))}
        spared |= {run_id for run_id in self.rolled_back() if run_id > latest}
        for run in history[count:]:
            if run.folder.name not in spared:
                self._remove(run.folder)

    def _rollbacks(self) -> list[dict[str, Any]]:
        return self.recall("rollbacks") or []

    def _run_ids(self) -> list[str]:
        return [entry.base_name for entry in (self.folder / "runs").entries() if RUN_ID.fullmatch(entry.base_name)]

    def _unfinished(self) -> list[Location]:
        folders = (self.folder / "runs" / run_id for run_id in self._run_ids() if run_id != self.latest_id())
        return [folder for folder in folders if not (folder / "run.json").exists()]

    def _remove(self, folder: Location) -> None:
        """Remove the files that a run wrote, and no others. run.json goes first, so no half run looks whole."""
        ours = re.compile(rf"{re.escape(folder.path)}/({_OUR_FILES}|labels/(.*/)?{folder.name}-[\d_]+\.parquet)")
        for file in sorted(folder.files(), key=lambda file: file.name != "run.json"):
            if ours.fullmatch(file.path):
                file.filesystem.delete_file(file.path)
        folder.prune()


def open_store(address: str) -> Store:
    if address.startswith("s3://"):
        from .s3 import S3Store

        return S3Store(Location.parse(address))
    if "://" in address:
        raise InputError(f"Cannot publish to {address}. Name a local folder or an s3:// prefix.")
    from .local import LocalStore

    return LocalStore(Location.parse(address))


def output_folder(address: Any) -> str:
    """The folder that people mean when they name its `latest`, or the model in it."""
    return str(address).rstrip("/").removesuffix("/model.json").removesuffix("/latest") or "/"


def published_run(address: Any) -> StoredRun:
    """The run that `address` names: an output folder's latest, or a run's own folder."""
    store = open_store(output_folder(address))
    if (store.folder / "run.json").exists():
        return StoredRun(store.folder)
    if run := store.latest():
        return run
    raise InputError(f"{address} holds no published run. Name the --out folder of a `clusterflow run`.")
