"""A path on the local disk or in S3."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from ..errors import ClusterflowError, InputError, TransientError
from .aws import PASSING_S3_FAULT, aws_settings

_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict")


@dataclass(frozen=True)
class Location:
    """Picklable, so that a Dask worker can open it. It holds no credentials: S3's come from the AWS environment."""

    path: str  # absolute, or bucket/key
    in_s3: bool = False

    @classmethod
    def parse(cls, address: str) -> "Location":
        if address.startswith("s3://"):
            return cls(address.removeprefix("s3://").rstrip("/"), in_s3=True)
        return cls(Path(os.path.expanduser(address)).absolute().as_posix())

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.path}/{name}", self.in_s3)

    def __str__(self) -> str:
        return f"s3://{self.path}" if self.in_s3 else self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.path.rpartition("/")[0], self.in_s3)

    @property
    def bucket(self) -> str:
        return self.path.partition("/")[0]

    @property
    def filesystem(self) -> fs.FileSystem:
        return aws_settings().filesystem(self.bucket) if self.in_s3 else fs.LocalFileSystem()

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def create(self) -> pa.NativeFile:
        """Open for writing, making any folders on the way."""
        if not self.in_s3:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        return self.filesystem.open_output_stream(self.path, compression=None)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write_bytes(self, content: bytes) -> None:
        with self.create() as file:
            file.write(content)

    def exists(self) -> bool:
        return self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """What this folder holds, sorted by path; nothing if it does not exist."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda entry: entry.path)

    def files(self) -> list["Location"]:
        """Every file below this folder."""
        return [Location(entry.path, self.in_s3) for entry in self.entries(recursive=True) if entry.is_file]

    def delete(self) -> None:
        """Remove this file, if it exists. PyArrow would leave an object in S3 to mark its folder."""
        self.request("delete_object") if self.in_s3 else Path(self.path).unlink(missing_ok=True)

    def prune(self) -> None:
        """Remove the empty folders at and below this one. In S3, those are objects whose names end in a slash."""
        if self.in_s3:
            for folder in [*(entry.path for entry in self.entries(recursive=True) if not entry.is_file), self.path]:
                Location(f"{folder}/", in_s3=True).delete()
        for folder, _, _ in () if self.in_s3 else os.walk(self.path, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()

    def request(self, operation: str, **arguments: Any) -> dict[str, Any] | None:
        """boto3's reply about this object, with any body read. None if it is absent, or a condition failed."""
        client = aws_settings().client
        from botocore import exceptions

        try:
            reply = getattr(client, operation)(Bucket=self.bucket, Key=self.path.partition("/")[2], **arguments)
            return reply | {"Body": reply["Body"].read()} if "Body" in reply else reply
        except exceptions.ClientError as error:
            if error.response["Error"].get("Code") in ("NoSuchKey", *_CONDITION_FAILED):
                return None
            cause = f"{error} (HTTP status {error.response['ResponseMetadata']['HTTPStatusCode']})"
            passing = bool(PASSING_S3_FAULT.search(cause))
        except exceptions.BotoCoreError as error:
            lost = exceptions.ConnectionError | exceptions.HTTPClientError | exceptions.IncompleteReadError
            cause, passing = str(error), isinstance(error, lost) and not isinstance(error, exceptions.SSLError)
        if passing:
            raise TransientError(f"Cannot reach {self}: {cause}. Check the connection, then run again.")
        raise InputError(f"Cannot use {self}: {cause}. Check the bucket and the AWS settings.")


@contextmanager
def explaining_storage_faults() -> Iterator[None]:
    """Turn a fault of the disk or of S3 into one message, which says whether another try may work."""
    try:
        yield
    except OSError as error:
        passing = PASSING_S3_FAULT.search(str(error))
        remedy = "the connection" if passing else "free space and permissions"
        raise (TransientError if passing else ClusterflowError)(
            f"Reading or writing failed: {error}. No published run is harmed. Check {remedy}, then run again."
        ) from error


def sync(path: Path, uncache: bool = False) -> None:
    """Wait until a local file, or a folder's list of entries, is on the disk. `uncache` then frees its cached pages."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
            if uncache and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)
