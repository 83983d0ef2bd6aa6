"""The options that are paths, which a job file gives relative to itself."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..credentials import has_password

_PATHS = ("source", "out", "model", "write_to")
_NOT_A_PATH = re.compile(r"[\w+]{2,}://|(env|secret|sample):")


def is_job_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".toml")


def relative_paths(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`options`, with the absolute paths that lie within `folder` made relative to it."""
    inside = {name: path for name, path in local_paths(options).items() if path.is_relative_to(folder)}
    return {**options, **{name: path.relative_to(folder).as_posix() for name, path in inside.items()}}


def absolute_paths(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`options`, with relative paths taken from `folder`."""
    return {**options, **{name: str(folder / path) for name, path in local_paths(options).items()}}


def local_paths(options: Mapping[str, Any]) -> dict[str, Path]:
    """Those of `options` that are paths on this machine."""
    given = {name: value for name in _PATHS if isinstance(value := options.get(name), str) and value}
    local = {name: value for name, value in given.items() if not _NOT_A_PATH.match(value) and not has_password(value)}
    return {name: Path(os.path.expanduser(value)) for name, value in local.items()}
