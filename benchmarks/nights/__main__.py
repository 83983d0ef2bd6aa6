"""Plays each table's honest nights into a folder, and tries half the breakages on night two and half on the last.

An honest night that is held is accepted, as its owner would. Prints a Markdown table, then what went wrong.
"""

import argparse
import tempfile
from collections import Counter
from itertools import islice
from typing import Any

import polars as pl

import clusterflow

from .breakages import broken
from .tables import TUNED, UNSEEN, Nights


def play(nights: Nights, breaks: bool, **options: Any) -> tuple[Counter[str], list[str]]:
    tally: Counter[str] = Counter()
    mistakes, tables = [], list(nights())
    with tempfile.TemporaryDirectory() as out:

        def held(rows: pl.DataFrame) -> clusterflow.GateError | None:
            try:
                clusterflow.run(rows, key="id", out=out, folds=0, **options)
            except clusterflow.GateError as error:
                return error
            return None

        published = clusterflow.run(tables[0], key="id", out=out, folds=0, **options).record
        for night, rows in enumerate(tables[1:], 1):
            if breaks and night in (1, len(tables) - 1):
                keys_persist = rows["id"].is_in(tables[night - 1]["id"].implode()).sum() > rows.height / 2
                catalogue = broken(rows, published["features"], keys_persist)
                for kind, column, table in islice(catalogue, int(night > 1), None, 2):
                    tally["broken"] += 1
                    if held(table):
                        tally["caught"] += 1
                    else:
                        mistakes.append(f"night {night}: published with {kind} {column}")
                        clusterflow.rollback(out, published["run_id"])
            tally["honest"] += 1
            if error := held(rows):
                tally["held"] += 1
                mistakes.append(f"night {night}: {error}")
                clusterflow.rollback(out, error.record["run_id"] if error.record else None)
            before, published = published, next(run for run in clusterflow.runs(out) if run["state"] == "latest")
            tally["changes of K"] += published["k"] != before["k"]
    return tally, mistakes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="parts of the tables' names; default: all")
    parser.add_argument("--scale", help="default: the product's")
    parser.add_argument("--honest", action="store_true", help="inject nothing")
    arguments = parser.parse_args()
    print("| Table | Breakages caught | Honest nights held | Changes of K |\n|---|---|---|---|")
    mistakes = []
    for group, tables in (("Tuned on", TUNED), ("Not tuned on", UNSEEN)):
        total: Counter[str] = Counter()
        for name, nights in tables.items():
            if not arguments.tables or any(part in name for part in arguments.tables):
                tally, wrong = play(nights, not arguments.honest, scale=arguments.scale, threads=1)
                total += tally
                mistakes += [f"{name}, {each}" for each in wrong]
                print(_row(name, tally), flush=True)
        if total:
            print(_row(f"**{group}**", total))
    print("", *mistakes, sep="\n")


def _row(name: str, tally: Counter[str]) -> str:
    pairs = (("caught", "broken"), ("held", "honest"))
    shares = [f"{tally[part]} of {tally[whole]} ({tally[part] / max(tally[whole], 1):.1%})" for part, whole in pairs]
    return f"| {name} | {' | '.join(shares)} | {tally['changes of K']} |"


if __name__ == "__main__":
    main()
