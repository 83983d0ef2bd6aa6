"""The output folder: immutable runs, and one pointer to the published one.

A run is written in full, and only then does `latest` move, in one step. Everything before that can be killed.
"""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from ...errors import InputError, suggestion
from ..location import Location
from .manifest import write_manifest
from .stored_run import StoredRun, write_json

OWN_FOLDER = ".clusterflow"  # hidden, so that readers and globs pass over it
RUN_ID = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{4}")
_ID_TIME = "%Y%m%dT%H%M%S%f"
_FIRST_RUN = "first-run-"  # with its id, the file that says a folder's first publication is under way
_OUR_FILES = (
    r"(run|model|manifest|drift)\.json|report\.html|ledger/.*\.parquet"
    r"|(sweep|compare|clusters|moves|profiles|(model|linkage|leaves)(-\d+)?)\.parquet"
)


def new_run_id(after: str | None = None) -> str:
    """An id that tells the time, unless the clock has been put back: it always sorts later than the id `after`."""
    time = datetime.now(UTC).replace(tzinfo=None)
    if after:
        time = max(time, time.strptime(after.partition("Z")[0], _ID_TIME) + timedelta(milliseconds=1))
    return f"{time.strftime(_ID_TIME)[:-3]}Z-{secrets.token_hex(2)}"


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

    def new_run_id(self) -> str:
        """An id that sorts after every run in the folder."""
        return new_run_id(max(self._run_ids(), default=None))

    def add(self, record: Mapping[str, Any]) -> StoredRun:
        """Finish the draft of the run that `record` describes, and point `latest` at it if it is to be published."""
        run_id, publishes = record["run_id"], record["status"] == "published"
        draft, is_first = self.draft_folder(run_id), publishes and self.latest_id() is None
        write_manifest(draft)
        if is_first:
            self.replace_file(f"{OWN_FOLDER}/{_FIRST_RUN}{run_id}", b"")
        write_json(record, draft / "run.json")
        run = self.commit(run_id)
        if publishes:
            self.point_to(run_id)
        if is_first:
            (self.folder / OWN_FOLDER / f"{_FIRST_RUN}{run_id}").delete()
        return run

    def require_pointer(self) -> None:
        """Refuse a folder that has lost `latest`. Going on would renumber the clusters and deal the folds again."""
        if self.latest_id() is None:
            undone = self.rolled_back()
            for run in self.history():
                if run.is_readable and self.was_published(run) and run.id not in undone:
                    raise InputError(
                        f"{self.folder} has runs but no `latest`. "
                        f"Restore it with `clusterflow rollback {self.folder} {run.id}`, or pass --fresh."
                    )

    def runs(self) -> Iterator[StoredRun]:
        """Every whole run, by falling id, each read only when it is asked for."""
        folders = (self.folder / "runs" / run_id for run_id in reversed(self._run_ids()))
        return (StoredRun(folder) for folder in folders if (folder / "run.json").exists())

    def history(self) -> list[StoredRun]:
        """Every whole run, the newest first. A run is newer than the one that it followed, whatever their ids say."""
        runs = {run.folder.name: run for run in self.runs()}
        places: dict[str, tuple[str, int]] = {}  # the highest id among its forebears, and how many runs it is past that

        def place(run_id: str) -> tuple[str, int]:
            if run_id not in places:
                places[run_id] = run_id, 0
                if (before := runs[run_id].previous_id) in runs:
                    highest, steps = place(before)
                    places[run_id] = max(places[run_id], (highest, steps + 1))
            return places[run_id]

        return [runs[run_id] for run_id in sorted(sorted(runs), key=place)][::-1]

    def ancestry(self) -> Iterator[StoredRun]:
        """The published run, the one that it replaced, and so on back, for as long as they are kept."""
        run_id, seen = self.latest_id(), set()
        while run_id and run_id not in seen and (self.folder / "runs" / run_id / "run.json").exists():
            yield (run := StoredRun(self.folder / "runs" / run_id))
            seen.add(run_id)
            run_id = run.previous_id

    def since_latest(self) -> list[StoredRun]:
        """The readable runs that came after the published one, the newest first: held, rolled back or interrupted."""
        latest = self.latest_id() or ""
        newer = list(takewhile(lambda run: run.folder.name > latest, self.runs()))
        if newer or self.rolled_back():  # the ids of a released folder may be out of order
            newer = list(takewhile(lambda run: run.folder.name != latest, self.history()))
        return [run for run in newer if run.is_readable and run.record["status"] != "sweep"]

    def run(self, run_id: str) -> StoredRun:
        known = {run.folder.name: run for run in self.runs()}
        if run_id not in known:
            raise InputError(f'{self.folder} has no run "{run_id}". {suggestion(run_id, known)}')
        return known[run_id]

    def recall(self, name: str) -> Any:
        """What `remember` last stored under this name, or None."""
        file = self.folder / OWN_FOLDER / f"{name}.json"
        try:
            return json.loads(file.read_bytes()) if file.exists() else None
        except ValueError:
            raise InputError(f"{file} is damaged. Restore it, or remove it.") from None

    def remember(self, name: str, content: Any) -> None:
        if content != self.recall(name):
            self.replace_file(f"{OWN_FOLDER}/{name}.json", json.dumps(content, indent=1).encode())

    def was_published(self, run: StoredRun) -> bool:
        """Also true of a held run that was then accepted by a rollback to it."""
        return run.record["status"] == "published" or any(entry["to"] == run.id for entry in self._rollbacks())

    def roll_back_to(self, run: StoredRun) -> None:
        # Logged first: a newer run that is not `latest` and not in the log is one whose publishing was interrupted.
        newer = takewhile(lambda other: other != run, self.history())
        passed = [other.id for other in newer if other.is_readable and self.was_published(other)]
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
        latest, history = self.latest_id() or "", self.history()
        published = (run for run in history if run.is_readable and self.was_published(run))
        spared = {latest, *(run.id for run in islice(published, count))}
        spared |= self.rolled_back() & {run.id for run in self.since_latest()}
        for run in history[count:]:
            if run.folder.name not in spared:
                self._remove(run.folder)

    def _finish_first_publication(self) -> None:
        """Point at a first run that was killed just before `latest` was made, lest it be taken for a lost pointer."""
        for entry in (self.folder / OWN_FOLDER).entries():
            if RUN_ID.fullmatch(run_id := entry.base_name.removeprefix(_FIRST_RUN)) and run_id != entry.base_name:
                if self.latest_id() is None and (self.folder / "runs" / run_id / "run.json").exists():
                    self.point_to(run_id)
                (self.folder / OWN_FOLDER / entry.base_name).delete()

    def _refuse_another_folders_inside(self) -> None:
        """Refuse to write within the part of an output folder that clusterflow keeps, even through a link."""
        resolved = self.folder if self.folder.in_s3 else Location(Path(self.folder.path).resolve().as_posix())
        for folder in {self.folder, resolved}:
            while "/" in folder.path:
                name, folder = folder.name, folder.parent
                if name in ("latest", "runs", OWN_FOLDER) and _run_ids(folder):
                    raise InputError(
                        f"{self.folder} is inside the runs of {folder}, which must not change. "
                        f"Pass --out {folder} to continue them, or another folder."
                    )

    def _rollbacks(self) -> list[dict[str, Any]]:
        return self.recall("rollbacks") or []

    def _run_ids(self) -> list[str]:
        return _run_ids(self.folder)

    def _unfinished(self) -> list[Location]:
        folders = (self.folder / "runs" / run_id for run_id in self._run_ids() if run_id != self.latest_id())
        return [folder for folder in folders if not (folder / "run.json").exists()]

    def _remove(self, folder: Location) -> None:
        """Remove the files that a run wrote, and no others. run.json goes first, so no half run looks whole."""
        ours = re.compile(rf"{re.escape(folder.path)}/({_OUR_FILES}|labels/(.*/)?{folder.name}-[\d_]+\.parquet)")
        for file in sorted(folder.files(), key=lambda file: file.name != "run.json"):
            if ours.fullmatch(file.path):
                file.delete()
        folder.prune()


def _run_ids(folder: Location) -> list[str]:
    return [entry.base_name for entry in (folder / "runs").entries() if RUN_ID.fullmatch(entry.base_name)]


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
