"""Nothing published is lost, whatever becomes of a later run."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from tables import COMMAND, blobs, by_key, command, published, record

import clusterflow
from clusterflow.data.store.store import open_store

# Runs the job again and again in forked children, each of which is killed at the next step that touches the disk.
KILL_AT_EVERY_STEP = """
import json, os, signal, sys
from pathlib import Path
source, out = sys.argv[1:]
import clusterflow.flows.bodies
import clusterflow.clustering.kmeans.method
for step in range(1, 200):
    if not (child := os.fork()):
        steps = iter(range(step))
        def kill_at_step(event, arguments):
            touches = event in ("os.rename", "os.symlink") or event == "os.mkdir" and "labels" in str(arguments[0])
            if touches and out in str(arguments) and next(steps) == step - 1:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill_at_step)
        clusterflow.run(source, key="id", k=2, folds=0, out=out)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    print(json.dumps([status, json.loads(Path(out, "latest/run.json").read_text())["k"]]), flush=True)
    if not status or not sys.stdin.readline():
        break
"""


@pytest.fixture
def source(tmp_path):
    blobs().write_parquet(tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_a_run_killed_at_any_step_leaves_the_last_one_whole(source, tmp_path):
    out = tmp_path / "o"
    clusterflow.run(source, key="id", k=4, out=out)
    whole, kills = published(out), 0
    script = [sys.executable, "-P", "-c", KILL_AT_EVERY_STEP, source, out]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runs:
        while (line := runs.stdout.readline()).startswith(f"[{signal.SIGKILL:d},"):
            assert published(out).equals(whole)
            kills += 1
            print(file=runs.stdin, flush=True)
    assert (line.strip(), kills > 3) == ("[0, 2]", True)
    assert published(out)["id"].equals(whole["id"])
    assert {path.name for path in (out / ".clusterflow").iterdir()} <= {"lock"}


def test_a_run_interrupted_before_the_swap_is_finished_by_the_next(source, tmp_path):
    first, second = (clusterflow.run(source, key="id", k=k, out=tmp_path / "o").run for k in (4, 2))
    open_store(str(tmp_path / "o")).point_to(first.id)
    assert clusterflow.run(source, key="id", k=2, out=tmp_path / "o").unchanged
    assert record(tmp_path / "o")["run_id"] == second.id


def test_a_write_that_fails_as_on_a_full_disk_loses_nothing(source, tmp_path):
    out = tmp_path / "o"
    clusterflow.run(source, key="id", k=4, out=out)
    whole = published(out)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    failed = command("run", source, "--key", "id", "--k", 2, "--out", out, preexec_fn=limit_file_size)
    assert (failed.returncode, "Traceback" in failed.stderr, "free space" in failed.stderr) == (1, False, True)
    assert published(out).equals(whole)
    assert len(list((out / "runs").iterdir())) == 1


def test_runs_started_together_never_mix(source, tmp_path):
    out = tmp_path / "o"
    arguments = [*COMMAND, "run", source, "--key", "id", "--out", out]
    runs = [subprocess.Popen([*arguments, "--k", str(k)], stdout=subprocess.DEVNULL) for k in (2, 3, 4)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    labels = published(out)
    assert (labels["id"].to_list(), labels["cluster"].n_unique()) == (list(range(600)), record(out)["k"])


def test_a_latest_that_is_not_ours_is_left_alone(source, tmp_path):
    (tmp_path / "latest").mkdir()
    with pytest.raises(clusterflow.InputError, match="not made by clusterflow"):
        clusterflow.run(source, out=tmp_path)


def test_without_links_latest_is_a_pointer_file(source, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no links here")

    monkeypatch.setattr(os, "symlink", refuse)
    run = clusterflow.run(source, key="id", out=tmp_path / "o").run
    assert Path(tmp_path, "o", "latest").read_text() == f"runs/{run.id}\n"
    assert clusterflow.run(blobs()[5:], key="id", out=tmp_path / "o").record["continued_from"] == run.id


def test_s3_runs_continue_roll_back_and_expire(s3_bucket):
    out = f"s3://{s3_bucket}/clusters"
    first, second, third = (clusterflow.run(blobs()[day:], key="id", out=out, keep_runs=2) for day in range(3))
    assert (third.record["continued_from"], third.record["churn"]) == (second.run.id, 0)
    assert not first.run.folder.files()
    assert clusterflow.rollback(out)["run_id"] == second.run.id
    stored = pl.concat(map(pl.DataFrame, open_store(out).latest().labels()))
    assert by_key(stored) == by_key(second.labels) == by_key(clusterflow.load_model(out).predict(blobs()[1:]))


def test_s3_refuses_to_move_a_pointer_that_another_run_has_moved(s3_bucket):
    out = f"s3://{s3_bucket}/clusters"
    first, slow = clusterflow.run(blobs(), key="id", out=out).run, open_store(out)
    with slow.exclusive():
        quick = clusterflow.run(blobs()[1:], key="id", out=out).run
        with pytest.raises(clusterflow.TransientError, match="Another run"):
            slow.point_to(first.id)
    assert open_store(out).latest_id() == quick.id
