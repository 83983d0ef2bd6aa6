"""Compiled kernels on disk, one file for each, named by everything that went into it.

Numba's own cache will not do. It misses an edit to a kernel that is called from another file; it cannot read a
read-only install; processes that compile at once can cross its index; and before loading anything it imports the
whole compiler, which takes longer than a small job.
"""

import ast
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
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

_PACKAGE, _PACKAGE_FOLDER = __name__.partition(".")[0], Path(__file__).parents[2]
_DIGEST_LENGTH = 16
_IMPORT = re.compile(rb"\n[ \t]*((?:from [\w.]+ )?import (?:\([^)]*\)|(?:.*\\\n)*.*))")


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.partition('clustering.')[2]}.{function.__name__}"
        self._source = _source_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """From the first file that matches its checksum: damaged machine code would crash the process."""
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._file_name(signature, context.codegen())).read_bytes()
                checksum, content = stored[:_DIGEST_LENGTH], stored[_DIGEST_LENGTH:]
                if checksum == _digest(content).encode():
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Into the first folder that can be written. With none, the next process just compiles again."""
        *code, environments = compiled._reduce()
        # An environment with no constants is never read, and restoring it would import half of Numba's library.
        content = dumps((*code, tuple(each for each in environments if each.consts)))
        name = self._file_name(signature, compiled.codegen)
        for folder in _folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{name}.{os.getpid()}"
                draft.write_bytes(_digest(content).encode() + content)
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
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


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
    """The files of this package that a module's import statements name."""
    modules = []
    for node in _import_statements(path.read_bytes()):
        if isinstance(node, ast.Import):
            modules += [_module_path(alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            name = node.module or ""
            base = path.parents[node.level - 1].joinpath(*name.split(".")) if node.level else _module_path(name)
            modules += [base / a.name if _source_file(base / a.name) else base for a in node.names] if base else []
    return frozenset(filter(None, map(_source_file, filter(None, modules))))


def _import_statements(source: bytes) -> Iterator[ast.stmt]:
    """Found by their text, since parsing whole modules would be a tenth of a small job's time."""
    for text in _IMPORT.findall(b"\n" + source):
        with suppress(SyntaxError):  # a line of prose
            yield from ast.parse(text).body


def _module_path(name: str) -> Path | None:
    package, *below = name.split(".")
    return _PACKAGE_FOLDER.joinpath(*below) if package == _PACKAGE else None


@cache
def _source_file(module: Path) -> Path | None:
    return next((file for file in (module / "__init__.py", module.with_suffix(".py")) if file.is_file()), None)
