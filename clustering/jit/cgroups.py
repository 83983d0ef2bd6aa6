"""The limits that Linux control groups, which is to say containers and systemd units, put on this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")


@cache
def cpu_quota() -> int | None:
    """How many cores' worth of time the process may use, rounded up, or None if there is no quota."""
    quotas = []
    for folder in _groups("cpu"):
        allowed = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if len(allowed) == 2:
            quotas.append(math.ceil(allowed[0] / allowed[1]))
    return min(quotas, default=None)


def memory_quota() -> int | None:
    """How many bytes the process may use, or None if there is no quota."""
    files = [folder / name for folder in _groups("memory") for name in ("memory.max", "memory.limit_in_bytes")]
    return min(_numbers(*files), default=None)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of all above it, since the limits of each apply. Versions 1 and 2."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = ROOT / "sys/fs/cgroup" / (controllers and controller), PurePosixPath(path.lstrip("/"))
            yield from (mount / level for level in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The whole numbers in `files`. Where there is no limit, a file has "max" or -1 instead."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
