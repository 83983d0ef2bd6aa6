"""Runs the code blocks of README.md and docs/, a page at a time, on small tables of the names that they use."""

import re
import shlex
import tomllib
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import clusterflow
from clusterflow.data.databases.database import transaction
from clusterflow.data.location import Location

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in PAGES if page.stem != "tutorial" and "```" in page.read_text("utf-8")]  # it has its own test
# Text that marks a block as one that needs more than this file sets up, with the test that covers it.
ELSEWHERE = {
    "LeadersMethod": "test_new_algorithm.py",
    "stages.open_run": "flows/test_tracked.py",
    "Automation": "flows/test_tracked.py",
    "work_pool_name": "flows/test_tracked.py",
    "prefect deployment run": "flows/test_tracked.py",
}
N = 150


def tables():
    """Three groups of rows, as each of the tables that the pages name."""
    rng, n = np.random.default_rng(0), np.arange(N)
    group, day = n % 3, pl.date_range(pl.date(2024, 1, 1), pl.date(2025, 1, 1), eager=True)[: 2 * N : 2]
    x, y = (np.array([[20.0, 20], [60, 20], [40, 70]])[group] + rng.normal(0, 3, (N, 2))).T
    plain = pl.DataFrame({"id": n, "x": x, "y": y})
    customers = pl.DataFrame(
        {"id": n, "customer_id": n, "income": 1000 * x, "spend": 10 * y, "age": 20 + group * 15 + n % 7}
    )
    customers = customers.with_columns(churned=group == 1, revenue=x + y)
    orders = plain.rename({"id": "order_id"}).with_columns(
        customer_id=n // 2, churned=rng.random(N) < 0.4, country=np.array(["FR", "PE"])[n % 2]
    )
    distances = pl.DataFrame(np.hypot(x[:20, None] - x[:20], y[:20, None] - y[:20]) / 20, [f"r{i}" for i in range(20)])
    return {
        "customers": customers,
        "signups": customers[:60],
        "orders": orders,
        "shapes": plain.select(pl.col("x", "y") / 50),
        "tickets": pl.DataFrame(
            {
                "id": n,
                "embedding": np.eye(8)[group] + rng.normal(0, 0.15, (N, 8)),
                "text": np.array(["late parcel", "wrong size", "double charge"])[group],
            }
        ),
        "homes": pl.DataFrame({"id": n, "lat": 48 + x / 100, "lon": 2 + y / 100}),
        "sales": plain.with_columns(sold_on=day),
        "distances": distances.insert_column(0, pl.Series("name", distances.columns)),
        "stores": plain,
        "points": plain,
        "big": plain,
    }


class Reader:
    """Someone who follows one page from the top, in an empty folder."""

    def __init__(self, request, stack):
        self.fixture, self.stack, self.tables = request.getfixturevalue, stack, tables()
        self.cli, self.monkeypatch = self.fixture("cli"), self.fixture("monkeypatch")
        self.postgres = None
        frame = self.tables["stores"]
        X = frame["x", "y"].to_numpy()
        self.names = {"frame": frame, "other_frame": frame[:9], "X": X, "X_new": X[:9], "new_rows": X[:9]}
        self.names["clusterflow"] = clusterflow
        for name, rows in self.tables.items():
            rows.write_parquet(f"{name}.parquet")
        for name in ("signups", "shapes", "distances"):
            self.tables[name].write_csv(f"{name}.csv")
        self.tables["orders"].write_parquet("lake/orders/year=2024/a/0.parquet", mkdir=True)
        Path("models").mkdir()
        Path("tests").symlink_to(ROOT / "tests")

    def prepare(self, page):
        """What a page takes for granted."""
        if page == "continuity":
            for k in (2, 3):
                self.run_id = clusterflow.run("stores.parquet", key="id", k=k, out="segments").record["run_id"]
        elif page == "folds":
            orders = self.tables["orders"].to_pandas()
            self.names |= {"frame": orders, "features": ["x", "y"], "customers": orders["customer_id"]}
            self.names |= {"y": orders["churned"], "model": LogisticRegression(), "grid": {"C": [1.0]}}
        elif page == "jobs":
            with duckdb.connect("warehouse.duckdb") as database:
                database.execute("CREATE TABLE customers AS FROM 'customers.parquet'")
        elif page == "output":
            clusterflow.run("stores.parquet", key="id", k=3, out="OUT")
        elif page == "prefect":
            for name in ("customers", "orders"):
                Path(f"{name}.toml").write_text(f'source = "{name}.parquet"\nout = "{name}"')
        elif page == "warehouse":
            self.postgres = self.fixture("postgres_url")
            with transaction(self.postgres) as database:
                database.cursor.adbc_ingest("orders", self.tables["orders"].to_arrow())

    def follow(self, language, text):
        if language == "python":
            exec(text, self.names)
        elif language == "toml":
            job = "" if "source" in tomllib.loads(text) else 'source = "customers.parquet"\nout = "segments"\n'
            Path("job.toml").write_text(job + text)
            self.cli("run", "job.toml")
        elif language == "sql" and "SELECT" not in text:  # a rule
            columns = ", ".join(f"NULL AS {name}" for name in set(re.findall(r'"\w+"', text)))
            assert duckdb.sql(f"SELECT {text} FROM (SELECT {columns})").types == ["BOOLEAN"]
        elif language == "sql":
            with transaction(self.postgres or ":memory:") as database:
                if "FROM labels" in text:
                    database.execute("CREATE VIEW labels AS FROM 'homes/latest/labels/**/*.parquet'")
                assert database.query(text) or self.postgres
        elif language in ("sh", "dockerfile") or text.startswith(("clusterflow ", "uv ")):
            for line in text.removeprefix("RUN ").replace("\\\n", " ").replace(" && ", "\n").splitlines():
                if words := shlex.split(line, comments=True):
                    self.command(*map(self.on_loopback, words))
        else:
            assert not language, f"No way to run {language}"  # a block with no language shows output

    def on_loopback(self, word):
        """`word`, with the example's address replaced by that of a server of our own."""
        if word.startswith("s3://"):
            word = re.sub(r"^s3://[^/]+", f"s3://{self.fixture('s3_bucket')}", word)
            with (Location.parse(word.rpartition("/")[0]) / "big/0.parquet").create() as file:
                file.write(Path("big.parquet").read_bytes())
        elif word.startswith("tcp://"):
            from distributed import LocalCluster

            options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
            word = self.stack.enter_context(LocalCluster(n_workers=1, **options)).scheduler_address
        elif "postgresql://" in word:
            word = word.partition("postgresql://")[0] + self.postgres
        else:
            assert "://" not in word, f"No server of our own stands for {word}"
        return getattr(self, "run_id", word) if word == "RUN_ID" else word

    def command(self, *words):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
        match words:
            case ["export", setting]:
                self.monkeypatch.setenv(*setting.split("=", 1))
            case ["pip", "install", *_, wanted]:
                assert set(re.findall(r"(?<=[\[,])\w+", wanted)) <= set(project["project"]["optional-dependencies"])
            case ["uv", "run", "--group", group, *rest]:
                assert group in project["dependency-groups"]
                self.command(*rest)
            case ["uv", "run", "--no-dev", *rest] | ["uv", "run", *rest]:
                self.command(*rest)
            case ["python", "-m", benchmark, *_]:  # these take minutes
                assert find_spec(f"clusterflow.{benchmark}")
            case ["pytest"]:
                pass
            case ["clusterflow", "serve" | "warm" as name, *_]:  # endless, or slow; each has a test of its own
                called, module = [], {"serve": "flows.serve", "warm": "cli.warm"}[name]
                self.monkeypatch.setattr(f"clusterflow.{module}.{name}", lambda names, *_: called.extend(names) or [])
                self.cli(*words[1:])
                assert called
                assert name == "serve" or all(clusterflow.Job(algorithm=each) for each in called)
            case ["clusterflow", *arguments, ">", file]:
                Path(file).write_text(self.cli(*arguments).out)
            case ["clusterflow", *arguments]:  # .ci/lowest runs the README's command with --prefect
                self.cli(
                    *(word for word in arguments if word != "--prefect"), *["--threads", 1] * ("local" in arguments)
                )
            case _:
                pytest.fail(f"No way to run {words}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, request):
    with ExitStack() as stack:
        reader = Reader(request, stack)
        reader.prepare(page.stem)
        for language, text in BLOCK.findall(page.read_text("utf-8")):
            if not any(mark in text for mark in ELSEWHERE):
                reader.follow(language, text)
