"""Explain: a profile, a rule, a description and a name for every cluster, in two passes over all the segments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..clustering.conditions.sample import BinnedSample
from ..data.meaning.attributes import Attribute, attributes_of, columns_to_profile, is_embedding
from ..data.meaning.naming import generate_descriptions
from ..data.meaning.profiles import profile_table
from ..data.meaning.rules import MOST_CONDITIONS, Condition, find_rules, rule_sql, segment_sql
from ..data.meaning.strata import ClusterStrata, Drawn
from ..data.meaning.summary import COLUMNS, Explained, Meaning, column_name
from ..data.meaning.tally import Tally, tally
from ..data.meaning.traits import Trait, traits_of
from ..data.model.model import Model
from ..data.run.findings import Findings
from ..data.run.run import Run
from ..data.table.frames import polars_type
from ..data.table.table import Table
from .names import name_clusters, name_column
from .stage import stage

_EXACT_ROWS, _EXACT_VALUES = 100_000, 2**22  # within both, quantiles and terms are those of all the rows
_SAMPLE_ROWS, _SAMPLE_VALUES = 30_000, 2**20  # beyond, of a sample within both of these
_HEAD_ROWS, _LONG_TEXT, _TEXT_BYTES = 256, 100, 4  # a long text counts as a value for every few bytes
_SEARCH_ROWS = 12_000
_LEAST_QUOTA = 40  # sampled rows of each cluster, however many clusters there are
_MOST_SEARCHED = 48  # columns, the most telling first
_NEARLY_ALL = 0.95  # of a segment; what sets so large a cluster apart is really about the few other rows
_MOST_RULES = 256  # in a segment, for its largest clusters: each rule is tried on every row
_UNRULED_ROWS = 50_000  # of the segment's other clusters, which the rules only have to leave out


def _found(findings: Findings) -> str:
    segments = findings.meaning.clusters.values() if findings.meaning else ()
    return f"Clusters: {'; '.join([each.name for clusters in segments for each in clusters][:8]) or 'none'}."


@stage("explain", _found)
def explain(run: Run, findings: Findings, earlier: Model | None) -> Findings:
    """Add the profiles, and each cluster's name, description and rule. An id keeps its name in `earlier`."""
    job, source, model = run.job, findings.source, findings.model
    strata = ClusterStrata([each for each in findings.clusterings if each.description])
    if not model or findings.clusters is None:
        return findings
    columns = columns_to_profile(job, source.table.schema, model.features, source.key)
    prose = _long_texts(strata.clusterings[0].segment.table, columns)
    named = {*job.describe, *job.target, *model.columns}
    columns = [name for name in columns if name in named or name not in prose]
    width = len(columns) + sum(prose.get(name, 0) for name in columns) // _TEXT_BYTES
    drawn = strata.draw(columns or source.key, _quota(strata, width), job.row_weight, run.workers)
    attributes = list(attributes_of(job, drawn.rows, model.features, source.table.n_rows)) if columns else []
    plain = [each for each in attributes if each.kind != "text"]
    sample = _search_sample(strata, plain, drawn)
    rules = _rules(strata, plain, sample, source.schema.names, MOST_CONDITIONS - bool(model.per))
    totals = tally(strata, plain, rules, job.row_weight, run.workers)
    profiles = profile_table(strata, attributes, totals, drawn, sample)
    by_terms = any(map(is_embedding, model.features))
    if by_terms and plain == attributes and not any(each.role == "feature" for each in plain):
        run.note("An embedding says nothing in words. Pass --describe with the column of texts, to get their terms.")
    asked = tuple(each.name for each in attributes if each.is_asked)
    traits = traits_of(profiles, asked, {(plain[one].name, plain[other].name) for one, other in sample.alike_columns()})
    for stratum in np.flatnonzero(strata.sizes > _NEARLY_ALL * strata.totals(strata.sizes)).tolist():
        traits[stratum] = [trait._replace(strength=0) for trait in traits[stratum]]
    found = _explained(findings, strata, rules, totals, traits, by_terms)
    model, clusters = name_clusters(run, model, earlier, dict(found), by_terms)
    meaning = Meaning(clusters, profiles, asked, by_terms)
    return replace(
        findings,
        model=replace(model, name_column=name_column(run, source)),
        meaning=meaning,
        clusters=_with_meaning(findings.clusters, meaning, source.names.label),
        profiles=_published(profiles, findings.clusters, strata, source.names.label, model.per),
    )


def _long_texts(table: Table, columns: Sequence[str]) -> dict[str, int]:
    """The mean length of each column of long texts, by the first rows. They would fill the memory as a sample."""
    if not (texts := [name for name in columns if table.type_of(name) == pl.String]):
        return {}
    head = table.head(_HEAD_ROWS, texts)
    lengths = {column.name: int(column.alias("text").str.len_bytes().sum()) // head.height for column in head}
    return {name: length for name, length in lengths.items() if length > _LONG_TEXT}


def _quota(strata: ClusterStrata, n_values: int) -> int:
    """How many rows of each stratum to sample, if a row holds so many values."""
    n_rows, width = int(strata.sizes.sum()), max(n_values, 1)
    if n_rows <= min(_EXACT_ROWS, _EXACT_VALUES // width):
        return _EXACT_ROWS
    return max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // width) // int(np.count_nonzero(strata.sizes)), _LEAST_QUOTA)


def _search_sample(strata: ClusterStrata, attributes: Sequence[Attribute], drawn: Drawn) -> BinnedSample:
    counts = np.bincount(drawn.strata, minlength=len(strata.ids))
    quota = _SEARCH_ROWS if counts.sum() <= _SEARCH_ROWS else _SEARCH_ROWS // np.count_nonzero(counts)
    rates = np.minimum(max(quota, _LEAST_QUOTA) / np.maximum(counts, 1), 1)[drawn.strata]
    kept = np.flatnonzero(drawn.lots < rates)
    rows = drawn.rows[kept] if len(kept) < len(rates) else drawn.rows
    values = np.array([each.numbers(rows) for each in attributes]).reshape(len(attributes), len(kept))
    is_category = np.array([each.has_levels for each in attributes], bool)
    return BinnedSample(values, is_category, drawn.strata[kept], (drawn.weights / rates)[kept], strata.segment_of)


def _rules(
    strata: ClusterStrata,
    attributes: Sequence[Attribute],
    sample: BinnedSample,
    source_columns: Sequence[str],
    most: int,
) -> dict[int, list[Condition]]:
    """By stratum. They speak of the features alone, since those decide a row's cluster."""
    # DuckDB has no empty name, and of names that differ only in case it reads the first.
    sayable = set({name.lower(): name for name in reversed(source_columns) if name}.values())
    columns = [index for index, each in enumerate(attributes) if each.role == "feature" and each.column in sayable]
    by_size = np.lexsort((-strata.sizes * (strata.ids >= 0), strata.segment_of))
    wanted = np.sort(by_size[np.arange(len(by_size)) - strata.firsts[strata.segment_of] < _MOST_RULES])
    wanted = wanted[(strata.ids[wanted] >= 0) & (strata.sizes[wanted] > 0)]
    if not columns or not len(wanted):
        return {}
    if len(columns) > _MOST_SEARCHED:  # each cluster's best column comes before any cluster's second best
        distances = np.array([sample.distances(column)[wanted] for column in columns])
        ranks = (-distances).argsort(0, kind="stable").argsort(0).min(1)
        columns = sorted(np.take(columns, np.lexsort((-distances.max(1), ranks))[:_MOST_SEARCHED]))
    unruled = strata.ids >= 0
    unruled[wanted] = False
    sample = sample.thinned(unruled, _UNRULED_ROWS).of_columns(columns)
    found = find_rules(sample, [attributes[index] for index in columns], wanted, most)
    return dict(zip(wanted.tolist(), found, strict=True))


def _explained(
    findings: Findings,
    strata: ClusterStrata,
    rules: dict[int, list[Condition]],
    totals: Tally,
    traits: dict[int, list[Trait]],
    by_terms: bool,
) -> Iterator[tuple[str | None, list[Explained]]]:
    """Each segment's clusters, as yet without names."""
    per = findings.model.per if findings.model else None
    field = findings.source.table.schema.field(per) if per else None
    dtype, is_uuid = (polars_type(field), "uuid" in str(field.type)) if field else (pl.Null(), False)
    ids, sizes = strata.ids.tolist(), strata.sizes.tolist()
    hits, selected = totals.hits.tolist(), totals.selected.tolist()
    members = np.split(strata.clusters, (np.diff(strata.firsts) - 1).cumsum()[:-1])
    for clustering, own in zip(strata.clusterings, map(np.ndarray.tolist, members), strict=True):
        value = clustering.segment.value
        within, where = (segment_sql(per, value, dtype, is_uuid), f", where {per} is {value}") if per else (None, "")
        texts = generate_descriptions({ids[each]: traits[each] for each in own if sizes[each]}, by_terms)
        clusters = []
        for each in own:
            rule = (None, None, None)
            if each in rules:
                rule = rule_sql(rules[each], within), hits[each] / max(selected[each], 1), hits[each] / sizes[each]  # type: ignore[assignment]
            text = texts[ids[each]] + where if sizes[each] else "no rows"
            clusters.append(Explained("", text, *rule, ids[each], sizes[each], each, traits[each]))
        yield value, clusters


def _with_meaning(clusters: pl.DataFrame, meaning: Meaning, label: str) -> pl.DataFrame:
    rows = [each[: len(COLUMNS)] for segment in meaning.clusters.values() for each in segment]
    added = pl.DataFrame(rows, {column_name(name, label): dtype for name, dtype in COLUMNS.items()}, orient="row")
    columns, place = clusters.get_columns(), clusters.columns.index("spread") + 1
    return pl.DataFrame([*columns[:place], *added, *columns[place:]])


def _published(
    profiles: pl.DataFrame, clusters: pl.DataFrame, strata: ClusterStrata, label: str, per: str | None
) -> pl.DataFrame:
    """The profiles, headed as clusters.parquet is in place of their strata."""
    places = np.zeros(len(strata.ids), np.int64)
    places[strata.clusters] = np.arange(len(strata.clusters))
    rows, figures = places[profiles["stratum"].to_numpy()], profiles.drop("stratum")
    ids = clusters.get_column(label)[rows].alias("cluster" if label.lower() in figures.columns else label)
    if per is None:
        return pl.DataFrame([ids, *figures])
    values = clusters.to_series()[rows]
    is_taken = values.name.lower() in (ids.name.lower(), *figures.columns)
    return pl.DataFrame([values.alias(f"per_{per}") if is_taken else values, ids, *figures])
