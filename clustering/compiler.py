"""The one way that a function becomes a compiled kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (.*)", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache the machine code on disk."""
    dispatcher = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    # Numba stamps a cache with its own file's time alone, which misses an edit to a kernel called from another file.
    dispatcher._cache._cache_file._source_stamp = _source_digest(Path(function.__code__.co_filename))
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. LLVM inlines it, so it may take and return vectors.

    It counts no references, which would be atomic operations in hot loops, and so it may not allocate arrays.
    """
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, **unwrapped)(function)


@cache
def _source_digest(path: Path) -> str:
    """A hash of a module and of every module of this package that it imports, directly or not."""
    found, waiting = {path}, [path]
    while waiting:
        fresh = _imported_files(waiting.pop()) - found
        found |= fresh
        waiting += fresh
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(found))).hexdigest()


@cache
def _imported_files(path: Path) -> frozenset[Path]:
    candidates = []
    for dots, module, names in _RELATIVE_IMPORT.findall(path.read_text(encoding="utf-8")):
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        candidates += [base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))]
    return frozenset(file for file in candidates if file.is_file())
