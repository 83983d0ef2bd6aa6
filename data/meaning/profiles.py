"""profiles.parquet: each cluster against its segment, column by column and level by level."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from ...clustering.conditions.sample import BinnedSample
from ...clustering.jit.threads import parallel_map
from ...sql.text import literal, template
from ..table.queries import as_rows, query
from .attributes import Attribute
from .strata import ClusterStrata, Drawn
from .tally import Tally, level_starts

OTHER = "(other)"
QUANTILES = ("p05", "q1", "median", "q3", "p95")
SCHEMA = pl.Schema(
    {"stratum": pl.Int64}
    | dict.fromkeys(("column", "level", "kind", "role"), pl.String)
    | {"rank": pl.Int32, "strength": pl.Float64, "direction": pl.String}
    | dict.fromkeys(("rows", "missing", "overall_missing", "share", "overall_share", "lift"), pl.Float64)
    | dict.fromkeys(("mean", *QUANTILES, "overall_mean", "overall_median", "share_of_total"), pl.Float64)
)

_MIDDLE = 0.5  # a cluster is in the middle if its lesser shift is this much of its greater one
_QUERY_COLUMNS = 4
_MOST_TERMS, _MOST_EXAMPLES = 12, 3
_TERM_COLUMNS = ("stratum", "kind", "level", "score", "rows", "share", "overall_share")
_TEXT_LENGTH, _EXAMPLE_LENGTH = 2000, 240  # characters that are read, and shown
_STOP_WORDS = """a about after all also am an and any are as at be been but by can could did do does for from get had
has have he her here his how i i'd i'm i've if in into is it it's its just like me my of on or our please she should so
some than that the their them then there these they this to us was we were what what's when where which who why will
with would you your both got may that's there's"""


def profile_table(
    strata: ClusterStrata, attributes: Sequence[Attribute], totals: Tally, drawn: Drawn, sample: BinnedSample
) -> pl.DataFrame:
    """Rows in the order of clusters.parquet, then of falling strength. `sample` has all the attributes but text."""
    plain = [each for each in attributes if each.kind != "text"]
    frames = [
        *_numbers(strata, plain, totals, drawn, sample),
        *_levels(strata, plain, totals),
        *(_terms(strata, each, drawn) for each in attributes if each.kind == "text"),
    ]
    place = np.full(len(strata.ids), -1)
    place[strata.clusters] = np.arange(len(strata.clusters))
    rows = pl.concat([pl.DataFrame(schema=SCHEMA), *frames], how="diagonal_relaxed").fill_nan(None)
    rows = rows.with_columns(place=place[rows["stratum"].to_numpy()], top=pl.max("strength").over("stratum", "column"))
    rows = rows.filter(pl.col("place") >= 0).with_columns(pl.col("top").fill_null(0).round(9))
    rows = rows.sort("place", "top", "column", descending=[False, True, False], maintain_order=True)
    number = pl.struct("place", "column").rle_id()
    return rows.with_columns(rank=number - number.min().over("place") + 1).select(SCHEMA.names()).cast(SCHEMA)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom != 0)


def _frame(n_strata: int, heads: Sequence[tuple[Attribute, str | None]], **figures: np.ndarray) -> pl.DataFrame:
    """`figures` are (strata, heads), and a head is an attribute with one of its levels or none."""
    words = [(each.name, level, each.kind, each.role) for each, level in heads]
    frame = pl.DataFrame(words, dict.fromkeys(("column", "level", "kind", "role"), pl.String), orient="row")
    strata, places = np.divmod(np.arange(n_strata * len(heads)), len(heads))
    return frame[places].with_columns(stratum=strata, **{name: each.ravel() for name, each in figures.items()})


def _missing(strata: ClusterStrata, mass: np.ndarray, counts: np.ndarray) -> dict[str, np.ndarray]:
    shares = _ratio(counts, mass[:, None]), _ratio(strata.totals(counts), strata.totals(mass)[:, None])
    return {name: (1 - share).round(12) for name, share in zip(("missing", "overall_missing"), shares, strict=True)}


def _numbers(
    strata: ClusterStrata, attributes: Sequence[Attribute], totals: Tally, drawn: Drawn, sample: BinnedSample
) -> Iterator[pl.DataFrame]:
    if not (columns := [index for index, each in enumerate(attributes) if not each.has_levels]):
        return
    chosen = [attributes[index] for index in columns]
    own, overall = _quantiles(strata, chosen, drawn)
    above, below = np.transpose([sample.shifts(index) for index in columns], (1, 2, 0))
    is_middle = np.minimum(above, below) > _MIDDLE * np.maximum(above, below)
    whole = strata.totals(totals.sums)
    mean, overall_mean = _ratio(totals.sums, totals.counts), _ratio(whole, strata.totals(totals.counts))
    is_amount = np.array([each.kind in ("number", "flag", "duration") for each in chosen]) & ~(overall[..., 0] < 0)
    frame = _frame(
        len(mean),
        [(each, None) for each in chosen],
        strength=np.where(is_middle, 0.75 * (above + below), np.maximum(above, below)).round(9),
        direction=np.where(is_middle, 2, above > below),
        rows=totals.counts,
        **_missing(strata, totals.mass, totals.counts),
        lift=_ratio(mean, overall_mean * is_amount),
        mean=mean,
        **{name: own[..., index] for index, name in enumerate(QUANTILES)},
        overall_mean=overall_mean,
        overall_median=overall[..., 2],
        share_of_total=_ratio(totals.sums, whole * is_amount),
    )
    yield frame.with_columns(direction=pl.Series(["low", "high", "middle"])[frame["direction"]])


def _quantiles(strata: ClusterStrata, attributes: Sequence[Attribute], drawn: Drawn) -> tuple[np.ndarray, np.ndarray]:
    """(strata, attributes, QUANTILES) twice: of each stratum, and of its segment."""
    n_strata, segments = len(strata.ids), strata.segment_of[drawn.strata]
    heaviest = np.zeros(len(strata.clusterings))
    np.maximum.at(heaviest, segments, drawn.weights)
    # Thinned to one rate, a segment's rows are an even sample of it, which is listed as one more stratum.
    even = np.flatnonzero(drawn.lots * heaviest[segments] < drawn.weights)
    groups = np.concatenate([drawn.strata, n_strata + segments[even]])
    found = np.full((n_strata + len(heaviest), len(attributes), len(QUANTILES)), np.nan)

    def measure(first: int) -> None:
        values = (each.measured(drawn.rows, each.numbers(drawn.rows)) for each in attributes[first:][:_QUERY_COLUMNS])
        rows = as_rows([np.concatenate([each, each[even]]) for each in values], stratum=groups)
        present, *lists = query(template("profiles/quantiles.sql"), rows)
        for index, column in enumerate(lists, first):
            found[present.to_numpy(), index] = column.cast(pl.Array(pl.Float64, len(QUANTILES))).to_numpy()

    parallel_map(measure, range(0, len(attributes), _QUERY_COLUMNS))
    return found[:n_strata], found[n_strata + strata.segment_of]


def _levels(strata: ClusterStrata, attributes: Sequence[Attribute], totals: Tally) -> Iterator[pl.DataFrame]:
    heads = [(each, level) for each in attributes if each.has_levels for level in (*each.levels, OTHER)]
    if not heads:
        return
    starts, held, mass = level_starts(attributes), totals.levels, totals.mass[:, None]
    whole, whole_mass = strata.totals(held), strata.totals(mass)
    share, overall_share = _ratio(held, mass), _ratio(whole, whole_mass)
    gap = np.nan_to_num(share - _ratio(whole - held, whole_mass - mass))
    known = np.repeat(np.add.reduceat(held, starts[:-1], axis=1), np.diff(starts), axis=1)
    frame = _frame(
        len(held),
        heads,
        strength=abs(gap).round(9),
        direction=gap > 0,
        rows=held,
        **_missing(strata, totals.mass, known),
        share=share,
        overall_share=overall_share,
        lift=_ratio(share, overall_share),
        share_of_total=_ratio(held, whole),
    )
    direction = pl.when("direction").then(pl.lit("high")).otherwise(pl.lit("low"))
    yield frame.filter(pl.col("overall_share") > 0).with_columns(direction=direction)


def _terms(strata: ClusterStrata, attribute: Attribute, drawn: Drawn) -> pl.DataFrame:
    text = drawn.rows.get_column(attribute.column).alias("text").cast(pl.String).str.head(_TEXT_LENGTH)
    columns = {"stratum": drawn.strata, "segment": strata.segment_of[drawn.strata], "weight": drawn.weights}
    statement = template("profiles/terms.sql").format(
        stop_words=", ".join(map(literal, _STOP_WORDS.split())), most_terms=_MOST_TERMS, most_examples=_MOST_EXAMPLES
    )
    found = query(statement, pl.DataFrame(columns | {"text": text}).with_row_index("id"))
    frame = pl.DataFrame(dict(zip(_TERM_COLUMNS, found, strict=True)))
    level, share, overall = pl.col("level"), pl.col("share"), pl.col("overall_share")
    return frame.drop("score").with_columns(
        level=pl.when(level.str.len_chars() > _EXAMPLE_LENGTH)
        .then(level.str.head(_EXAMPLE_LENGTH) + "…")
        .otherwise(level),
        column=pl.lit(attribute.name),
        role=pl.lit(attribute.role),
        strength=(share - overall).round(9),
        direction=pl.when(share.is_not_null()).then(pl.lit("high")),
        lift=share / overall,
    )
