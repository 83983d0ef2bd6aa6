"""The output folder on a local disk: a lock, a rename and a symbolic link."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import InputError, TransientError
from ..location import Location, sync
from .store import OWN_FOLDER, RUN_ID, Store
from .stored_run import StoredRun

_QUIET_WAIT_SECONDS = 5
_LOCK_WAIT_SECONDS = 600


class LocalStore(Store):
    def __init__(self, folder: Location) -> None:
        super().__init__(folder)
        self._root = Path(folder.path)
        self._work = self._root / OWN_FOLDER  # on the same disk, so that a rename is atomic

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        self._refuse_another_folders_inside()
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            lock = self._take_lock()
        except Timeout:
            raise TransientError(f"Another run is still writing to {self.folder}. Try again when it ends.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. Pass another --out.") from None
        with lock:
            self._clear_leftovers()
            self._finish_first_publication()
            try:
                yield
            finally:
                self._clear_drafts()

    def latest_id(self) -> str | None:
        pointer = self._root / "latest"
        if not os.path.lexists(pointer):
            return None
        if pointer.is_symlink():
            target = pointer.readlink().as_posix()
        elif (pointer / "run.json").is_file():  # copying the folder has turned the link into a copy of its run
            target = StoredRun(self.folder / "latest").id
        else:
            target = pointer.read_text(errors="replace").strip() if pointer.is_file() else ""
        if not RUN_ID.fullmatch(run_id := target.removeprefix("runs/")):
            raise InputError(f"{pointer} was not made by clusterflow. Move it away, or pass another --out.")
        return run_id

    def point_to(self, run_id: str) -> None:
        if (pointer := self._root / "latest").is_dir() and not pointer.is_symlink():
            pointer.rename(self._work / f"copy-of-{self.latest_id()}")
        if sys.platform == "win32" or not self._link(pointer, run_id):
            self.replace_file("latest", f"runs/{run_id}\n".encode())

    def draft_folder(self, run_id: str) -> Location:
        return Location(self._work.as_posix()) / run_id

    def scratch_folder(self, run_id: str) -> Location:
        return self.draft_folder(f"{run_id}.scratch")

    def commit(self, run_id: str) -> StoredRun:
        draft, runs = self._work / run_id, self._root / "runs"
        # The label files were synced as they were written.
        for path in (*draft.glob("*"), *draft.glob("ledger/**/*"), draft):
            sync(path)
        runs.mkdir(exist_ok=True)
        draft.rename(runs / run_id)
        sync(runs)
        return StoredRun(self.folder / "runs" / run_id)

    def replace_file(self, name: str, content: bytes) -> None:
        draft = self._work / "draft"
        draft.write_bytes(content)
        sync(draft)
        target = self._root / name
        try:
            draft.replace(target)
        except PermissionError:
            if not target.is_symlink():
                raise
            target.unlink()  # Windows removes a link to a folder, but renames nothing onto one
            draft.replace(target)
        sync(target.parent)

    def _link(self, pointer: Path, run_id: str) -> bool:
        """Make `pointer` a link to the run. False on a file system that cannot make one, or cannot replace one."""
        link = self._work / f"{run_id}.link"
        link.unlink(missing_ok=True)
        try:
            link.symlink_to(f"runs/{run_id}", target_is_directory=True)
            link.replace(pointer)
        except OSError:
            return False
        sync(self._root)
        return True

    def _take_lock(self) -> AbstractContextManager[object]:
        lock = FileLock(self._work / "lock", thread_local=False)
        try:
            return lock.acquire(_QUIET_WAIT_SECONDS)
        except Timeout:
            logging.getLogger("clusterflow").warning("Waiting for another run to finish with %s.", self.folder)
            return lock.acquire(_LOCK_WAIT_SECONDS)

    def _clear_leftovers(self) -> None:
        self._clear_drafts()
        for folder in self._unfinished():
            self._remove(folder)

    def _clear_drafts(self) -> None:
        for path in self._work.iterdir():
            if RUN_ID.match(path.name):
                path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
