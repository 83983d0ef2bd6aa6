"""The output folder in S3, which has no locks or renames: `latest` is an object, replaced only if unchanged."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from ...errors import InputError, TransientError, missing_extra
from ..location import Location
from .store import OWN_FOLDER, RUN_ID, Store
from .stored_run import StoredRun

_ABANDONED_AFTER = timedelta(days=1)  # an unfinished run that is younger may still be writing


class S3Store(Store):
    def __init__(self, folder: Location) -> None:
        super().__init__(folder)
        try:
            import boto3
        except ImportError:
            raise missing_extra("Publishing to S3", "s3") from None
        self._client = boto3.client("s3")
        self._pointer: tuple[str | None, dict[str, str]] | None = None  # its run id, and the condition for moving it
        self._drafts: list[Location] = []
        self._own_scratch: str | None = None
        self._committed: str | None = None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        self._pointer = None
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
            found = self._request("get_object", "latest")
            run_id = found["Body"].read().decode(errors="replace").strip().removeprefix("runs/") if found else None
            if run_id is not None and not RUN_ID.fullmatch(run_id):
                raise InputError(f"{self.folder}/latest was not made by clusterflow. Pass another --out.")
            self._pointer = run_id, {"IfMatch": found["ETag"]} if found else {"IfNoneMatch": "*"}
        return self._pointer[0]

    def point_to(self, run_id: str) -> None:
        self.latest_id()
        assert self._pointer
        written = self._request("put_object", "latest", Body=f"runs/{run_id}\n".encode(), **self._pointer[1])
        self._pointer = None
        # A write that was retried after a lost reply fails its own condition.
        if not written and self.latest_id() != run_id:
            if run_id == self._committed:  # it was never published, so it has no place in the history
                self._remove(self.folder / "runs" / run_id)
            raise TransientError(
                f"Another run published to {self.folder} meanwhile, so this one did not. Run it again."
            )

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
        self._request("put_object", name, Body=content)

    def _request(self, operation: str, name: str, **arguments: Any) -> dict[str, Any] | None:
        """None if the object is absent, or the condition failed."""
        from botocore import exceptions

        bucket, _, key = (self.folder / name).path.partition("/")
        try:
            return getattr(self._client, operation)(Bucket=bucket, Key=key, **arguments)
        except exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("NoSuchKey", "PreconditionFailed", "ConditionalRequestConflict"):
                return None
            passing = error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
            cause: Exception = error
        except exceptions.BotoCoreError as error:
            passing, cause = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError), error
        kind = TransientError if passing else InputError
        raise kind(f"Cannot use {self.folder}: {cause}. Check the bucket and the AWS settings.")
