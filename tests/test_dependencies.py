import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
CALLS_US_FIRST = {"sklearn"}  # imported only in methods that it calls


def test_every_library_that_is_imported_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [
        *project["dependencies"],
        *(line for extra in project["optional-dependencies"].values() for line in extra),
    ]
    declared = {re.split("[>[]", line)[0] for line in requirements if ">=" in line}
    files = [
        *ROOT.glob("*.py"),
        *(
            file
            for folder in ("cli", "clustering", "data", "flows", "job", "sql", "tasks")
            for file in (ROOT / folder).rglob("*.py")
        ),
    ]
    imported = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    libraries = imported - sys.stdlib_module_names - CALLS_US_FIRST
    assert {
        name for name in libraries if not declared & {each.lower().replace("_", "-") for each in providers[name]}
    } == set()
