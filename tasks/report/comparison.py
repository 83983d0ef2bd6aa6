"""The settings of `compare`, side by side."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from .markup import Html, card, joined, table

_MOST_SIZES = 8


def comparison_columns(comparison: pl.DataFrame) -> list[tuple[str, list[str]]]:
    """The figures of each setting as headed columns of plain text, for the terminal and the report alike."""
    rows = comparison.rows(named=True)
    return [
        ("#", [str(row["candidate"]) for row in rows]),
        ("K", ["" if row["k"] is None else str(row["k"]) for row in rows]),
        ("verdict", [row["verdict"] or "refused" for row in rows]),
        *((name, [_score(row[name]) for row in rows]) for name in ("stability", "silhouette")),
        ("sizes", [_sizes(row) for row in rows]),
        ("flags", [row["flags"] for row in rows]),
    ]


def agreement_columns(comparison: pl.DataFrame) -> list[tuple[str, list[str]]]:
    """The adjusted Rand index between each two settings, in the same form."""
    numbers = [str(number) for number in comparison["candidate"]]
    return [("agreement", numbers), *((n, list(map(_score, comparison[f"agreement_{n}"]))) for n in numbers)]


def comparison(settings: pl.DataFrame | None) -> Html | None:
    if settings is None:
        return None
    figures = table([*comparison_columns(settings), ("reason", settings["reason"].to_list())], words=[2, 5, 6, 7])
    stable = "Stability is how much of the clusters comes back when a fifth of the rows is left out, from 0 to 1."
    alike = "The adjusted Rand index: 1 for the same clusters, and about 0 for unrelated ones."
    return joined(
        [
            card("Settings", f"{stable} The rest of this page shows the first.", figures),
            card("Agreement", alike, table(agreement_columns(settings))),
        ]
    )


def _score(value: float | None) -> str:
    return "" if value is None else f"{value:z.2f}"


def _sizes(row: Mapping[str, Any]) -> str:
    sizes, noise = row["sizes"] or [], row["noise"] or 0
    total = sum(sizes) + noise
    shares = [f"{size / total:.0%}" if 200 * size > total else "<1%" for size in sizes]
    shown = shares if len(shares) <= _MOST_SIZES else [*shares[:3], "…", shares[-1]]
    return " ".join(shown) + (f", noise {noise / total:.0%}" if noise else "")
