"""How well the rules of a default run select their clusters, on each Parquet file of a folder.

python -m benchmarks.rules FOLDER
"""

import argparse
from pathlib import Path
from statistics import mean

import duckdb

import clusterflow


def mean_f1(file: Path) -> tuple[int, float]:
    """The number of clusters and their rules' mean F1, by what DuckDB selects. Stops if a rule claims otherwise."""
    result, scores = clusterflow.run(file, folds=0), []
    with duckdb.connect() as database:
        database.register("labels", result.labels.to_arrow())
        for row in result.clusters.iter_rows(named=True):
            counts = f"SELECT count(*), count(*) FILTER (cluster = {row['cluster']}) FROM labels WHERE {row['rule']}"
            ((selected, hits),) = database.sql(counts).fetchall()
            if (hits / selected, hits / row["size"]) != (row["rule_precision"], row["rule_recall"]):
                raise SystemExit(f"{file.name}: {row['rule']} selects {selected} rows, {hits} of them its own.")
            scores.append(2 * hits / (selected + row["size"]))
    if any(result.clusters[name].is_duplicated().any() for name in ("name", "description")):
        raise SystemExit(f"{file.name}: two names or descriptions are alike.")
    return len(scores), mean(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    scores = []
    for file in sorted(parser.parse_args().folder.glob("*.parquet")):
        k, score = mean_f1(file)
        scores.append(score)
        print(f"{file.stem:<16} K = {k:<3} F1 {score:.3f}")
    print(f"{'mean':<24} F1 {mean(scores):.3f}")


if __name__ == "__main__":
    main()
