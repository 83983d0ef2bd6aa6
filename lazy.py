"""Public names that load on first use, so that each import costs only what it needs."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_names(package: str, file: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`.

    The names are those that `file` imports as `from .module import name as name`. It does so under TYPE_CHECKING, which
    is where editors look.
    """
    imports = (node for node in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(node, ast.ImportFrom))
    modules = {each.name: "." * node.level + str(node.module) for node in imports for each in node.names if each.asname}

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name], package), name)

    return sorted(modules), find, lambda: sorted(modules)
