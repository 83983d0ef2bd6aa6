"""The plotting library, as the page carries it."""

import base64
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_LEVEL = 2  # as quick as zlib's level 1; level 6 would save a tenth of the size for twice the time


@cache
def plotting_library() -> bytes:
    """plotly.js as a raw DEFLATE stream, in base 64. The file is found without importing plotly, which is slow."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    source = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    return base64.b64encode(zlib.compress(source, _LEVEL, -zlib.MAX_WBITS))
