"""Against real Prefect servers on loopback."""

import json
import os
import re
import runpy
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import httpx
import psutil
import pytest
from reference import ROOT
from tables import blobs, command, published, record

import clusterflow

STAGES = {"load", "features", "scale", "sweep", "fit", "label", "folds", "publish"}


def eventually(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.25)
    return found


def heed_ctrl_c():
    """A shell's background job, as a test run may be, passes on an order to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Api:
    def __init__(self, url):
        self.url = url

    def find(self, what, **filters):
        return httpx.post(f"{self.url}/{what}/filter", json=filters).raise_for_status().json()

    def final_state(self, flow_run):
        state = httpx.get(f"{self.url}/flow_runs/{flow_run}").json()["state"]
        return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED") else None

    def tasks(self, flow_run, at_least):
        def completed():
            runs = self.find("task_runs", flow_runs={"name": {"any_": [flow_run]}})
            names = [run["name"] for run in runs if run["state_type"] == "COMPLETED"]
            return names if at_least <= set(names) else None

        return eventually(completed, 60)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """`serve`, built and installed, in a project that has its own flows/ and tasks/, on a server that it starts."""
    project, site = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("site")
    copy = tmp_path_factory.mktemp("copy")
    ignored = ["--exclude=./.*", "--exclude=__pycache__", "--exclude=./build", "--exclude=./tests", "--exclude=./out"]
    subprocess.run(["tar", "-x", "-C", copy], input=subprocess.check_output(["tar", "-c", *ignored, "."], cwd=ROOT))
    subprocess.run(
        [os.environ.get("UV", "uv"), "pip", "install", "-q", "--no-deps", "--target", site, copy], check=True
    )
    kernels = Path("clustering/jit/__pycache__")
    if (ROOT / kernels).is_dir():  # to spare the compiling
        shutil.copytree(ROOT / kernels, site / "clusterflow" / kernels, dirs_exist_ok=True)
    for name in ("flows", "tasks", "data"):
        (project / name).mkdir()
        (project / name / "__init__.py").write_text("raise SystemExit('the user’s own package was imported')")
    (project / "nightly.toml").write_text(
        'source = "sample:usarrests"\nkey = "State"\nk = 4\nout = "o"\nfresh = true\n'
        'algorithm = "kmeans"\nscale = "zscore"'
    )
    environment = os.environ | {"PYTHONPATH": str(site), "PREFECT_HOME": str(project / "prefect")}
    arguments = [sys.executable, "-m", "clusterflow", "serve", "nightly.toml", "--interval", "3", "--port", "0"]
    with (project / "log").open("w") as log:
        process = subprocess.Popen(
            arguments, cwd=project, env=environment, stdout=log, stderr=log, preexec_fn=heed_ctrl_c
        )
    try:
        address = eventually(lambda: re.search(r"http://127.0.0.1:\d+", (project / "log").read_text()))[0]
        yield Api(f"{address}/api"), project
    finally:
        if events := sys.modules.get("prefect.events.worker"):  # or it would call this server after it has gone
            events.EventsWorker.drain_all()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        process.wait(60)
        assert not psutil.wait_procs(children, 30)[1]


@pytest.fixture
def api(served):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: served[0].url}):
        yield served[0]


def test_a_schedule_fires_twice_with_tasks_and_artifacts(served):
    api, project = served
    done = {"state": {"type": {"any_": ["COMPLETED"]}}, "deployment_id": {"is_null_": False}}
    runs = eventually(lambda: len(found := api.find("flow_runs", flow_runs=done)) >= 2 and found)
    (deployment,) = api.find("deployments")
    httpx.post(f"{api.url}/deployments/{deployment['id']}/pause_deployment").raise_for_status()
    first, second = sorted(runs, key=lambda run: run["start_time"])[:2]
    assert first["end_time"] <= second["start_time"]
    for run in (first, second):
        assert api.tasks(run["name"], STAGES)
        artifacts = api.find("artifacts", flow_runs={"id": {"any_": [run["id"]]}})
        assert {artifact["type"] for artifact in artifacts} == {"markdown", "table", "image"}
    assert record(project / "o")["sizes"] == [16, 13, 13, 8]
    assert "<html" in httpx.get(api.url.removesuffix("api"), follow_redirects=True).text


def test_the_flows_nest_in_a_users_flow(api, tmp_path):
    from prefect import flow

    from clusterflow.flows import cluster_flow, predict_flow

    blobs().write_parquet(tmp_path / "t.parquet")

    @flow
    def nightly():
        fitted = cluster_flow(clusterflow.Job(source=tmp_path / "t.parquet", out=tmp_path / "o"))
        by_blob = clusterflow.run(blobs(), per="blob", k=2)
        return fitted, by_blob, predict_flow(blobs(), model=tmp_path / "o")

    fitted, by_blob, predicted = nightly()
    assert fitted.record["sizes"] == predicted.record["sizes"] == [300, 200, 100]
    assert api.tasks(by_blob.flow_run, {"folds", *(f"fit where blob is b{blob}" for blob in range(3))})
    api.tasks(fitted.flow_run, STAGES)
    tasks = {run["name"]: run for run in api.find("task_runs", flow_runs={"name": {"any_": [fitted.flow_run]}})}
    assert len({run["task_key"] for run in tasks.values()}) == len(tasks)
    inputs = {each["id"] for found in tasks["fit"]["task_inputs"].values() for each in found}
    assert inputs == {tasks[name]["id"] for name in ("baseline", "scale", "sweep")}
    logs = eventually(lambda: api.find("logs", logs={"task_run_id": {"any_": [tasks["fit"]["id"]]}}))
    assert any(log["message"].endswith("has 3 cluster(s).") for log in logs)
    assert api.find("flow_runs", flow_runs={"name": {"any_": [fitted.flow_run]}})[0]["parent_task_run_id"]


def example(marker):
    """The code block of docs/prefect.md that holds `marker`."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/prefect.md").read_text(), re.DOTALL)
    return next(block for block in blocks if marker in block)


def defined_by(marker, folder):
    (folder / "example.py").write_text(example(marker))
    return runpy.run_path(folder / "example.py")


def test_states_and_events_tell_published_from_unchanged_and_held(api, tmp_path):
    from clusterflow.flows import cluster_flow

    states = [cluster_flow(blobs(), k=3, out=tmp_path, return_state=True) for _ in range(2)]
    states.append(cluster_flow(blobs(), k=3, min_cluster_share=0.4, out=tmp_path, return_state=True))
    found = [(state.name, state.is_failed()) for state in states]
    assert found == [("Published", False), ("Unchanged", False), ("Held", True)]
    with pytest.raises(clusterflow.GateError):
        states[2].result()
    wanted = {"resource": {"id": [f"clusterflow.folder.{tmp_path}"]}, "order": "ASC"}
    events = eventually(lambda: len(found := api.find("events", filter=wanted)["events"]) == 3 and found)
    assert [event["event"] for event in events] == [f"clusterflow.run.{name.lower()}" for name, _ in found]
    assert "--min-cluster-share" in events[2]["payload"]["failures"][0]


def test_the_stages_compose_around_a_users_steps_and_an_automation_fires(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flow_id = httpx.post(f"{api.url}/flows/", json={"name": "retrain"}).json()["id"]
    retrain = httpx.post(f"{api.url}/deployments/", json={"name": "model", "flow_id": flow_id}).json()["id"]
    automation = defined_by("Automation", tmp_path)["retrain_on_new_clusters"](retrain)
    result = defined_by("stages.open_run", tmp_path)["composed"]()
    assert published(tmp_path / "states", "State")["UrbanPop"].max() < 80
    assert result.record["rows"] == 38
    assert eventually(lambda: api.find("flow_runs", deployments={"id": {"any_": [retrain]}}), 90)
    automation.delete()


def test_the_documented_flow_fits_and_predicts(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("customers", "signups"):
        blobs().write_parquet(f"{name}.parquet")
    defined_by("def nightly", tmp_path)["nightly"]()
    assert record(tmp_path / "scored")["model_run"] == record(tmp_path / "segments")["run_id"]


def test_a_flow_takes_futures_and_shows_its_retries(api, monkeypatch):
    from prefect import flow, task

    from clusterflow.flows import bodies, cluster_flow

    faults = [clusterflow.TransientError("The file is locked.")]

    def locked_once(job, frame):
        if faults:
            raise faults.pop()
        return bodies.cluster(job, frame)

    monkeypatch.setitem(bodies.BODIES, "run", locked_once)
    monkeypatch.setattr(bodies, "_FIRST_PAUSE_SECONDS", 0)
    result = flow(lambda: cluster_flow(task(blobs).submit(), k=task(lambda: 2).submit(), retries=1), name="futures")()
    assert result.record["k"] == 2
    (run,) = api.find("flow_runs", flow_runs={"name": {"any_": [result.flow_run]}})
    states = httpx.get(f"{api.url}/flow_run_states/", params={"flow_run_id": run["id"]}).json()
    assert [state["name"] for state in states][-3:] == ["Running", "Retrying", "Completed"]


def test_the_documented_deployment_runs_on_a_process_worker_with_overrides(api, served, tmp_path):
    from prefect.deployments import run_deployment
    from prefect.workers.process import ProcessWorker

    pool = {"name": "my-pool", "type": "process", "base_job_template": ProcessWorker.get_default_base_job_template()}
    httpx.post(f"{api.url}/work_pools/", json=pool).raise_for_status()
    defined_by("work_pool_name", tmp_path)
    (deployment,) = api.find("deployments", deployments={"name": {"any_": ["customers"]}})
    httpx.post(f"{api.url}/deployments/{deployment['id']}/pause_deployment").raise_for_status()
    form = deployment["parameter_openapi_schema"]["properties"]
    assert min(form, key=lambda name: form[name]["position"]) == "source"
    assert "test_share" in form["fold_options"]["properties"]
    with closing(duckdb.connect(tmp_path / "shop.duckdb")) as shop:
        shop.from_arrow(blobs().to_arrow()).create("customers")
    overrides = {"source": str(tmp_path / "shop.duckdb"), "k": 2, "fold_options": {"folds": 3}}
    runs = [
        run_deployment(deployment["id"], parameters=overrides | {"out": out}, timeout=0)
        for out in (str(tmp_path / "o"), "relative")
    ]
    environment = os.environ | {"PREFECT_API_URL": api.url, "PREFECT_WORKER_QUERY_SECONDS": "1"}
    arguments = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "my-pool", "--limit", "1"]
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as worker:
        try:
            durable, relative = (eventually(partial(api.final_state, run.id)) for run in runs)
        finally:
            worker.kill()
    assert durable["name"] == "Published", durable["message"]
    assert (record(tmp_path / "o")["k"], record(tmp_path / "o")["folds"]["folds"]) == (2, 3)
    assert relative["type"] == "FAILED" and "absolute path" in relative["message"]


def test_no_password_reaches_prefect(api, served, postgres_url, tmp_path):
    from prefect.blocks.system import Secret

    from clusterflow.flows import cluster_flow

    wrong = re.sub(r":[^:@]*@", ":hunter2-typed@", postgres_url)
    with pytest.raises(clusterflow.InputError) as refused:
        cluster_flow({"source": wrong, "table": "t"})
    Secret(value=postgres_url).save("shop", overwrite=True)
    query = "SELECT i AS id, (i % 2) * 9 + sin(i) AS x FROM generate_series(1, 40) i"
    assert cluster_flow(source="secret:shop", query=query, k=2).record["sizes"] == [20, 20]
    stored = b"".join(path.read_bytes() for path in (served[1] / "prefect").glob("prefect.db*"))
    assert b"generate_series" in stored
    assert b"hunter2" not in stored + str(refused.value).encode()


def test_only_passing_faults_are_retried(monkeypatch):
    from clusterflow.flows import bodies

    faults = [clusterflow.TransientError("locked"), clusterflow.InputError("wrong"), AssertionError("never reached")]

    def body(job, frame):
        raise faults.pop(0)

    monkeypatch.setitem(bodies.BODIES, "run", body)
    monkeypatch.setattr(bodies, "_FIRST_PAUSE_SECONDS", 0)
    with pytest.raises(clusterflow.InputError):
        clusterflow.run(blobs(), retries=5)


def test_first_runs_at_once_on_embedded_servers_are_all_recorded_quietly(tmp_path):
    home = {"PREFECT_HOME": str(tmp_path / "prefect")}

    def run(k):
        flags = ["--k", k, "--out", tmp_path / "o", "--prefect", "--json"]
        return command("run", "sample:usarrests", *flags, env=os.environ | home)

    with ThreadPoolExecutor(2) as pool:
        for done in pool.map(run, (2, 3)):
            assert (done.returncode, json.loads(done.stdout)["rows"]) == (0, 50)
            assert all(line.startswith(("[", "Waiting")) for line in done.stderr.splitlines())
    assert published(tmp_path / "o", "State")["cluster"].n_unique() == record(tmp_path / "o")["k"]
    with closing(sqlite3.connect(Path(home["PREFECT_HOME"], "prefect.db"))) as database:
        states = database.execute("SELECT name, state_type FROM task_run").fetchall()
    assert {state for _, state in states} == {"COMPLETED"}
    assert {Counter(name for name, _ in states)[stage] for stage in STAGES} == {2}


@pytest.mark.parametrize("address", ["host=db user=ann password=hunter2", "ann:hunter2@db/shop"])
def test_a_connection_string_that_is_no_url_is_refused_without_its_password(address, monkeypatch):
    monkeypatch.setenv("SHOP", address)
    for source in ("env:SHOP", address):
        with pytest.raises(clusterflow.InputError, match="postgresql://") as refused:
            clusterflow.run(source)
        assert "hunter2" not in str(refused.value)


def test_a_bad_schedule_is_refused(cli):
    cli("init")
    assert "schedule is not valid" in cli("serve", "job.toml", "--cron", "nightly", status=2).err
