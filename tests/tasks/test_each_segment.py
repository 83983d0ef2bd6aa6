import gc

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import clusterflow
from clusterflow.tasks import each_segment
from clusterflow.tasks.stage import Stage, watching

N_SEGMENTS = each_segment.MOST_SEGMENTS + 1


def shops():
    rng, sizes = np.random.default_rng(0), 20 + np.arange(N_SEGMENTS)
    X = rng.normal(size=(sizes.sum(), 2)) + 9 * rng.integers(2, size=(sizes.sum(), 1))
    rows = pl.DataFrame(X, ["a", "b"]).with_row_index("id")
    return rows.with_columns(shop=np.repeat(np.arange(N_SEGMENTS), sizes), note=pl.lit("x" * 200))


@pytest.mark.parametrize("options", [{}, {"memory_limit": 2**20}], ids=["held", "streamed"])
def test_many_segments_are_one_stage_that_keeps_few_samples_and_gives_the_same_labels(monkeypatch, tmp_path, options):
    options = options | {"key": "id", "per": "shop", "k": 2, "algorithm": "kmeans"}
    shown = []
    with watching(show=lambda *progress: shown.append(progress)):
        many = clusterflow.run(shops(), out=tmp_path, **options)
    monkeypatch.setattr(each_segment, "MOST_SEGMENTS", N_SEGMENTS)
    assert many.labels.equals(clusterflow.run(shops(), **options).labels)
    assert ("segments", N_SEGMENTS, N_SEGMENTS) in shown
    assert "fit" not in {activity for activity, _, _ in shown}
    sampled = [len(each.description.sample.X) for each in many._findings.clusterings]
    assert sorted(sampled) == [0] * (N_SEGMENTS - 3) + [48, 49, 50]
    assert len(many._findings.table.parts) < N_SEGMENTS


def test_streamed_segments_leave_no_copy_of_their_rows_in_memory(tmp_path):
    (rows := shops()).write_parquet(tmp_path / "t.parquet")
    options = {"key": "id", "per": "shop", "k": 2, "algorithm": "kmeans", "memory_limit": 2**20}
    gc.collect()
    before = pa.total_allocated_bytes()
    result = clusterflow.run(tmp_path / "t.parquet", out=tmp_path / "out", **options)
    gc.collect()
    assert result.record["rows"] == rows.height
    # The features' sample is all of so small a table.
    assert pa.total_allocated_bytes() - before < 1.5 * rows.to_arrow().nbytes


def test_a_stage_among_many_segments_is_no_task(monkeypatch):
    monkeypatch.setattr("clusterflow.tasks.stage.in_a_flow", lambda: True)
    tasks = []
    monkeypatch.setattr(Stage, "task", property(lambda stage: tasks.append(stage.name) or stage.timed))
    clusterflow.run(shops(), key="id", per="shop", k=2, algorithm="kmeans")
    assert tasks.count("segments") == 1
    assert len(tasks) == len(set(tasks))
    assert "fit" not in tasks
