"""The output folder in S3, which has no locks or renames: `latest` is an object, replaced only if unchanged."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from ...errors import InputError, TransientError
from ..location import Location
from .store import OWN_FOLDER, RUN_ID, Store
from .stored_run import StoredRun

_ABANDONED_AFTER = timedelta(days=1)  # an unfinished run that is younger may still be writing
_PAUSES = (0, 0.1, 0.4, 1.6)  # seconds before each try at moving the pointer


class S3Store(Store):
    def __init__(self, folder: Location) -> None:
        super().__init__(folder)
        self._pointer: tuple[str | None, dict[str, str]] | None = None  # its run id, and the condition for moving it
        self._drafts: list[Location] = []
        self._own_scratch: str | None = None
        self._committed: str | None = None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        self._pointer = None
        self._refuse_another_folders_inside()
        self._finish_first_publication()
        self.latest_id()
        oldest_live = f"{datetime.now(UTC) - _ABANDONED_AFTER:%Y%m%dT%H%M%S}"
        for folder in self._unfinished():
            if folder.name < oldest_live:
                self._remove(folder)
        try:
            yield
        finally:
            while self._drafts:
                self._remove(self._drafts.pop())
            for entry in (self.folder / OWN_FOLDER).entries():
                name = entry.base_name
                if name == self._own_scratch or (RUN_ID.fullmatch(name) and name < oldest_live):
                    self.folder.filesystem.delete_dir(entry.path)

    def latest_id(self) -> str | None:
        if self._pointer is None:
            found = (self.folder / "latest").request("get_object")
            run_id = found["Body"].decode(errors="replace").strip().removeprefix("runs/") if found else None
            if run_id is not None and not RUN_ID.fullmatch(run_id):
                raise InputError(f"{self.folder}/latest was not made by clusterflow. Pass another --out.")
            self._pointer = run_id, {"IfMatch": found["ETag"]} if found else {"IfNoneMatch": "*"}
        return self._pointer[0]

    def point_to(self, run_id: str) -> None:
        expected = self.latest_id()
        for pause in _PAUSES:
            time.sleep(pause)
            if self._replace_pointer(run_id):
                return None
            # A write whose reply was lost may have landed, and then its retry fails its own condition.
            if (found := self.latest_id()) == run_id:
                return None
            if found != expected:
                return self._yield_to_a_rival(run_id)
        raise TransientError(f"S3 did not accept the write of {self.folder}/latest. Run the job again to finish it.")

    def draft_folder(self, run_id: str) -> Location:
        if (folder := self.folder / "runs" / run_id) not in self._drafts:
            self._drafts.append(folder)
        return folder

    def scratch_folder(self, run_id: str) -> Location:
        self._own_scratch = run_id
        return self.folder / OWN_FOLDER / run_id

    def commit(self, run_id: str) -> StoredRun:
        self._drafts.remove(folder := self.folder / "runs" / run_id)
        self._committed = run_id
        return StoredRun(folder)

    def replace_file(self, name: str, content: bytes) -> None:
        (self.folder / name).request("put_object", Body=content)

    def _replace_pointer(self, run_id: str) -> bool:
        """Whether S3 confirmed the conditional write. Either way, the pointer is to be read again."""
        assert self._pointer
        condition, self._pointer = self._pointer[1], None
        with suppress(TransientError):
            return bool((self.folder / "latest").request("put_object", Body=f"runs/{run_id}\n".encode(), **condition))
        return False

    def _yield_to_a_rival(self, run_id: str) -> None:
        """Stop, now that the pointer names a third run, unless that run shows that ours was published before it."""
        if run_id == self._committed:
            if run_id in {run.folder.name for run in self.ancestry()} | self.rolled_back():
                return
            self._remove(self.folder / "runs" / run_id)
        raise TransientError(f"Another run published to {self.folder} meanwhile, so this one did not. Run it again.")
