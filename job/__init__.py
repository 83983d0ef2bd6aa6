"""The Job: the one definition of the flags, TOML keys, Python keywords and Prefect's parameter form."""

import os
import re
import reprlib
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from ..clustering.algorithms import ALGORITHMS, contenders
from ..credentials import redact
from ..errors import InputError, suggestion
from .conflicts import conflicts
from .paths import absolute_paths
from .values import (
    PAIRS,
    Address,
    Auto,
    Codes,
    Columns,
    Count,
    Linkage,
    Positive,
    Share,
    Start,
    Treatment,
    as_names,
    as_settings,
    centres_as_lists,
    from_pairs,
    gap_as_number_or_span,
    names_by_id,
    one_is_not_a_share,
)

PARAMETERS = "Algorithm parameters"
_GROUPS = ("Source", "Features", "Algorithm", PARAMETERS, "Compare", "Folds", "Output", "Gates", "Execution")
_RIVALS = {"table": "query", "query": "table", "k": "height", "height": "k", "model": "strata", "strata": "model"}
_UNSCALED_METRICS = ("cosine", "haversine", "precomputed")
_ROLES = ("exclude", "key", "group", "target", "time", "per", "row_weight")


def _option(group: str, default: Any, text: str, placeholder: str = "", **limits: Any) -> Any:
    return Field(default, description=text, json_schema_extra={"group": group, "placeholder": placeholder}, **limits)


if TYPE_CHECKING:
    _OwnParameters = BaseModel
else:
    _OwnParameters = create_model(
        "_OwnParameters",
        __config__=ConfigDict(defer_build=True),
        **{
            name: (kind | None, _option(PARAMETERS, None, description, "N" if kind is int else "X", gt=0))
            for algorithm in ALGORITHMS.values()
            for name, kind, description in algorithm.own
        },
    )


class Job(_OwnParameters):
    """What to cluster, how, and where to publish it. An algorithm parameter left as None takes its default.

    Each field has its description in `Job.model_fields`, and docs/options.md lists them all.
    """

    model_config = ConfigDict(
        defer_build=False, frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )

    source: Address | None = _option("Source", None, "A file, folder, glob, database or URL to read.")
    table: str | None = _option("Source", None, "The table to read from a database.", "NAME")
    query: str | None = _option("Source", None, "A SELECT to read from a database.", "SQL")
    sheet: str | None = _option("Source", None, "The worksheet to read from a workbook.", "NAME")
    decimal: Literal[".", ","] | None = _option("Source", None, "The decimal mark, where a text file leaves it open.")
    date_order: Literal["dmy", "mdy"] | None = _option("Source", None, "How to read dates such as 03/04/2024.")
    key: Columns = _option("Source", (), "A column that identifies a row.", "COL")
    features: Columns = _option("Source", (), "A column to cluster on. Default: all that describe a row.", "COL")
    exclude: Columns = _option("Source", (), "A column that is not a feature.", "COL")

    scale: Literal["auto", "zscore", "range", "robust", "none"] | None = _option(
        "Features",
        None,
        "auto (default) chooses, repairs, transforms and weighs the columns; the others only scale the numbers.",
    )
    treat: dict[str, Treatment] = _option(
        "Features",
        {},
        "Tell --scale auto what a column is: number, raw, flag, category, time, latitude, longitude or block[:NAME].",
        "COL=HOW",
    )
    null: dict[str, Codes] = _option("Features", {}, "A value that means missing.", "COL=VALUE")
    row_weight: str | None = _option("Features", None, "How many rows each row stands for.", "COL")
    missing: Literal["impute", "skip", "fail"] = _option("Features", "impute", "What to do with a row that has nulls.")
    log: Columns = _option("Features", (), "A feature to log-transform. Zeros and negatives are fine.", "COL")
    weight: dict[str, Positive] = _option(
        "Features", {}, "Multiply a scaled feature by W, not by the weight that auto would give it.", "COL=W"
    )
    pca: Count | Annotated[float, Field(gt=0, lt=1)] | None = _option(
        "Features", None, "Keep N principal components, or enough for a share of the variance, such as 0.9.", "N|SHARE"
    )

    algorithm: Literal[("auto", *ALGORITHMS)] = _option(  # type: ignore[valid-type]
        "Algorithm", "auto", "The method. auto tries several on a first run, and keeps its choice."
    )
    metric: Literal["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine", "precomputed"] = _option(
        "Algorithm", "euclidean", "The distance between rows."
    )
    p: Annotated[float, Field(ge=1)] | None = _option("Algorithm", None, "The power of the Minkowski metric.", "P")
    seed: int = _option("Algorithm", 0, "Seeds starts, samples and folds.", "N", ge=0, lt=2**63)
    sample: Count | None = _option("Algorithm", None, "Fit on N rows, then assign every row.", "N")
    per: str | None = _option("Algorithm", None, "Fit one model for each value of this column.", "COL")

    k: Count | Auto | None = _option(PARAMETERS, None, "The number of clusters. Default: auto.", "N|auto")
    k_min: Count | None = _option(PARAMETERS, None, "The smallest K to try.", "N")
    k_max: Count | None = _option(PARAMETERS, None, "The largest K to try. Default: as far as the data points.", "N")
    choose: str | None = _option(
        PARAMETERS,
        None,
        "auto (default); for K, elbow, silhouette, calinski-harabasz, davies-bouldin, gap or bic; "
        "for eps, knee, stability or validity.",
        "RULE",
    )
    init: Start | tuple[tuple[float, ...], ...] | None = _option(
        PARAMETERS,
        None,
        "k-means++ (default), forgy, random-points, random-partition, or centres in original units: [[1,2],[3,4]].",
        "START",
    )
    n_init: Count | None = _option(PARAMETERS, None, "How many starts to try.", "N")
    max_iter: Count | None = _option(PARAMETERS, None, "The most iterations from one start.", "N")
    tol: Annotated[float, Field(ge=0)] | None = _option(PARAMETERS, None, "The change that counts as converged.", "X")
    stiffness: Positive | None = _option(PARAMETERS, None, "How sharp memberships are. Default: from the data.", "X")
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = _option(
        PARAMETERS, None, "How far rows pull a centre.", "X"
    )
    update: Literal["batch", "online"] | None = _option(PARAMETERS, None, "Move centres per pass or per row.")
    distance: Literal["squared", "plain"] | None = _option(PARAMETERS, None, "What memberships fall with.")
    fuzziness: Annotated[float, Field(gt=1)] | None = _option(
        PARAMETERS, None, "The exponent m. Default: 2, or lower if centres would merge.", "M"
    )
    covariance: str | None = _option(
        PARAMETERS, None, "auto (default), full, tied, diag, spherical, or an mclust model from EII to VVV.", "MODEL"
    )
    eps: Positive | Auto | None = _option(PARAMETERS, None, "The radius, in scaled units. Default: auto.", "X|auto")
    min_samples: Count | None = _option(PARAMETERS, None, "Rows around a core row, itself included.", "N")
    threshold: Positive | Auto | None = _option(
        PARAMETERS, None, "A cluster's largest radius or diameter, in scaled units. Default: auto.", "X|auto"
    )
    min_size: Count | None = _option(PARAMETERS, None, "The fewest rows in a cluster.", "N")
    variant: Literal["radius", "diameter"] | None = _option(PARAMETERS, None, "What the threshold bounds.")
    leftovers: Literal["noise", "singletons"] | None = _option(PARAMETERS, None, "What becomes of unclustered rows.")
    linkage: Linkage | None = _option(PARAMETERS, None, "The distance between clusters.")
    height: Annotated[float, Field(ge=0)] | None = _option(PARAMETERS, None, "Cut the tree here, in scaled units.", "X")
    splitter: Literal["diana", "bisecting"] | None = _option(PARAMETERS, None, "How to split. Default: by table size.")

    settings: Annotated[tuple[dict[str, Any], ...], BeforeValidator(as_settings)] = _option(
        "Compare",
        (),
        'For `compare`: options to try, such as "algorithm=gmm k=4". Default: what auto tries.',
        "OPTIONS",
    )

    folds: int = _option("Folds", 5, "How many cross-validation folds; 0 for none.", "N", ge=0)
    group: Columns = _option("Folds", (), "Rows that share this column's value share a fold.", "COL")
    target: Columns = _option("Folds", (), "Also balance this column's classes, quantiles or lists of labels.", "COL")
    repeats: Count = _option("Folds", 1, "How many independent sets of folds.", "N")
    fold_scheme: Literal["stratified", "leave-cluster-out", "time"] = _option(
        "Folds", "stratified", "Spread each cluster over the folds, keep it in one, or train on the past alone."
    )
    time: str | None = _option("Folds", None, "The column of dates or numbers that the time scheme goes by.", "COL")
    gap: Annotated[float, Field(ge=0)] | str | None = _option(
        "Folds", None, "The time to leave between training and test: a number, or such as 12h, 7d or 2w.", "SPAN"
    )
    near: Annotated[float, Field(ge=0)] | Auto | None = _option(
        "Folds", None, "Rows this near share a fold: in scaled units, or in metres for coordinates.", "X|auto"
    )
    buffer: Positive | None = _option(
        "Folds", None, "Rows this near a test fold do not train for it: in metres if there are coordinates.", "X"
    )
    test_share: float = _option("Folds", 0.0, "The share of rows to hold out of every fold.", "SHARE", ge=0, lt=1)
    strata: Columns = _option("Folds", (), "For `folds`: stratify by this column, with no model.", "COL")
    model: Address | None = _option("Folds", None, "For `predict` and `folds`: the folder of a published run.", "DIR")

    out: Address | None = _option("Output", None, "The folder or s3:// prefix to publish to.", "DIR")
    keep: Literal["all", "keys"] = _option("Output", "all", "Which source columns to publish beside the labels.")
    partition_by: Columns = _option("Output", (), "Partition by this column instead of by cluster.", "COL")
    label_name: str = _option("Output", "cluster", "The label column, and its companions' prefix.", "NAME")
    name: dict[str, str] = _option(
        "Output", {}, "Call a cluster this from now on; with no text, by a generated name again.", "ID=TEXT"
    )
    describe: Columns = _option("Output", (), "Profile the clusters by this column too; for text, by terms.", "COL")
    write_to: Address | None = _option("Output", None, "A DuckDB file or PostgreSQL URL to enrich.", "DATABASE")
    write_table: str | None = _option("Output", None, "The table to write the labels to.", "NAME")
    overwrite_table: bool = _option("Output", False, "Replace that table even if something else wrote it.")
    history: bool = _option("Output", False, "Also keep TABLE_history: each key's cluster over time.")
    refit: bool = _option("Output", False, "Adopt the best fit now, however many rows it moves. Ids are matched.")
    fresh: bool = _option("Output", False, "Start afresh instead of continuing the published run.")
    keep_runs: Count | None = _option("Output", None, "Remove all but the newest N runs. Default: keep all.", "N")
    json_output: bool = _option("Output", False, "Print run.json alone on standard output.", alias="json")

    max_churn: Share | None = _option(
        "Gates", None, "The largest share of rows that may change cluster. Default: hold scrambled rows only.", "SHARE"
    )
    max_row_loss: Share | None = _option(
        "Gates", None, "Hold a run that has lost this share of the rows. Default: 0.4, then what is usual.", "SHARE"
    )
    allow_drift: Columns = _option("Gates", (), "A feature whose values may change freely between runs.", "COL")
    min_cluster_share: Share | None = _option("Gates", None, "The smallest share of rows in a cluster.", "SHARE")
    max_noise: Share | None = _option("Gates", None, "The largest share of noise.", "SHARE")
    max_drift: Positive | None = _option(
        "Gates", None, "How far a feature's mean may move, in the previous run's standard deviations.", "X"
    )

    prefect: bool = _option("Execution", False, "Track the run, on an embedded server if none is configured.")
    threads: Count | None = _option("Execution", None, "How many threads. Default: every core.", "N")
    memory_limit: Annotated[ByteSize, Field(ge=2**20)] | None = _option(
        "Execution", None, "Stream a table that does not fit in this, such as 2GB. Default: 60 % of memory.", "SIZE"
    )
    retries: Annotated[int, Field(ge=0, le=8)] | None = _option(
        "Execution", None, "Further tries after a passing fault, such as a lock. Default: 2 when deployed, else 0.", "N"
    )
    dask: Address | None = _option("Execution", None, "A Dask scheduler's address, or local.", "ADDRESS|local")

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **overrides: Any) -> Self:
        """The job in a TOML file, whose paths are relative to that file. `overrides` take precedence."""
        file = Path(path)
        try:
            options = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the job file {file}: {error.strerror}. Check its path.") from None
        except ValueError as error:
            raise InputError(f"{file} is not valid UTF-8 TOML: {error}. Fix it there.") from None
        try:
            return cls(**overridden(absolute_paths(options, file.absolute().parent), overrides))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    _pairs = field_validator(*PAIRS, mode="before")(from_pairs)
    _names = field_validator("name", mode="before")(names_by_id)
    _gap = field_validator("gap", mode="before")(gap_as_number_or_span)
    _pca = field_validator("pca", mode="before")(one_is_not_a_share)
    _init = field_validator("init", mode="before")(centres_as_lists)

    @model_validator(mode="before")
    @classmethod
    def _time_implies_its_scheme(cls, options: Any) -> Any:
        return {"fold_scheme": "time", **options} if isinstance(options, dict) and options.get("time") else options

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        entry = ALGORITHMS[self.algorithms[0]]
        for name in option_names(PARAMETERS):
            if getattr(self, name) is not None and name not in entry.parameters:
                takers = ", ".join(other for other in ALGORITHMS if name in ALGORITHMS[other].parameters)
                raise ValueError(f"{flag(name)} is not a parameter of {self.algorithms[0]}. Drop it, or use: {takers}.")
        if self.choose is not None and self.choose not in entry.criteria:
            raise ValueError(f'--choose cannot be "{self.choose}". {suggestion(self.choose, entry.criteria)}')
        if self.metric not in entry.metrics:
            raise ValueError(
                f"{self.algorithm} cannot honour the {self.metric} metric. "
                f"Use another algorithm, or one of: {', '.join(entry.metrics)}."
            )
        for broken, message in conflicts(self):
            if broken:
                raise ValueError(message)
        return self

    @property
    def scaling(self) -> str:
        """`scale`, with its default resolved. Distances and centres that the user gives go with `plain_scaling`."""
        is_placed = any(
            isinstance(given, int | float | tuple) for given in (self.eps, self.threshold, self.height, self.init)
        )
        is_plain = self.scale or self.metric in _UNSCALED_METRICS or (is_placed and not self.treat)
        return self.plain_scaling if is_plain else "auto"

    @property
    def plain_scaling(self) -> str:
        """`scale`, or else the scaling that takes no decisions."""
        return self.scale or ("none" if self.metric in _UNSCALED_METRICS else "zscore")

    @property
    def fold_columns(self) -> tuple[str, ...]:
        """The groups, the targets and the time, which are no features unless `features` names them."""
        return (*self.group, *self.target, *filter(None, [self.time]))

    @property
    def measures_distances(self) -> bool:
        """Whether the folds depend on how far apart rows are."""
        return self.near is not None or self.buffer is not None

    @property
    def has_buffers(self) -> bool:
        """Whether the output says which rows may not train for which folds."""
        return bool(self.time or self.buffer)

    @property
    def algorithms(self) -> tuple[str, ...]:
        """The algorithms that may be fitted. The first takes every parameter that the job may set."""
        if self.algorithm != "auto":
            return (self.algorithm,)
        given = {name for name in option_names(PARAMETERS) if getattr(self, name) not in (None, "auto")}
        return contenders(self.metric, given)

    def parameters(self) -> dict[str, Any]:
        """The algorithm's parameters that are set. Every one defaults to its automatic value, so auto is left out."""
        values = {name: getattr(self, name) for name in ALGORITHMS[self.algorithms[0]].parameters}
        return {name: value for name, value in values.items() if value not in (None, "auto")}

    def with_settings(self, settings: Mapping[str, Any]) -> "Job":
        """The job with one of the settings that `compare` tries. They may change how it clusters, but not what."""
        allowed = [name for name in option_names("Features", "Algorithm", PARAMETERS) if name != "per"]
        if other := next((name for name in settings if name not in allowed), None):
            raise InputError(f'--settings cannot vary "{other}". {suggestion(other, allowed)}')
        return Job(**overridden(self.options(), settings) | {"settings": ()})

    def options(self) -> dict[str, Any]:
        """What differs from the defaults, as plain values: `Job(**job.options())` is the same job."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def anchored(self) -> "Job":
        """The same job with absolute paths, so that it means the same from any folder."""
        return Job(**absolute_paths(self.options(), Path.cwd()))


def option_names(*groups: str) -> list[str]:
    """The keys of the options in `groups`, or of all options."""
    return [name for name, details in option_details().items() if not groups or details["group"] in groups]


@cache
def option_details() -> dict[str, dict[str, Any]]:
    """Each option's group, placeholder, description, default and named choices, by its public key."""
    details = {
        field.alias or name: {
            **field.json_schema_extra,  # type: ignore[dict-item]
            "description": field.description,
            "default": field.default,
            "choices": _choices(field.annotation),
        }
        for name, field in Job.model_fields.items()
    }
    own = _OwnParameters.model_fields
    return dict(sorted(details.items(), key=lambda option: (_GROUPS.index(option[1]["group"]), option[0] in own)))


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def overridden(options: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`options` with `overrides`, less those that become moot: `table` for --query, `k` for --algorithm dbscan."""
    moot = {_RIVALS.get(name) for name in overrides}
    algorithm = overrides.get("algorithm", "")
    if entry := ALGORITHMS.get("kmeans" if algorithm == "auto" else algorithm):
        moot |= set(option_names(PARAMETERS)) - set(entry.parameters)
    kept = {name: value for name, value in options.items() if name not in moot}
    return (_yielding_decisions(kept, overrides) if "treat" in kept else kept) | dict(overrides)


def _yielding_decisions(options: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Options that `init` wrote, less a feature that a flag gives another role, and `treat` under another scaling."""
    if overrides.get("scale", "auto") != "auto":
        options = {name: value for name, value in options.items() if name != "treat"}
    taken = {column for name in _ROLES for column in as_names(overrides.get(name))}
    return options | {"features": [column for column in as_names(options.get("features")) if column not in taken]}


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for member in get_args(annotation) for choice in _choices(member)]


def _explain(error: ValidationError) -> str:
    """The first fault, in the user's terms."""
    first = error.errors()[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    name, value = str(first["loc"][0]), first["input"]
    if first["type"] == "extra_forbidden":
        return f'There is no option "{name}". {suggestion(name, option_names())}'
    wishes = (fault["msg"] for fault in error.errors() if fault["loc"][:1] == (name,))
    wanted = " or ".join(dict.fromkeys(re.sub(r"^(Input should be |Value error, )|, unable.*", "", w) for w in wishes))
    value = value[0] if isinstance(value, list) and len(value) == 1 else value  # a repeatable flag, given once
    shown = reprlib.repr(redact(value) if isinstance(value, str) else value)
    return f"{flag(name)} cannot be {shown}. Expected: {wanted}."
