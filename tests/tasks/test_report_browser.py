"""The report in headless Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from prefect.settings import PREFECT_API_URL, temporary_settings
from reports import HOSTILE
from tables import blobs

import clusterflow
from clusterflow.tasks.report.artifacts import artifacts

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
pytestmark = [
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is not on PATH"),
    pytest.mark.xdist_group("browser"),
]


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI must install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[f"--disable-{name}" for name in QUIET])


@contextmanager
def opened(browser, result):
    """The drawn page. On leaving, it must have made no request and no complaint."""
    address, faults = Path(result.run.folder.path, "report.html").as_uri(), []
    with browser.new_page(offline=True) as page:
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("body.drawn", timeout=120_000)
        yield page
    assert not faults


def card(page, title):
    return page.locator("figure:visible", has=page.get_by_role("heading", name=title, exact=True))


@pytest.mark.parametrize("options", [{"algorithm": "gmm", "k_max": 4}, {"algorithm": "dbscan"}])
def test_every_chart_draws_with_no_error_and_no_request(browser, tmp_path, options):
    with opened(browser, clusterflow.run(blobs((60, 40, 30)), key="id", out=tmp_path, **options)) as page:
        assert page.locator(".chart:has(.trace, .hm)").count() == page.locator(".chart").count() > 10
        assert card(page, "Rows").locator(".point").count() == 130
        page.set_viewport_size({"width": 420, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 420")


def test_users_text_stays_text_also_in_a_segment_that_is_opened_later(browser, tmp_path):
    first, second, third, fourth, per = HOSTILE
    rows = blobs((12, 12)).select(
        pl.format("<b>{}</b>", "id").alias("key"),
        pl.col("x").alias(first),
        pl.col("y").alias(second),
        (pl.col("x") + pl.col("y")).alias(third),
        (pl.col("x") * pl.col("y")).alias(fourth),
        pl.when(pl.col("id") < 14).then(pl.lit(first)).otherwise(pl.lit(second)).alias(per),
    )
    job = {"key": "key", "per": per, "algorithm": "agglomerative", "k": 2, "scale": "zscore"}
    result = clusterflow.run(rows, name={f"{first}/1": f"{third}!"}, out=tmp_path, **job)
    with opened(browser, result) as page:
        assert page.locator("main").locator("a[href], img, svg a").count() == 0
        assert {first, second, third, fourth, per} <= set(page.locator("th").all_text_contents())
        ticks = card(page, "Standardised means").locator(".ytick").all_text_contents()
        assert set(ticks) == {first, second, third, fourth}
        assert page.locator(".cards h3", has_text=f"{third}!").count() == 1
        assert "<b>3</b>" in card(page, "Dendrogram").locator(".xtick").all_text_contents()
        card(page, "Standardised means").locator(".nsewdrag").hover(position={"x": 9, "y": 9})
        assert f"{ticks[0]}cluster 0:" in page.locator(".hovertext").text_content()
        page.locator("summary", has_text=f"Where {per} is {second}").click()
        card(page, "Dendrogram").get_by_text("<b>20</b>").wait_for()


@pytest.fixture
def prefect_ui(tmp_path):
    """The address of a Prefect server that has its UI."""
    code = "from clusterflow.flows.server import start_server; print(start_server(None, True), flush=True); input()"
    environment = os.environ | {"PREFECT_HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", "-c", code], env=environment, **pipes) as server:
        address = server.stdout.readline().strip().removesuffix("/api")
        assert address.startswith("http://127.0.0.1:")
        yield address
        server.communicate("\n")


@pytest.mark.filterwarnings("ignore:Artifact creation outside")
def test_prefects_own_pages_render_the_artifacts_and_keep_names_as_text(browser, prefect_ui):
    name = f"{HOSTILE[4]} **b** [c](d)"
    result = clusterflow.run(blobs().rename({"x": name}), key="id", algorithm="kmeans", name={0: name})
    with temporary_settings({PREFECT_API_URL: f"{prefect_ui}/api"}):
        made = artifacts(result._findings, result.record)
        ids = {each.key.rpartition("-")[2]: each.create(_sync=True).id for each in made}  # Playwright runs a loop
    with browser.new_page() as page:
        page.route(lambda address: not address.startswith(prefect_ui), lambda route: route.abort())
        page.set_default_timeout(120_000)
        page.goto(f"{prefect_ui}/artifacts/artifact/{ids['summary']}")
        page.get_by_role("heading", name="600 rows of the frame in 3 clusters").wait_for()
        assert name in page.locator("li", has_text="Features:").text_content()
        page.goto(f"{prefect_ui}/artifacts/artifact/{ids['clusters']}")
        page.get_by_role("cell", name="300", exact=True).wait_for()
        assert page.get_by_role("cell", name=name, exact=True).count() == 1
        assert page.locator("table img, table a").count() == 0
        page.goto(f"{prefect_ui}/artifacts/artifact/{ids['chart']}")
        page.wait_for_function("[...document.images].some(i => i.src.startsWith('data:') && i.naturalWidth == 560)")
