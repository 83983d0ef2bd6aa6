"""What is attached to a Prefect run. tests/flows/test_tracked.py sees it arrive on a real server."""

import base64
import json
import logging
import re
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings
from reports import HOSTILE
from tables import blobs

import clusterflow
from clusterflow.tasks.report import artifacts, attach_artifacts


def attached(rows, **options):
    result = clusterflow.run(rows, **options)
    found = artifacts.artifacts(result._findings, result.record)
    return {artifact.key.rpartition("-")[2]: artifact for artifact in found}


def picture(artifact):
    return ElementTree.fromstring(base64.b64decode(artifact.image_url.removeprefix("data:image/svg+xml;base64,")))


def test_a_run_gets_a_summary_two_tables_and_a_chart_of_the_sweep():
    found = attached(blobs(), key="id")
    assert "600 rows of the frame in 3 clusters" in found["summary"].markdown
    assert [row["size"] for row in found["clusters"].table] == [300, 200, 100]
    assert [row["k"] for row in found["sweep"].table if row["chosen"]] == [3]
    chart = picture(found["chart"])
    points = [point.split(",") for point in chart.find("{*}polyline").get("points").split()]
    assert len(points) == len(found["sweep"].table)
    assert float(chart.find("{*}circle").get("cx")) == pytest.approx(float(points[2][0]), abs=1)


def test_with_no_curve_the_chart_shows_the_sizes():
    bars = picture(attached(blobs(), key="id", k=3)["chart"]).findall("{*}rect")[1:]
    heights = np.array([float(bar.get("height")) for bar in bars])
    assert heights / heights.sum() == pytest.approx([3 / 6, 2 / 6, 1 / 6], abs=0.01)


def test_keys_are_valid_and_tell_output_folders_apart(tmp_path):
    outs = [tmp_path / "a" / "Über_Out", tmp_path / "b" / "Über_Out", tmp_path / "a" / "Über_Out"]
    keys = [attached(blobs(), k=3, out=out, fresh=True)["summary"].key for out in outs]
    assert all(re.fullmatch("[a-z0-9-]+", key) for key in keys)
    assert keys[0] == keys[2] != keys[1]


def test_tables_are_bounded_and_plain_and_names_are_not_markdown():
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 50))).rename({"column_0": HOSTILE[2]})
    rows = rows.with_columns(day=pl.lit(date(2020, 1, 1)) + pl.duration(days=pl.int_range(400)))
    found = attached(rows, key="day", k=120)
    table = json.loads(json.dumps(found["clusters"].table, allow_nan=False))
    assert (len(table), len(table[0])) == (100, 30)
    assert r'\<a href="x"\>b\</a\>' in found["summary"].markdown


@pytest.mark.filterwarnings("ignore:Artifact creation outside")
def test_a_server_that_refuses_artifacts_costs_only_a_warning(monkeypatch, caplog):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(400)

        def do_GET(self):
            self.send_error(404)

    result = clusterflow.run(blobs(), k=3)
    monkeypatch.setattr(artifacts, "get_run_logger", logging.getLogger)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{server.server_port}/api"}):
                attach_artifacts(result._findings, result.record)
        finally:
            server.shutdown()
    assert re.search("artifacts could not be attached.*400", caplog.text)
