"""The values of a `--per` column, as the text that a model files its segments under."""

import numpy as np
import polars as pl

from ...errors import InputError


def segment_text(values: pl.Series) -> pl.Series:
    """A whole number reads the same as an integer, a float or a decimal. Bytes, and so uuids, are hexadecimal."""
    dtype = values.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
        raise InputError(f'Column "{values.name}" is of type {dtype}, which cannot name segments. Pass another --per.')
    if dtype == pl.Binary:
        return values.bin.encode("hex")
    text = (values.fill_nan(None) if dtype.is_float() else values).cast(pl.String)
    return text.str.replace(r"\.0+$", "") if dtype.is_float() or dtype.is_decimal() else text


def segment_positions(rows: pl.DataFrame, per: str | None) -> dict[str | None, np.ndarray]:
    """The positions of each segment's rows."""
    if per is None or not rows.height:
        return {None: np.arange(rows.height)}
    values = rows[per].alias("value")
    values = values.fill_nan(None) if values.dtype.is_float() else values
    groups = values.to_frame().with_row_index().group_by("value").agg("index")
    texts = segment_text(groups["value"].alias(per))
    return {text: positions.to_numpy() for text, positions in zip(texts, groups["index"], strict=True)}
