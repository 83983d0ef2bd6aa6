import os

from tables import blobs, by_key, command, published

import clusterflow


def test_warmed_kernels_for_a_plain_processor_are_reused_and_give_the_same_labels(tmp_path):
    plain = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_CPU_NAME": "generic"}
    assert "kmeans: ready" in command("warm", "kmeans", env=plain).stdout
    compiled = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nbc")}
    blobs().write_parquet(tmp_path / "t.parquet")
    assert command("run", tmp_path / "t.parquet", "--key", "id", "--out", tmp_path / "o", env=plain).returncode == 0
    assert compiled == {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nbc")} != {}
    assert by_key(published(tmp_path / "o")) == by_key(clusterflow.run(blobs(), key="id").labels)
