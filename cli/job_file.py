"""Writes a job as TOML, with every other option beside it as a comment."""

import json
from pathlib import Path
from typing import Any

from ..clustering.algorithms import ALGORITHMS
from ..data.model.auto.wording import spelt_codes, spelt_treatment
from ..errors import InputError
from ..job import PARAMETERS, option_details
from ..job.paths import relative_paths
from .init import Draft

_NOT_FOR_A_FILE = ("json", "fresh", "model", "strata", "settings")
_EXAMPLES = {"COL": "column", "N": 10, "X": 0.5, "SHARE": 0.1, "SIZE": "2GB", "P": 3, "M": 2, "N|SHARE": 0.9}
_EXAMPLES |= {"COL=HOW": "category", "COL=VALUE": [-1]}


def write_job_file(path: Path, draft: Draft) -> None:
    job, decided = draft.job, _decisions(draft)
    given = relative_paths(job.anchored().options(), path.absolute().parent)
    lines = [
        f"# Run it with: clusterflow run {path.name}",
        "# Paths are relative to this file. A flag overrides a key.",
    ]
    group = None
    for name, details in option_details().items():
        foreign = details["group"] == PARAMETERS and name not in ALGORITHMS[job.algorithms[0]].parameters
        if name in _NOT_FOR_A_FILE or foreign:
            continue
        if details["group"] != group:
            group = details["group"]
            lines += ["", f"# --- {group} ---"]
        example = draft.numeric_columns[:50] if name == "features" else _example(details)
        setting = f"{name} = {_toml(given[name])}" if name in given else f"# {name} = {_toml(example)}"
        lines += ["", f"# {details['description']}{_choices(details)}", *(decided.get(name) or [setting])]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Pass --file with another name.") from None


def _decisions(draft: Draft) -> dict[str, list[str]]:
    """The lines that say what --scale auto has decided, by option. Running them as they stand changes nothing."""
    if draft.features is None:
        return {"features": [_comment(f"No features could be chosen. {draft.fault}")]} if draft.fault else {}
    features, job = draft.features.selected, draft.job
    listed = [f"    {_toml(feature.name)}," for feature in features]
    listed += [f"    {_comment(f'{_toml(name)},  # {why}')}" for name, why in draft.features.left_out.items()]
    lines = {"scale": ['scale = "auto"'], "features": ["features = [", *listed, "]"]}
    if job.per:  # each of its values takes the other decisions for itself
        return lines
    codes = job.null | {each.name: (*job.null.get(each.name, ()), *spelt_codes(each)) for each in features}
    logged = [feature.name for feature in features if feature.log_knee]
    weighed = (feature for feature in features if feature.weight != 1 or feature.name in job.weight)
    return lines | {
        "treat": [
            "# A column that is named here gets only the logarithm and the codes for missing that are given below.",
            *(f"treat.{_toml(feature.name)} = {_toml(spelt_treatment(feature))}" for feature in features),
        ],
        "null": [f"null.{_toml(name)} = {_toml(list(dict.fromkeys(each)))}" for name, each in codes.items() if each],
        "log": [f"log = {_toml(logged)}"] * bool(logged),
        "weight": [
            f"weight.{_toml(each.name)} = {each.weight!r}  {_comment(each.weight_reason or '')}".rstrip("# ")
            for each in weighed
        ],
    }


def _comment(text: str) -> str:
    """A column's name must not be able to end the comment."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _choices(details: dict[str, Any]) -> str:
    return "" if details["placeholder"] or not details["choices"] else f" One of: {', '.join(details['choices'])}."


def _example(details: dict[str, Any]) -> Any:
    default, placeholder = details["default"], details["placeholder"]
    if isinstance(default, tuple | dict):
        return ["column"] if isinstance(default, tuple) else {"column": _EXAMPLES.get(placeholder, 2)}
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
