"""How much memory a run may use, and the sizes that follow."""

import psutil

from ...clustering.jit.cgroups import memory_quota
from ..location import Location
from .scratch import Scratch

_DEFAULT_SHARE = 0.6
_COPIES_OF_A_HELD_TABLE = 6  # itself, its sorted copy, its packed features at up to twice the size, and headroom
_COPIES_OF_A_PART = 8
_LEAST_PARTS_AT_ONCE = 2
_LARGEST_PART = 128 << 20  # larger parts are no quicker


def default_memory_limit() -> int:
    """A share of what the machine, or its container, allows."""
    installed = psutil.virtual_memory().total
    return int(_DEFAULT_SHARE * min(installed, memory_quota() or installed))


def scratch_within(limit: int, folder: Location, shared: bool) -> Scratch:
    """Scratch space for a memory limit. With `shared`, other processes do the work, so this one holds no rows."""
    room = limit // _COPIES_OF_A_PART
    part_bytes = max(1, min(room // _LEAST_PARTS_AT_ONCE, _LARGEST_PART))
    return Scratch(folder, 0 if shared else limit // _COPIES_OF_A_HELD_TABLE, part_bytes, limit, room // part_bytes)
