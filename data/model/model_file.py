"""A model as model.json, with Parquet files beside it for large arrays."""

from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np
import polars as pl

from ...clustering.algorithms import rule_class
from ...clustering.core.metrics import Metric
from ...errors import InputError
from ..location import Location
from ..store.stored_run import FORMAT_VERSION, StoredRun, write_json, write_table
from .features import Feature
from .model import Model, SegmentModel
from .output_names import Names
from .transform import Transform

_INLINE_VALUES = 1024  # a larger array would bury what people read in model.json


def save_model(model: Model, folder: Location) -> None:
    n_files = 0

    def plain(value: Any) -> Any:
        nonlocal n_files
        if isinstance(value, np.ndarray):
            head = {"dtype": value.dtype.name, "shape": value.shape}
            if value.size <= _INLINE_VALUES and np.isfinite(value).all():
                return head | {"values": value.tolist()}
            n_files += 1
            write_table(pl.DataFrame({"values": value.ravel()}), folder / f"model-{n_files}.parquet")
            return head | {"file": f"model-{n_files}.parquet"}
        if is_dataclass(value):
            return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
        return {"number": str(value)} if isinstance(value, float) and not np.isfinite(value) else value

    segments = [
        plain(segment)
        | {"value": value}
        | {"kind": segment.rule.kind, "features": [feature.name for feature in segment.transform.features]}
        for value, segment in model.segments.items()
    ]
    for segment in segments:
        del segment["transform"]["features"]
    head = {"format_version": FORMAT_VERSION, "algorithm": model.algorithm, "key": model.key, "per": model.per}
    parts = {"names": asdict(model.names), "features": list(map(asdict, model.features)), "segments": segments}
    write_json(head | parts, folder / "model.json")


def load_model(run: StoredRun) -> Model:
    if (not run.record["k"] and run.record["status"] == "held") or not run.record["algorithm"]:
        raise InputError(f"{run.folder} holds no model. Name the --out folder of a published `clusterflow run`.")
    content = run.read_json("model.json")

    def restored(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "file" in value:
            values = pl.DataFrame(run.read_table(value["file"]))["values"].to_numpy(writable=True)
            return values.reshape(value["shape"])
        if "values" in value:
            return np.array(value["values"], value["dtype"]).reshape(value["shape"])
        return float(value["number"]) if "number" in value else Metric(value["name"], restored(value["p"]))

    def as_tuples(entry: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in entry.items()}

    def each_restored(values: dict[str, Any]) -> dict[str, Any]:
        return {name: restored(value) for name, value in values.items()}

    features = {entry["name"]: Feature(**as_tuples(entry)) for entry in content["features"]}
    segments = {
        segment["value"]: SegmentModel(
            Transform(tuple(features[name] for name in segment["features"]), **each_restored(segment["transform"])),
            rule_class(segment["kind"])(**each_restored(segment["rule"])),
            segment["params"],
            *(restored(segment[name]) for name in ("ids", "sizes", "centroids", "reach")),
        )
        for segment in content["segments"]
    }
    names, key = Names(**content["names"]), tuple(content["key"])
    return Model(content["algorithm"], tuple(features.values()), segments, names, key, content["per"])
