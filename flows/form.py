"""A flow's parameters, as Prefect's form shows them: the common options, the others in groups, then the stored job.

Prefect merges one run's parameters with its deployment's by name. So every option outside `job` is an override, and
one that is left empty changes nothing.
"""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import WithJsonSchema

from ..job import PARAMETERS, Job, option_details, overridden

_COMMON = ("source", "table", "key", "out", "algorithm", "k", "fresh", "refit")
_GROUPS = {
    "Source": "source_options",
    "Features": "feature_options",
    "Algorithm": "algorithm_options",
    PARAMETERS: "algorithm_options",
    "Folds": "fold_options",
    "Output": "output_options",
    "Gates": "gate_options",
    "Execution": "execution_options",
}


def signature() -> Signature:
    """Keyword parameters whose annotations carry the JSON schemas of the job's options."""
    fields, details = Job.model_json_schema()["properties"], option_details()
    schemas = {name: _override(fields[name]) for name in _COMMON if name in fields}
    for position, name in enumerate(details):
        if name not in _COMMON:
            group = schemas.setdefault(
                _GROUPS.get(details[name]["group"], "output_options"), {"type": "object", "properties": {}}
            )
            group["properties"][name] = _override(fields[name]) | {"position": position}
    schemas["job"] = {"type": "object", "description": "The job, with a job file's keys. The fields above override it."}
    annotated = {name: Annotated[Any, WithJsonSchema(schema)] for name, schema in schemas.items()}
    return Signature(
        [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotated[name]) for name in schemas]
    )


def job_of(parameters: Mapping[str, Any]) -> Job:
    """The job that a flow run's parameters describe."""
    job = parameters.get("job") or {}
    overrides = {name: parameters.get(name) for name in _COMMON}
    for group in dict.fromkeys(_GROUPS.values()):
        overrides |= parameters.get(group) or {}
    overrides = {name: value for name, value in overrides.items() if value not in (None, [], {})}
    if isinstance(job, Job):
        return Job(**overridden(job.options(), overrides)) if overrides else job
    return Job(**overridden(job, overrides))


def _override(field: Mapping[str, Any]) -> dict[str, Any]:
    """An option's schema with no default, which the form would send as if somebody had typed it."""
    texts = {name: field[name] for name in ("title", "description")}
    own = {name: value for name, value in field.items() if name not in (*texts, "default", "group", "placeholder")}
    kinds = [kind for kind in own.get("anyOf", [own]) if kind != {"type": "null"}]
    # One column may be named without a list.
    kinds += [kind["items"] for kind in kinds if kind.get("items") == {"type": "string"}]
    return texts | {"anyOf": [*kinds, {"type": "null"}]}
