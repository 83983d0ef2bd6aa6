"""A model as model.json, with Parquet files beside it for large arrays."""

from collections.abc import Mapping
from itertools import count
from typing import Any, cast

import numpy as np
import polars as pl

from ...clustering.algorithms import rule_class
from ...clustering.core.metrics import Metric
from ...errors import InputError
from ..location import Location
from ..store.stored_run import FORMAT_VERSION, StoredRun, write_json, write_table
from .features import Feature
from .model import Model, SegmentModel
from .model_schema import ModelFile, StoredFeature, StoredSegment, StoredTransform
from .output_names import Names
from .transform import Transform

_INLINE_VALUES = 1024  # a larger array would bury what people read in model.json
_BLANK_FEATURE = Feature("", "number")


def save_model(model: Model, folder: Location) -> None:
    """Write model.json, and the files of its large arrays, into a run's folder."""
    file_numbers = count(1)

    def stored(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            head = {"dtype": value.dtype.name, "shape": value.shape}
            if value.size <= _INLINE_VALUES and np.isfinite(value).all():
                return head | {"values": value.tolist()}
            write_table(
                pl.DataFrame({"values": value.ravel()}), folder / (file := f"model-{next(file_numbers)}.parquet")
            )
            return head | {"file": file}
        if isinstance(value, Metric):
            return {"name": value.name, "p": stored(value.p)}
        return {"number": str(value)} if isinstance(value, float) and not np.isfinite(value) else value

    def stored_segment(value: str | None, segment: SegmentModel) -> StoredSegment:
        transform, rule = segment.transform, segment.rule
        kept = (
            key
            for key in StoredTransform.__annotations__
            if key in StoredTransform.__required_keys__ or getattr(transform, key) is not None
        )
        entry = StoredSegment(
            value=value,
            features=[feature.name for feature in transform.features],
            transform=cast(StoredTransform, {key: stored(getattr(transform, key)) for key in kept}),
            kind=rule.kind,
            rule={key: stored(getattr(rule, key)) for key in rule.stored},
            params=dict(segment.params),
            ids=stored(segment.ids),
            sizes=stored(segment.sizes),
            centroids=stored(segment.centroids),
            reach=stored(segment.reach),
        )
        if own := [_stored_feature(feature) for feature in transform.features if feature not in shared]:
            entry["own_features"] = own
        if segment.names:
            entry["cluster_names"] = list(segment.names)
        return entry

    shared = set(model.features)
    content = ModelFile(
        format_version=FORMAT_VERSION,
        algorithm=model.algorithm,
        key=list(model.key),
        per=model.per,
        names=vars(model.names),
        features=list(map(_stored_feature, model.features)),
        segments=[stored_segment(value, segment) for value, segment in model.segments.items()],
    )
    if model.name_column:
        content["name_column"] = model.name_column
    write_json(content, folder / "model.json")


def load_model(run: StoredRun) -> Model:
    """The model that a run saved. Raises InputError if it has none."""
    if (not run.record["k"] and run.record["status"] == "held") or not run.record["algorithm"]:
        raise InputError(f"{run.folder} holds no model. Name the --out folder of a published `clusterflow run`.")
    content = cast(ModelFile, run.read_json("model.json"))

    def restored(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "file" in value:
            values = pl.DataFrame(run.read_table(value["file"]))["values"].to_numpy(writable=True)
            return values.reshape(value["shape"])
        if "values" in value:
            return np.array(value["values"], value["dtype"]).reshape(value["shape"])
        return float(value["number"]) if "number" in value else Metric(value["name"], restored(value["p"]))

    def each_restored(values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: restored(value) for key, value in values.items()}

    def restored_segment(entry: StoredSegment) -> SegmentModel:
        features = shared | _restored_features(entry.get("own_features", []))
        return SegmentModel(
            Transform(tuple(features[name] for name in entry["features"]), **each_restored(entry["transform"])),
            rule_class(entry["kind"])(**each_restored(entry["rule"])),
            entry["params"],
            ids=restored(entry["ids"]),
            sizes=restored(entry["sizes"]),
            centroids=restored(entry["centroids"]),
            reach=restored(entry["reach"]),
            names=tuple(entry.get("cluster_names", ())),
        )

    shared = _restored_features(content["features"])
    segments = {entry["value"]: restored_segment(entry) for entry in content["segments"]}
    names, key = Names(**content["names"]), tuple(content["key"])
    return Model(
        content["algorithm"], tuple(shared.values()), segments, names, key, content["per"], content.get("name_column")
    )


def _stored_feature(feature: Feature) -> StoredFeature:
    values = {key: getattr(feature, key) for key in StoredFeature.__annotations__}
    usual = {key for key in StoredFeature.__optional_keys__ if values[key] == getattr(_BLANK_FEATURE, key)}
    return cast(StoredFeature, {key: value for key, value in values.items() if key not in usual})


def _restored_features(entries: list[StoredFeature]) -> dict[str, Feature]:
    def restored(entry: Mapping[str, Any]) -> dict[str, Any]:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}

    return {entry["name"]: Feature(**restored(entry)) for entry in entries}
