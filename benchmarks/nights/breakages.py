"""A catalogue of the ways in which a night's table goes wrong."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl


def _some(share: float) -> pl.Expr:
    return pl.int_range(pl.len()).shuffle(1) < share * pl.len()


def _set(share: float, value: object) -> Callable[[pl.Expr], pl.Expr]:
    return lambda column: pl.when(_some(share)).then(pl.lit(value)).otherwise(column)


OF_A_NUMBER: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "times 100": lambda x: x * 100,
    "over 1,000": lambda x: x / 1000,
    "times 2.54": lambda x: x * 2.54,
    "a fifth times 100": lambda x: pl.when(_some(0.2)).then(x * 100).otherwise(x),
    "sign flipped": lambda x: -x,
    "3 deviations added": lambda x: x + 3 * x.std(),
    "90 % null": _set(0.9, None),
    "25 % null": _set(0.25, None),
    "90 % zero": _set(0.9, 0),
    "30 % zero": _set(0.3, 0),
    "5 % are -9999": _set(0.05, -9999),
    "capped at the upper quartile": lambda x: x.clip(upper_bound=x.quantile(0.75)),
    "one cell 99,999,999": lambda x: pl.when(pl.int_range(pl.len()) == 7).then(99_999_999).otherwise(x),
}
OF_A_CATEGORY: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "levels respelt": lambda x: x + " ",
    "40 % unknown": _set(0.4, "unknown"),
    "90 % null": _set(0.9, None),
}


def broken(rows: pl.DataFrame, features: Sequence[str], keys_persist: bool) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Each breakage's name, the column that it is in, and the broken table."""
    numbers = [name for name in features if rows[name].dtype.is_numeric()]
    for name in features:
        for kind, change in (OF_A_NUMBER if name in numbers else OF_A_CATEGORY).items():
            yield kind, name, rows.with_columns(change(pl.col(name)).alias(name))
        if keys_persist:
            yield "column shuffled", name, rows.with_columns(pl.col(name).shuffle(2))
    first, last = numbers[0], numbers[-1]
    yield "columns swapped", last, rows.with_columns(pl.col(first).alias(last), pl.col(last).alias(first))
    yield "45 % of rows lost", "", rows.filter(~_some(0.45))
    skewed = max(numbers, key=lambda name: rows[name].skew() or 0)
    yield "top tenth lost", skewed, rows.filter(pl.col(skewed).rank("ordinal").fill_null(0) <= 0.9 * pl.len())
    twice = pl.concat([rows, rows]).with_columns(
        pl.col("id").cast(str) + pl.when(pl.row_index() < rows.height).then(pl.lit("")).otherwise(pl.lit("b"))
    )
    yield "rows loaded twice", "", twice
    if keys_persist:
        yield "keys shuffled", "", rows.with_columns(pl.col("id").shuffle(3))
