"""The page: its sections in order, with the styles and the plotting library inside it."""

import base64
import zlib
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from ...clustering.jit.threads import parallel_ranges
from ...data.run.clustering import Clustering
from ...data.run.findings import Findings
from ...data.run.record import RunRecord
from . import overview
from .balance import balance
from .curves import curves
from .markup import Html, folded, joined, section, side_by_side, tag
from .movement import movement
from .profiles import heat_map, profiles, strata
from .scatter import pairs, scatters
from .structure import silhouettes, tree
from .wording import counted, headline, parameter_name

_ASSETS = Path(__file__).parent / "assets"
_DETAILED_SEGMENTS = 3
_LEVEL = 2  # as quick as zlib's level 1; level 6 would save a tenth of the size for twice the time
_PIECE = 2**19  # bytes of the library that one thread compresses at a time


def page(findings: Findings, record: RunRecord) -> bytes:
    body = joined([overview.header(record), _sections(findings, record)])
    values = {"title": tag("title", headline(record)), "body": body}
    values |= {kind: Html((_ASSETS / f"report.{kind}").read_text("utf-8")) for kind in ("css", "js")}
    # The library goes in as bytes: two megabytes are too many to copy about as text.
    before, after = (_ASSETS / "report.html").read_text("utf-8").split("{library}")
    library = _library() if ' class="chart">' in body else b""
    return library.join(half.format_map(values).encode(errors="replace") for half in (before, after))


def _sections(findings: Findings, record: RunRecord) -> Iterator[Html]:
    per = findings.model and findings.model.per
    if per:
        yield section("Segments", overview.segments(record, per), _largest_segments(findings, record, per))
    elif findings.clusterings:
        yield section("Clusters", _clusters(findings.clusterings[0]))
        if (sweep := record["sweep"]) and findings.sweep is not None:
            own = fitted.sweep if (fitted := findings.clusterings[0].fitted) else None
            title = f"The choice of {parameter_name(sweep['parameter'])}" + ", when the model was fitted" * (not own)
            earlier = None if own else overview.verdict(sweep | {"advice": []})
            yield section(title, earlier, curves(findings.sweep, sweep, own.k_distances if own else None))
    elif findings.clusters is not None:
        yield section("Strata", strata(findings.clusters))
    yield section(
        "Continuity and gates", side_by_side(overview.changes(record), overview.gates(record), kind="filling")
    )
    yield section("Movement", movement(findings))
    yield section("Folds", balance(record["folds"]))
    yield section("Dropped and imputed", overview.inputs(record))
    yield section("The job", overview.job(record))


def _clusters(clustering: Clustering) -> Html | None:
    description, totals = clustering.description, clustering.totals
    if not description or not totals:
        return None
    rows, uncertainty = scatters(description, clustering.segment.table.n_rows)
    return joined(
        [
            side_by_side(rows, silhouettes(description.sample), kind="leading"),
            profiles(description, totals),
            heat_map(description),
            tree(clustering),
            uncertainty,
            pairs(description),
        ]
    )


def _largest_segments(findings: Findings, record: RunRecord, per: str) -> Iterator[Html]:
    fitted = [pair for pair in zip(findings.clusterings, record["segments"] or (), strict=True) if pair[0].description]
    fitted.sort(key=lambda pair: -pair[1]["rows"])
    for rank, (clustering, found) in enumerate(fitted[:_DETAILED_SEGMENTS]):
        name = f"Where {per} is {overview.segment_name(clustering.segment.value)}"
        own = clustering.fitted.sweep if clustering.fitted else None
        sweep = own and curves(pl.DataFrame(own.curve).fill_nan(None), found["sweep"] or {}, own.k_distances)
        summary = [tag("b", name), f" · {counted(found['rows'], 'row')} in {counted(found['k'], 'cluster')}"]
        content = overview.verdict(found["sweep"]), _clusters(clustering), sweep, overview.changes(found)
        yield folded(summary, content, is_open=rank == 0)


def _library() -> bytes:
    """plotly.js as one raw DEFLATE stream, in base 64. The file is found without importing plotly, which is slow."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    source = memoryview((Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes())

    def compress(start: int, stop: int) -> bytes:
        compressor = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
        ending = zlib.Z_FINISH if stop == len(source) else zlib.Z_SYNC_FLUSH
        return compressor.compress(source[start:stop]) + compressor.flush(ending)

    return base64.b64encode(b"".join(parallel_ranges(compress, len(source), _PIECE)))
