"""The cells. Each differs in one thing from k-means with K = 8 on 8 z-scored features, Parquet to Parquet, by the CLI.

Those named "default" instead leave everything to the product, on a real table of numbers and categories.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Cell(NamedTuple):
    name: str
    options: Mapping[str, Any] = {}  # changes to the job; None removes an option
    peer: str | None = "kmeans"  # a method of peer_job.py; None where nothing else does the same work
    kind: str = "blobs"
    format: str = "parquet"
    command: str = "run"
    interface: str = "cli"  # or python, or tracked
    most_rows: int = 10**9  # a larger size is run at this many rows instead
    most_peer_rows: int = 10**9  # past this the peer needs minutes, so the cell stands beside bare reading and writing


def _algorithm(name: str, peer: str | None, limits: Mapping[str, Any] = {}, **options: Any) -> Cell:
    label = " ".join([name, *(str(options[key]) for key in ("metric", "linkage", "splitter") if key in options)])
    return Cell(label, {"algorithm": name, **options}, peer, **limits)


def _default(name: str, options: Mapping[str, Any] = {}, kind: str = "flights", **others: Any) -> Cell:
    """Every such run prepares, chooses, measures stability, profiles, learns rules, audits and checks its gates."""
    unset = {"algorithm": None, "scale": None, "k": None, "exclude": ["region", "household", "day", "won"]}
    peer = others.pop("peer", "kmeans sweep")
    limits = {} if name == kind or peer == "kmeans" else {"most_peer_rows": 100_000}  # one sweep of each table will do
    return Cell(f"default, {name}", unset | dict(options), peer, kind, **limits, **others)


_FEW_FEATURES = {"kind": "3 features"}
_DENSITY = {"k": None, "eps": "by size", "min_samples": 10}

CELLS = [
    Cell("kmeans"),
    Cell("kmeans, automatic K to 12", {"k": None, "k_max": 12}, "kmeans sweep"),
    _algorithm("soft-kmeans", None),
    _algorithm("fuzzy-cmeans", "fuzzy", {"most_peer_rows": 100_000}),
    _algorithm("gmm", "gmm", covariance="full"),
    Cell("gmm, automatic model and K", {"algorithm": "gmm", "k": None}, None),
    _algorithm("dbscan", "dbscan", _FEW_FEATURES, **_DENSITY),
    Cell("dbscan, automatic eps", {"algorithm": "dbscan", "k": None}, None, "3 features"),
    _algorithm("hdbscan", "hdbscan", _FEW_FEATURES | {"most_rows": 1_000_000}, k=None, min_samples=10),
    _algorithm("spanning-tree", None, _FEW_FEATURES | {"most_rows": 1_000_000}),
    _algorithm("graph", None, k=None),
    _algorithm("qt", None, _FEW_FEATURES | {"most_rows": 300_000}, k=None, threshold=0.3),
    _algorithm("agglomerative", "ward", _FEW_FEATURES | {"most_peer_rows": 100_000}, linkage="ward"),
    _algorithm("divisive", None, splitter="bisecting"),
    _algorithm("kmeans", None, metric="manhattan"),
    _algorithm("kmeans", None, metric="minkowski", p=3),
    _algorithm("kmeans", "kmeans", metric="cosine"),
    _algorithm("dbscan", "dbscan", _FEW_FEATURES | {"most_rows": 1_000_000}, metric="chebyshev", **_DENSITY),
    *(Cell(f"from {name}", format=name) for name in ("csv", "csv.gz", "jsonl", "arrow", "delta", "duckdb", "postgres")),
    Cell("from xlsx", format="xlsx", most_rows=100_000),
    Cell("keys only", {"keep": "keys"}),
    Cell("partitioned by fold", {"partition_by": "fold"}),
    Cell("to duckdb", {"write_to": "duckdb"}),
    Cell("to postgres", {"write_to": "postgres"}),
    Cell("to S3", {"out": "s3"}),
    Cell("sweep", {"k": None, "k_max": 12}, "kmeans sweep", command="sweep"),
    Cell("predict", {"k": None, "exclude": None}, "predict", command="predict"),
    Cell("folds", {"k": None, "exclude": None, "strata": "region"}, "strata", command="folds"),
    Cell("a continued run", command="continue"),
    Cell("one model for each of 12 regions", {"per": "region", "exclude": None}, None),
    Cell("Python API", {"out": None}, interface="python"),
    Cell("tracked flow", interface="tracked"),
    *(Cell(kind, kind=kind) for kind in ("skewed", "duplicated", "integers", "shuffled text keys", "text columns")),
    Cell("1 feature", kind="1 feature"),
    Cell("300 features", kind="300 features", most_rows=500_000),
    Cell("200 clusters", {"k": 200}, kind="many clusters", most_rows=1_000_000),
    _default("flights"),
    _default("wages", kind="wages"),
    _default("Python API", {"out": None}, interface="python"),
    _default("tracked flow", interface="tracked"),
    _default("K given", {"k": 8}, peer="kmeans"),
    _default("a continued run and its gates", command="continue"),
    _default("a continued run with history", {"write_to": "duckdb", "history": True}, command="continue"),
    _default("folds by group and target", {"group": "household", "target": "won", "test_share": 0.2}),
    _default("folds that leave clusters out", {"k": 8, "fold_scheme": "leave-cluster-out"}, peer="kmeans"),
    _default("folds by time", {"fold_scheme": "time", "time": "day"}),
    _default("folds that keep near rows together", {"near": "auto"}),
    _default("folds with a buffer", {"buffer": 0.02}),
]
