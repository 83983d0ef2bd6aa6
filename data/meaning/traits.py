"""Traits: the few things that set each cluster apart, read from the profiles."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from .profiles import OTHER
from .values import in_words, percent, short_levels

_MOST_TRAITS = 10
_WORDS = {"low": "low", "high": "high", "middle": "medium"}
_MOMENTS = {"low": "early", "high": "late", "middle": "mid"}
_WORDS_BY_KIND = dict.fromkeys(("date", "timestamp", "time"), _MOMENTS)
_WORDS_BY_KIND["duration"] = {"low": "short", "high": "long", "middle": "medium"}
YES, _NO = {"true", "yes", "y", "t", "1"}, {"false", "no", "n", "f", "0"}
_MOST_OF_IT = 0.5  # of a cluster's rows, for a level to be what the cluster is
_SECOND_BEST = 0.6  # what a level's strength counts for otherwise, as in "hardly any" or "more often"


class Trait(NamedTuple):
    """One column's best claim to describe a cluster."""

    column: str
    kind: str  # an attribute's, "missing" or "term"
    role: str
    level: str | None
    direction: str
    strength: float
    value: float | None  # a median, or a share
    overall: float | None  # the same for the segment
    is_mean: bool  # whether those are means, because the medians are the same
    share_of_total: float | None  # of an amount
    short_level: str | None = None
    is_echo: bool = False  # whether a stronger trait of the cluster says much the same

    def phrase(self) -> str:
        """Such as "high income" or "plan gold"."""
        column, is_high = self.column, self.direction == "high"
        if self.kind == "term":
            return str(self.level)
        if self.kind == "missing":
            return f"{column} {'missing' if is_high else 'known'}"
        if not self.is_share:
            return f"{_WORDS_BY_KIND.get(self.kind, _WORDS)[self.direction]} {column}"
        share, level = self.value or 0, str(self.level).lower()
        if self.kind in ("flag", "boolean") or level in ("yes", "no"):
            if level in _NO:
                share, is_high = 1 - share, not is_high
            if is_high:
                return column if share >= _MOST_OF_IT else f"more {column}"
            return f"no {column}" if share < _MOST_OF_IT else f"less {column}"
        if is_high and share >= _MOST_OF_IT and column.lower() in str(self.short_level).lower().split():
            return str(self.short_level)
        if is_high:
            return f"{column} {'' if share >= _MOST_OF_IT else 'often '}{self.short_level}"
        return f"{column} {'not' if share < 0.1 else 'less often'} {self.short_level}"

    @property
    def is_share(self) -> bool:
        return self.level is not None or self.kind in ("flag", "missing")

    @property
    def figures(self) -> tuple[str, str]:
        """`value` and `overall`, written out."""
        own, overall = self.value or 0, self.overall or 0
        if self.is_share:
            return percent(own), percent(overall)
        return in_words(self.kind, self.value), in_words(self.kind, self.overall)


def traits_of(
    profiles: pl.DataFrame, asked: Collection[str], alike: Collection[tuple[str, str]]
) -> dict[int, list[Trait]]:
    """By stratum, the strongest first: of each role, a trait for each of a few columns; and all the terms.

    The `asked` columns are always among them. `alike` are the pairs of columns that rise and fall together.
    """
    kind, strength, gap = pl.col("kind"), pl.col("strength"), pl.col("missing") - pl.col("overall_missing")
    head = ["stratum", "column", "kind", "role", "level", "direction"]
    is_typical = (pl.col("direction") == "high") & (pl.col("share") >= _MOST_OF_IT)
    values = profiles.filter(
        kind != "example", pl.col("level").ne_missing(OTHER), (kind == "term") | (pl.col("missing") < 0.9)
    )
    # A yes-or-no column is told by its share of yes in every cluster, so that the clusters can be compared.
    level = pl.col("level").str.to_lowercase()
    is_binary = (level.is_in(list(YES)).any() & level.is_in(list(_NO)).any() & (pl.len() == 2)).over(
        "stratum", "column"
    )
    values = values.with_columns(is_binary=is_binary & level.is_not_null()).filter(
        ~pl.col("is_binary") | level.is_in(list(YES))
    )
    is_typical |= pl.col("is_binary") & ((pl.col("direction") == "low") == (pl.col("share") < _MOST_OF_IT))
    is_mean = (pl.col("median") == pl.col("overall_median")).fill_null(False)
    values = values.with_columns(kind=pl.when("is_binary").then(pl.lit("boolean")).otherwise(kind)).select(
        *head,
        strength=strength
        * pl.when(pl.col("level").is_null())
        .then(1 - pl.col("missing"))
        .otherwise(pl.when(is_typical | (kind == "term")).then(1).otherwise(_SECOND_BEST)),
        value=pl.coalesce("share", pl.when(is_mean | (kind == "flag")).then("mean"), "median"),
        overall=pl.coalesce(
            "overall_share", pl.when(is_mean | (kind == "flag")).then("overall_mean"), "overall_median"
        ),
        is_mean=is_mean & (kind != "flag"),
        share_of_total=pl.when(kind == "number").then("share_of_total"),
    )
    gaps = profiles.filter(gap > 0).with_columns(kind=pl.lit("missing"), level=None, direction=pl.lit("high"))
    gaps = gaps.select(
        *head, strength=gap, value="missing", overall="overall_missing", is_mean=False, share_of_total=None
    )
    ranked = pl.concat([values, gaps], how="vertical_relaxed").filter(kind != "term")
    # Of columns that do equally well, the one that takes the fewest letters to tell comes first.
    length = pl.col("column").str.len_chars() + pl.col("level").str.len_chars().fill_null(0)
    ranked = ranked.sort((strength * 50).round(), length, descending=[True, False], maintain_order=True)
    ranked = ranked.unique(["stratum", "column"], keep="first", maintain_order=True)
    is_asked = pl.col("column").is_in(list(asked))
    ranked = ranked.filter(is_asked | (pl.int_range(pl.len()).over("stratum", "role") < _MOST_TRAITS))
    levels = profiles.filter(kind == "category", level != OTHER).group_by("column").agg(pl.col("level").unique())
    short = {column: short_levels(own) for column, own in levels.rows()}
    traits: dict[int, list[Trait]] = defaultdict(list)
    for stratum, *fields in (*ranked.rows(), *values.filter(kind == "term").rows()):
        column, own_level, earlier = fields[0], fields[3], traits[stratum]
        trait = Trait(*fields, short_level=short.get(column, {}).get(own_level, own_level))  # type: ignore[misc]
        is_echo = any(_says_the_same(each, trait, alike) for each in earlier)
        earlier.append(trait._replace(is_echo=True) if is_echo else trait)
    return traits


def _says_the_same(one: Trait, other: Trait, alike: Collection[tuple[str, str]]) -> bool:
    """Two levels that as many rows hold, in the cluster and outside it, are taken to be held by the same rows."""
    if one.role != other.role or other.kind == "term":
        return False
    is_twin = one.is_share and (one.value, one.overall) == (other.value, other.overall)
    return is_twin or (one.column, other.column) in alike


def distinct_terms(traits: list[Trait]) -> list[Trait]:
    """The terms that add a word. A pair of words takes the place of one of them that mostly comes in that pair."""
    terms = [trait for trait in traits if trait.kind == "term"]
    kept: list[Trait] = []
    for term in terms:
        pairs = (each for each in terms if term.level in str(each.level).split() and each is not term)
        best = next((each for each in pairs if (each.value or 0) >= 0.6 * (term.value or 0)), term)
        said = {word[:5] for each in kept for word in str(each.level).split()}
        if said.isdisjoint(word[:5] for word in str(best.level).split()):
            kept.append(best)
    return kept
