"""The page: its sections in order, with the styles and the plotting library inside it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ...data.meaning.summary import Meaning
from ...data.run.clustering import Clustering
from ...data.run.findings import Findings
from ...data.run.record import RunRecord
from ..each_segment import FEW_SEGMENTS, MOST_SEGMENTS
from . import overview
from .balance import balance
from .cards import cards
from .comparison import comparison
from .curves import curves
from .distributions import distributions
from .library import plotting_library
from .markup import Html, folded, joined, section, side_by_side, tag, the_rest
from .movement import movement
from .profiles import heat_map, profiles, strata
from .runner_up import runner_up
from .scatter import pairs, scatters
from .structure import silhouettes, tree
from .views import segment_mark
from .wording import counted, headline, parameter_name

_ASSETS = Path(__file__).parent / "assets"
_CHARTED_SEGMENTS = 12


def page(findings: Findings, record: RunRecord) -> bytes:
    first = Html(f"<!--cards-->{opening(findings, record)}<!--/cards-->")
    body = joined([overview.header(record), tag("div.opening", first), _sections(findings, record)])
    values: dict[str, str] = {"title": tag("title", headline(record)), "body": body}
    values |= {"css": asset("report.css") + asset("cards.css"), "js": asset("report.js")}
    # The library goes in as bytes: two megabytes are too many to copy about as text.
    before, after = asset("report.html").split("{library}")
    library = plotting_library() if ' class="chart">' in body else b""
    return library.join(half.format_map(values).encode(errors="replace") for half in (before, after))


def asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def opening(findings: Findings, record: RunRecord) -> Html:
    """The clusters' cards; under --per, those of the largest segments."""
    meaning, per = findings.meaning, findings.model and findings.model.per
    if not meaning:
        return Html()
    ranked = _by_size(findings, record)
    shown = ranked if len(findings.clusterings) <= MOST_SEGMENTS else ranked[:FEW_SEGMENTS]
    content = [
        [per and tag("h2", _heading(per, clustering, found)), cards(meaning, clustering)] for clustering, found in shown
    ]
    return joined(
        [content, (rest := the_rest(len(shown), len(ranked), "segments", "clusters.parquet")) and tag("p.key", rest)]
    )


def _sections(findings: Findings, record: RunRecord) -> Iterator[Html]:
    per, meaning = findings.model and findings.model.per, findings.meaning
    yield section("The settings, side by side", comparison(findings.comparison))
    if per:
        yield section("Segments", overview.segments(record, per), _segments(findings, record, per))
        yield section("How they were found", overview.evidence(record))
    elif findings.clusterings and meaning:
        clustering = findings.clusterings[0]
        yield section("What sets them apart", _profiles(meaning, clustering))
        yield section("The rows", _charts(meaning, clustering))
        yield section("How they were found", overview.evidence(record))
        if (sweep := record["sweep"]) and findings.sweep is not None:
            own = fitted.sweep if (fitted := clustering.fitted) else None
            title = f"The choice of {parameter_name(sweep['parameter'])}" + ", when the model was fitted" * (not own)
            earlier = None if own else overview.verdict(sweep | {"advice": []})
            other = runner_up(clustering, meaning.clusters[None], record["job"].get("seed", 0))
            yield section(title, earlier, other, curves(findings.sweep, sweep, own.k_distances if own else None))
    else:
        yield section("Strata", None if findings.clusters is None else strata(findings.clusters))
        yield section("The run", overview.evidence(record))
    yield section(
        "Continuity and gates", side_by_side(overview.changes(record), overview.gates(record), kind="filling")
    )
    yield section("Movement", movement(findings))
    yield section("Folds", balance(record["folds"], bool(per)))
    yield section("Dropped and imputed", overview.inputs(record))
    yield section("The job", overview.job(record))


def _profiles(meaning: Meaning, clustering: Clustering) -> Html:
    clusters = meaning.clusters[clustering.segment.value]
    assert clustering.description
    return joined([profiles(meaning, clusters, clustering.description), distributions(meaning, clusters)])


def _charts(meaning: Meaning, clustering: Clustering) -> Html:
    description, clusters = clustering.description, meaning.clusters[clustering.segment.value]
    assert description
    rows, uncertainty = scatters(description, clusters, clustering.segment.table.n_rows)
    first = side_by_side(rows, silhouettes(description.sample), kind="leading")
    return joined([first, heat_map(description, clusters), tree(clustering), uncertainty, pairs(description, clusters)])


def _by_size(findings: Findings, record: RunRecord) -> list[tuple[Clustering, Mapping[str, Any]]]:
    """Each clustering that has a model, with its part of the record."""
    parts: list[Any] = list(record["segments"] or ()) or [record]
    every = zip(findings.clusterings, parts, strict=True)
    return sorted((pair for pair in every if pair[0].description), key=lambda pair: -pair[1]["rows"])


def _heading(per: str, clustering: Clustering, found: Mapping[str, Any]) -> list[str]:
    name = f"Where {per} is {overview.segment_name(clustering.segment.value)}"
    return [tag("b", name), f" · {counted(found['rows'], 'row')} in {counted(found['k'], 'cluster')}"]


def _segments(findings: Findings, record: RunRecord, per: str) -> Iterator[Html]:
    """The evidence for each of a few segments, or for the largest of many. Those past the first few get no charts."""
    ranked, meaning = _by_size(findings, record), findings.meaning
    is_few = len(findings.clusterings) <= MOST_SEGMENTS
    for rank, (clustering, found) in enumerate(ranked if is_few else ranked[:FEW_SEGMENTS]):
        assert meaning
        content: list[Any] = [overview.verdict(found["sweep"]), overview.changes(found), _profiles(meaning, clustering)]
        if rank < _CHARTED_SEGMENTS:
            own = clustering.fitted.sweep if clustering.fitted else None
            content.append(_charts(meaning, clustering))
            content.append(
                own and curves(pl.DataFrame(own.curve).fill_nan(None), found["sweep"] or {}, own.k_distances)
            )
        yield Html(segment_mark(overview.segment_name(clustering.segment.value)))
        yield folded(_heading(per, clustering, found), content, is_open=rank == 0)
