"""Time every cell as whole processes, ours and then the peer's, and print a Markdown table."""

import argparse
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from clusterflow.job import flag

from ..processes import CLUSTERFLOW, PYTHON, Finished, finish, new_path, peer_command, unslow_the_peers
from ..servers import Servers
from .cells import CELLS, Cell
from .tables import saved, table

_SIZES = (1000, 100_000, 3_000_000)
_SOFT = ("soft-kmeans", "fuzzy-cmeans", "gmm")
_PEER_OPTIONS = ("eps", "metric", "keep", "partition_by", "write_to")
_PLAIN_KMEANS = {"algorithm": "kmeans", "scale": "zscore", "k": 8}
_PYTHON_API = """
import json, sys, polars, clusterflow
job = json.loads(sys.argv[2])
source = job.pop("source")
result = getattr(clusterflow, sys.argv[1])(source if "out" in job else polars.read_parquet(source), **job)
"out" in job or result.labels
print(json.dumps({"seconds": result.record["seconds"]}))
"""


def _job(cell: Cell, n_rows: int, servers: Servers) -> dict[str, Any]:
    """The source and options, with the cell's placeholders filled in."""
    if cell.format == "postgres":
        saved.cache_clear()  # every size is the one table t
    source = saved(cell.kind, n_rows, servers.postgres if cell.format == "postgres" else cell.format)
    options = {"source": source, "key": "id", "exclude": "region", "out": new_path(), **_PLAIN_KMEANS, **cell.options}
    if cell.command in ("predict", "folds"):
        options |= dict.fromkeys(_PLAIN_KMEANS)
    if cell.format in ("duckdb", "postgres"):
        options["table"] = "t"
    if options.get("eps"):
        options["eps"] = round(5 / n_rows ** (1 / 3), 4)  # a few dozen neighbours at any size
    if database := options.get("write_to"):
        options |= {"write_to": servers.postgres if database == "postgres" else new_path(".duckdb"), "write_table": "l"}
    if options["out"] == "s3":
        options["out"] = f"s3://{servers.bucket}/{time.monotonic_ns()}"
    return {name: value for name, value in options.items() if value is not None}


def _flags(job: dict[str, Any]) -> Iterator[Any]:
    for name, value in job.items():
        for each in value if isinstance(value, list) else [value]:
            yield from [each] if name == "source" else [flag(name)] if each is True else [flag(name), each]


def _ours(cell: Cell, n_rows: int, servers: Servers) -> Finished:
    def launch(command: str, job: dict[str, Any]) -> Finished:
        if cell.interface == "python":
            return finish([*PYTHON, "-c", _PYTHON_API, command, json.dumps(job, default=str)])
        tracking = {"PREFECT_API_URL": servers.prefect} if cell.interface == "tracked" else {}
        return finish([*CLUSTERFLOW, command, *_flags(job), "--json"], **tracking)

    job = _job(cell, n_rows, servers)
    if cell.command == "continue":
        table(cell.kind, n_rows)[: n_rows * 95 // 100].write_parquet(yesterday := new_path(".parquet"))
        launch("run", job | {"source": yesterday})
        return launch("run", job)
    if cell.command == "predict":
        launch("run", _job(CELLS[0], 1000, servers) | {"out": (model := new_path())})
        job["model"] = model
    return launch(cell.command, job)


def _peer(cell: Cell, method: str | None, n_rows: int, servers: Servers) -> Finished:
    job = _job(cell, n_rows, servers)
    if method and n_rows >= 1_000_000 and find_spec("sklearnex"):  # below that, importing it costs more than it saves
        method = method.replace("kmeans", "intelex")
    settings = {name: job[name] for name in _PEER_OPTIONS if name in job} | {"k": job.get("k", job.get("k_max", 8))}
    settings["memberships"] = 8 * (job.get("algorithm") in _SOFT)
    out = None if cell.command == "sweep" else job.get("out")
    folds = 0 if cell.command in ("predict", "sweep") else 5
    return finish(peer_command(source=job["source"], out=out, method=method, folds=folds, **settings))


def _overhead(run: Finished) -> float:
    seconds = json.loads(run.output)["seconds"]
    return run.seconds - seconds.get("sweep", 0) - seconds.get("fit", 0)


def _row(cell: Cell, sizes: list[int], servers: Servers) -> str:
    small = _ours(cell, _SIZES[0], servers), _peer(cell, cell.peer, _SIZES[0], servers)  # these compile and warm up
    results = []
    for n_rows in dict.fromkeys(min(size, cell.most_rows) for size in sizes):
        method = cell.peer if n_rows <= cell.most_peer_rows else None
        ours, peer = _ours(cell, n_rows, servers), _peer(cell, method, n_rows, servers)
        text = f"{ours}; {'peer' if method else 'bare'} {peer}"
        if n_rows == _SIZES[0]:
            small = ours, _peer(cell, None, n_rows, servers) if cell.most_peer_rows < sizes[-1] else peer
        elif method:
            text += f": {'**slower**, ' * (ours.seconds > peer.seconds)}{peer.seconds / ours.seconds:.1f}×"
        else:
            ratio = max(_overhead(ours) - _overhead(small[0]), 0) / max(peer.seconds - small[1].seconds, 0.01)
            text += f": {'**over**, ' * (ratio > 3)}costs {ratio:.1f}×"
        results.append(text if n_rows in sizes else f"at {n_rows:,}: {text}")
    return f"| {cell.name} | {' | '.join(results)} |{' |' * (len(sizes) - len(results))}"


def _stages_row(cell: Cell, sizes: list[int], servers: Servers) -> str:
    _ours(cell, _SIZES[0], servers)  # compiles
    results = []
    for n_rows in sizes:
        ours = _ours(cell, min(n_rows, cell.most_rows), servers)
        slowest = sorted(json.loads(ours.output)["seconds"].items(), key=lambda stage: -stage[1])
        results.append(f"{ours}: {', '.join(f'{name} {seconds:.2f}' for name, seconds in slowest if seconds >= 0.01)}")
    return f"| {cell.name} | {' | '.join(results)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the cells whose names match one of these regular expressions")
    parser.add_argument("--rows", type=int, nargs="+", default=list(_SIZES[1:]), help="sizes besides 1,000 rows")
    parser.add_argument("--interface", choices=["cli", "python", "tracked"], help="instead of each cell's own")
    parser.add_argument("--stages", action="store_true", help="our seconds in each stage, and no peer")
    options = parser.parse_args()
    row = _stages_row if options.stages else _row
    sizes = [_SIZES[0], *options.rows]
    unslow_the_peers()
    os.environ.pop("PREFECT_API_URL", None)
    print(f"| Cell | {' | '.join(f'{size:,} rows' for size in sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for cell in CELLS:
        if not options.names or any(re.search(name, cell.name) for name in options.names):
            with ExitStack() as stack:
                try:
                    through = cell._replace(interface=options.interface or cell.interface)
                    print(row(through, sizes, Servers(stack)), flush=True)
                except RuntimeError as error:
                    print(f"| {cell.name} | **failed**: {error} |", flush=True)


main()
