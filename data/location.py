"""A path on the local disk or in S3."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

PASSING_S3_FAULT = re.compile(
    "AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT|SLOW_DOWN|SERVICE_UNAVAILABLE|INTERNAL_FAIL)"
)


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
    def filesystem(self) -> fs.FileSystem:
        if not self.in_s3:
            return fs.LocalFileSystem()
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        return _s3(endpoint, region, self.path.partition("/")[0], os.environ.get("AWS_ACCESS_KEY_ID"))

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

    def prune(self) -> None:
        """Remove the empty folders at and below this one. S3 has none."""
        for folder, _, _ in () if self.in_s3 else os.walk(self.path, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()


@cache
def _s3(endpoint: str | None, region: str | None, bucket: str, _identity: str | None) -> fs.FileSystem:
    """One for each setting, since each keeps its own connections."""
    if not endpoint:
        return fs.S3FileSystem(region=region or fs.resolve_s3_region(bucket))
    url = urlsplit(endpoint)
    return fs.S3FileSystem(region=region or "us-east-1", endpoint_override=url.netloc, scheme=url.scheme)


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
