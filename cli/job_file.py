"""Writes a job as TOML, with every other option beside it as a comment."""

import json
from pathlib import Path
from typing import Any

from ..clustering.algorithms import ALGORITHMS
from ..errors import InputError
from ..job import PARAMETERS, Job, option_details, relative_paths

_NOT_FOR_A_FILE = ("json", "fresh", "model", "strata")
_EXAMPLES = {"COL": "column", "N": 10, "X": 0.5, "SHARE": 0.1, "SIZE": "2GB", "P": 3, "M": 2, "N|SHARE": 0.9}


def write_job_file(path: Path, job: Job, numeric_columns: list[str]) -> None:
    given = relative_paths(job.anchored().options(), path.absolute().parent)
    lines = [
        f"# Run it with: clusterflow run {path.name}",
        "# Paths are relative to this file. A flag overrides a key.",
    ]
    group = None
    for name, details in option_details().items():
        foreign = details["group"] == PARAMETERS and name not in ALGORITHMS[job.algorithm].parameters
        if name in _NOT_FOR_A_FILE or foreign:
            continue
        if details["group"] != group:
            group = details["group"]
            lines += ["", f"# --- {group} ---"]
        example = numeric_columns[:50] if name == "features" else _example(details)
        setting = f"{name} = {_toml(given[name])}" if name in given else f"# {name} = {_toml(example)}"
        lines += ["", f"# {details['description']}{_choices(details)}", setting]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Pass --file with another name.") from None


def _choices(details: dict[str, Any]) -> str:
    return "" if details["placeholder"] or not details["choices"] else f" One of: {', '.join(details['choices'])}."


def _example(details: dict[str, Any]) -> Any:
    default, placeholder = details["default"], details["placeholder"]
    if isinstance(default, tuple | dict):
        return ["column"] if isinstance(default, tuple) else {"column": 2}
    if default is not None:
        return default
    if details["choices"]:
        return details["choices"][0]
    return (
        "auto"
        if placeholder in ("RULE", "MODEL")
        else _EXAMPLES.get(placeholder, placeholder.rpartition("|")[2].lower())
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(name)} = {_toml(entry)}' for name, entry in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)
