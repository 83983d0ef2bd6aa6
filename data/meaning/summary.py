"""What is known of each cluster once it has been explained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from .traits import Trait

# The columns that clusters.parquet gains, with their types.
COLUMNS = dict.fromkeys(("name", "description", "rule"), pl.String) | dict.fromkeys(
    ("rule_precision", "rule_recall"), pl.Float64
)


class Explained(NamedTuple):
    """One cluster. Its first fields are `COLUMNS`."""

    name: str
    description: str
    rule: str | None
    rule_precision: float | None
    rule_recall: float | None
    id: int
    size: int
    stratum: int  # its number in `Meaning.profiles`
    traits: Sequence["Trait"]


@dataclass(frozen=True)
class Meaning:
    clusters: Mapping[str | None, Sequence[Explained]]  # by value of --per, in order of id
    profiles: pl.DataFrame  # by stratum
    asked: tuple[str, ...]  # the columns that --target and --describe name
    by_terms: bool  # whether the features are an embedding, so that only a text's terms can speak for them

    def rows_of(self, clusters: Sequence[Explained]) -> pl.DataFrame:
        """Their rows of the profiles."""
        return self.profiles.filter(pl.col("stratum").is_in([each.stratum for each in clusters]))


def column_name(name: str, label: str) -> str:
    """One of `COLUMNS`, unless --label-name has taken it."""
    return f"{label}_{name}" if name == label.lower() else name
