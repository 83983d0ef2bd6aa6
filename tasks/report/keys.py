"""Rows' keys as the report may show them: not at all, if they are names, addresses or telephone numbers."""

import polars as pl

from ...data.meaning.attributes import is_personal
from ...data.run.clustering import Description
from .wording import cell


def shown_keys(keys: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([key for key in keys if not is_personal(key.name, key)])


def key_texts(keys: pl.DataFrame) -> list[str]:
    """One for each row, or none at all."""
    return [", ".join(map(_text, row)) for row in shown_keys(keys).rows()]


def typical_keys(description: Description) -> list[tuple[str, list[str]]]:
    """A heading and a text for each cluster, for each column of the key."""
    names = shown_keys(description.sample.keys).columns
    return [(f"typical {name}", list(map(_text, description.clusters[f"typical_{name}"]))) for name in names]


def _text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else cell("typical_", value)
