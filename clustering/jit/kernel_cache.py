"""Compiled kernels on disk, one file for each, named by everything that went into it.

Numba's own cache will not do. It misses an edit to a kernel that is called from another file; it cannot read a
read-only install; processes that compile at once can cross its index; and before loading anything it imports the
whole compiler, which takes longer than a small job.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (.*)", re.MULTILINE)


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.partition('clustering.')[2]}.{function.__name__}"
        self._source = _source_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in _folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                content = (folder / self._file_name(signature, context.codegen())).read_bytes()
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Into the first folder that can be written. With none, the next process just compiles again."""
        name = self._file_name(signature, compiled.codegen)
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{name}.{os.getpid()}"
                draft.write_bytes(dumps(compiled._reduce()))
                draft.replace(folder / name)
                for file in folder.glob(f"{self._name}-*"):
                    if self._source not in file.name:
                        file.unlink()
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        made_with = (signature, codegen.magic_tuple(), numba.__version__, np.__version__, sys.version_info[:2])
        return f"{self._name}-{self._source}-{_digest(repr(made_with).encode())}.nbc"


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "clusterflow")]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("clusterflow", appauthor=False))]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _source_digest(path: Path) -> str:
    """A hash of a module and of every module of this package that it imports, directly or not."""
    found, waiting = {path}, [path]
    while waiting:
        fresh = _imported_files(waiting.pop()) - found
        found |= fresh
        waiting += fresh
    return _digest(b"".join(file.read_bytes() for file in sorted(found)))


@cache
def _imported_files(path: Path) -> frozenset[Path]:
    candidates = []
    for dots, module, names in _RELATIVE_IMPORT.findall(path.read_text(encoding="utf-8")):
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        candidates += [base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))]
    return frozenset(file for file in candidates if file.is_file())
