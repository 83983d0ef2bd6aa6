"""The schema of model.json. A key that is not required is written only where it differs from its default."""

from typing import Any, NotRequired, TypedDict


class StoredArray(TypedDict):
    """Has its values, or the name of a Parquet file that holds them in one column."""

    dtype: str
    shape: list[int]
    values: NotRequired[list[Any]]
    file: NotRequired[str]


class StoredFeature(TypedDict):
    """`features.Feature` says what each key means."""

    name: str
    kind: str
    levels: list[str]
    length: int
    log_knee: float | None
    missing_codes: NotRequired[list[Any]]
    partner: NotRequired[str]
    other_level: NotRequired[str]
    treatment: NotRequired[str]
    group: NotRequired[str]
    weight: NotRequired[float]
    weight_reason: NotRequired[str]
    level_weights: NotRequired[list[float]]


class StoredTransform(TypedDict):
    """`transform.Transform` says what each key means."""

    fill: StoredArray
    centre: StoredArray
    scale: StoredArray
    components: StoredArray | None
    missing: str
    limits: NotRequired[StoredArray]
    donors: NotRequired[StoredArray]
    regressions: NotRequired[StoredArray]


class StoredSegment(TypedDict):
    value: str | None  # of the --per column, as text
    features: list[str]
    own_features: NotRequired[list[StoredFeature]]  # those that it prepares otherwise than the whole table does
    transform: StoredTransform
    kind: str  # of the rule
    rule: dict[str, Any]  # the fields that the rule's class lists in `stored`
    params: dict[str, Any]
    ids: StoredArray
    sizes: StoredArray
    centroids: StoredArray
    reach: StoredArray
    cluster_names: NotRequired[list[str]]  # in the order of `ids`


class ModelFile(TypedDict):
    format_version: int
    algorithm: str
    key: list[str]
    per: str | None
    names: dict[str, str]
    name_column: NotRequired[str]  # if the labels carry the clusters' names
    features: list[StoredFeature]
    segments: list[StoredSegment]
