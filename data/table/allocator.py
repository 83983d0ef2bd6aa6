"""Settings for glibc's allocator, which NumPy uses. With another C library these functions do nothing."""

import ctypes
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_REUSED_BYTES = 32 << 20  # as far as glibc raises the threshold by itself


def reuse_freed_arrays() -> None:
    """Otherwise each chunk's temporaries go back to the system, and faulting them in again costs more than the work.

    The settings cannot be read back, so only the command line and Dask's workers call this, never a user's program.
    """
    _call("mallopt", _MMAP_THRESHOLD, _REUSED_BYTES)
    _call("mallopt", _TRIM_THRESHOLD, 2 * _REUSED_BYTES)


def share_with_arrow() -> None:
    """Have Arrow, which is yet to be imported, reuse what NumPy has freed. Its own pool would fault in fresh memory."""
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def trim_as_at_start() -> None:
    """Dask starts its workers with a threshold of its own."""
    if (threshold := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdigit():
        _call("mallopt", _TRIM_THRESHOLD, int(threshold))


def return_freed_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
