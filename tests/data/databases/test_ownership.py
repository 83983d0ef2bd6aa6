"""A table belongs to the output folder that wrote it."""

import json
import shutil
from pathlib import Path

import pytest

import clusterflow
from clusterflow.errors import InputError


def k_in(shop):
    return shop.rows("SELECT count(DISTINCT cluster) FROM orders_clusters")[0][0]


def as_first_released(shop):
    """Make the tables and the folder say no more than version 0.1.0 did."""
    comment = f"Written by clusterflow run, run {clusterflow.runs(shop.out)[0]['run_id']}"
    shop.execute(*(f"COMMENT ON TABLE orders_clusters{end} IS '{comment}'" for end in ("", "_profiles")))
    file = Path(shop.out, ".clusterflow/warehouse.json")
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k not in ("run", "named")}))


@pytest.mark.parametrize("released", [False, True])
def test_a_copy_does_not_own_the_table(shop, cli, released):
    shop.cluster(k=3)
    shop.cluster()
    if released:
        as_first_released(shop)
    shutil.copytree(shop.out, "scratch", symlinks=True)
    said = cli("rollback", "scratch").out
    assert k_in(shop) == 2
    assert "left alone" in said
    with pytest.raises(InputError, match="another --out"):
        shop.cluster(k=4, out="scratch")
    assert "Wrote run" in cli("rollback", shop.out).out
    assert k_in(shop) == 3


def test_a_copy_does_not_own_a_table_that_the_job_names(shop):
    shop.cluster(write_table="orders_clusters")
    shutil.copytree(shop.out, copy := f"{shop.out}-copy", symlinks=True)
    with pytest.raises(InputError, match="another --out"):
        shop.cluster(k=3, write_table="orders_clusters", out=copy)


@pytest.mark.parametrize("named", [None, "orders_clusters"])
def test_a_table_that_was_taken_over_is_not_taken_back_unasked(shop, named):
    shop.cluster(write_table=named)
    shop.cluster(k=3, out=f"{shop.out}-b", write_table="orders_clusters")
    with pytest.raises(InputError, match=r"another --out.*out-b"):
        shop.cluster(write_table=named)
    assert k_in(shop) == 3
    shop.cluster(**{"overwrite_table": True} if named else {"write_table": "orders_clusters"})
    assert k_in(shop) == 2


def test_a_moved_folder_is_told_how_to_go_on(shop, cli):
    shop.cluster(k=3)
    shop.cluster()
    Path(shop.out).rename("moved")
    with pytest.raises(InputError, match="--overwrite-table, once, if this folder was moved"):
        shop.cluster(out="moved")
    advice = cli("rollback", "moved").out.rpartition("clusterflow ")[2]
    cli(*advice.split())
    assert k_in(shop) == 3
    shop.cluster(k=4, out="moved")
    assert k_in(shop) == 4


def test_a_released_folder_owns_its_table_even_if_moved_or_pruned(shop):
    shop.cluster()
    as_first_released(shop)
    Path(shop.out).rename(moved := f"{shop.out}-moved")
    shop.cluster(k=3, out=moved)
    Path(moved).rename(shop.out)
    as_first_released(shop)
    shop.cluster(k=2, write_to=None, keep_runs=1)
    shop.cluster(k=4)
    assert k_in(shop) == 4


@pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)
def test_a_folder_and_its_database_file_may_be_copied_together(shop, tmp_path, tmp_path_factory):
    shop.cluster()
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "project", symlinks=True)
    file = copy / "shop.duckdb"
    assert "Wrote run" in shop.cluster(k=3, source=file, write_to=file, out=copy / "out").warehouse[0]
    assert k_in(shop) == 2


@pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)
def test_every_write_back_is_announced(shop, cli):
    job = ("run", shop.address, "--key", "id", "--k", 2, "--out", "out", "--write-to", shop.address)
    assert "to main.orders_clusters, main.orders_clusters_profiles in" in cli(*job).out
    assert "already" in cli(*job).out
    shop.execute("DROP TABLE orders_clusters")
    assert "to main.orders_clusters in" in cli(*job, "--json").err
