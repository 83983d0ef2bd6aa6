"""Values as the names of hive folders, and the refusal of those that some reader would get back changed."""

import datetime
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from ...errors import InputError

MAX_PARTITIONS = 10_000  # beyond it readers spend their time listing folders
_NAME_BYTES = 255  # the longest folder name on common file systems

# The readers decode values but differ on names, and PyArrow skips folders that start with _ or a dot.
_UNSAFE_NAME = re.compile(r"^[_.]|[/\\?=\x00-\x1f]|%[0-9a-fA-F]{2}|^$")
# Text that some reader takes for a number, a boolean, a date or a time, if the whole column is like it.
_LOOKS_TYPED = re.compile(
    r"""[-+]?( (\d+\.?\d*|\.\d+)(e[-+]?\d+)? | 0x[\da-f]+ | 0b[01]+ | inf(inity)? | nan ) | true | false | epoch
    | \d+[-/.\ ]\d+[-/.\ ]\d+([T\ ].*)? | \d+:\d+[\d:.]*""",
    re.IGNORECASE | re.VERBOSE,
)


def check_partition_values(column: str, values: Iterable[Any]) -> None:
    """Refuse a partition column unless every reader gets each of its distinct `values` back from a folder's name."""
    distinct = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
    if fault := _fault(column, distinct):
        raise InputError(f'Cannot partition by "{column}": {fault}. Change that, or --partition-by another column.')


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def folder_name(column: str, value: Any) -> str:
    return f"{column}={quote(_text(value), safe='')}"


def _fault(column: str, values: list[Any]) -> str | None:
    if _UNSAFE_NAME.search(column):
        return "a folder's name cannot start with _ or a dot, or hold any of / \\ ? = %"
    if len(values) > MAX_PARTITIONS:
        return f"it has more than {MAX_PARTITIONS:,} distinct values, and each would be a folder"
    seen: dict[str, Any] = {}
    for value in values:
        if value is None or value in ("", "__HIVE_DEFAULT_PARTITION__"):
            return "it has null or empty values, which not every reader gets back from a folder's name"
        if not isinstance(value, str | int | datetime.date) or isinstance(value, datetime.datetime):
            return f"a folder's name holds only text, whole numbers, booleans and dates exactly, not {value}"
        name = folder_name(column, value)
        if len(name.encode()) > _NAME_BYTES:
            return f'the value "{value[:40] if isinstance(value, str) else value}…" is too long for a folder\'s name'
        # macOS ignores case, and Windows also a final dot.
        if (other := seen.setdefault(name.lower().rstrip("."), value)) != value:
            return f'"{other}" and "{value}" would share one folder on some file systems'
    texts = [_text(value) for value in values]
    changed = next((text for text in texts if not _survives_typing(text)), None)
    if changed is not None and all(_LOOKS_TYPED.fullmatch(text.strip()) for text in texts):
        return f'readers guess the type from the folders\' names, and would not all give "{changed}" back as it is'
    return None


def _survives_typing(text: str) -> bool:
    """Whether a reader that converts `text` gets a value that is still spelt that way."""
    if re.fullmatch(r"0|-?[1-9]\d*", text):
        return -(2**63) <= int(text) < 2**63
    return bool(re.fullmatch(r"true|false|[1-9]\d{3}-\d\d-\d\d", text))
