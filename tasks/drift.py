"""Drift: sketch tonight's features, and compare them with the published run's, or with those that a model fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..data.drift.comparison import TABLE, Comparison, Mix
from ..data.drift.limits import Usual
from ..data.drift.measures import Change
from ..data.drift.memory import Memory, cluster_sizes
from ..data.drift.sketch import Sketch
from ..data.model.features import Feature
from ..data.model.transform import source_columns
from ..data.run.findings import Drift, Findings
from ..data.run.run import Baseline, Run
from ..data.store.stored_run import StoredRun
from ..data.table.frames import as_polars, comparable
from ..data.table.row_hashes import hash_rows
from ..data.table.segments import segment_text
from .stage import stage

_SAMPLE_ROWS = (2_000, 20_000)  # the fewest and the most; between them, as many as make _SAMPLE_VALUES
_SAMPLE_VALUES = 2**21
_SAME_TABLE = 0.8  # of the fitted keys; `predict` on fewer of them is on a subset, which may differ from the whole
_ENOUGH_OUTLIERS = 10
_TIMELINE_RUNS, _TIMELINE_CLUSTERS = 90, 40


def _found(findings: Findings) -> str:
    name, size = max(findings.drift.distances.items(), key=lambda entry: entry[1], default=(None, 0))
    return f'"{name}" drifted most, by {size:.2g}.' if name else "There is no earlier table to compare with."


@stage("drift", _found)
def measure_drift(run: Run, findings: Findings, baseline: Baseline) -> Findings:
    """Compare each feature, and the row count, with the published run."""
    published, memory = baseline.comparable, Memory.read(baseline.comparable)
    sketch = _sketch(run, findings)[0]
    for feature in findings.features.selected:
        if feature.kind == "number" and not feature.log_knee:
            profile = findings.features.profiles[feature.name]
            sketch = sketch.with_range(feature.name, profile.low, profile.high)
    drift = Drift(replace(memory, sketch=sketch))
    if published and (before := memory.sketch or _sketch_of_labels(published, findings.features.selected)):
        comparison = Comparison(before, sketch, memory.usual, {*run.job.allow_drift, *_reread(findings, baseline)})
        distributions = comparison.distributions(_mix(published, findings))
        disorder, growth = comparison.disorder(), comparison.growth()
        tomorrows = replace(memory, sketch=sketch, usual=memory.usual.with_night(comparison.sizes))
        drift = Drift(tomorrows, comparison.distances(), distributions, disorder, growth, memory.usual)
    return _with_drift(run, findings, drift, published)


@stage("resemblance", _found)
def measure_resemblance(run: Run, findings: Findings, baseline: Baseline, origin: StoredRun) -> Findings:
    """Compare rows that were only labelled with those of the run `origin`, which fitted the model."""
    features = findings.features.selected
    if any(feature.kind == "distances" for feature in features):
        return findings
    memory, (sketch, sample) = Memory.read(baseline.published), _sketch(run, findings)
    fitted = (
        Memory.read(origin).sketch or _sketch_of_labels(origin, features) or Sketch(origin.record["rows"], None, [])
    )
    comparison = Comparison(fitted, sketch, memory.usual, run.job.allow_drift)
    is_whole = min(comparison.kept_keys, sketch.rows / fitted.rows) >= _SAME_TABLE
    measured = ("nulls", *(("piles", "codes", "levels", "location", "spread") if is_whole else ()))
    excesses = [*comparison.strangeness(), *comparison.distributions(_mix(origin, findings), measured)]
    usual = origin.record["noise"] / origin.record["rows"]
    share = float(sample[findings.source.names.outlier].fill_null(False).to_numpy().mean())
    if not run.job.allow_drift:  # a column that may drift may make outliers
        words = f"{share:.0%} of the rows are outliers, against {max(usual, 0.001):.1%} when fitted"
        outliers = Change("strangeness", max(share - usual, 0), _ENOUGH_OUTLIERS / sample.height, words)
        excesses.append(comparison.judge(TABLE, outliers))
    # These are distances from the fitted rows, not steps. Only one that was accepted is allowed again, while it lasts.
    accepted = Usual().with_night(comparison.beyond_defaults)
    drift = Drift(replace(memory, sketch=None, usual=accepted), comparison.distances(), excesses)
    return _with_drift(run, findings, drift, baseline.published)


def _with_drift(run: Run, findings: Findings, drift: Drift, published: StoredRun | None) -> Findings:
    """The findings with `drift`, whose timeline gains this run."""
    assert drift.memory
    earlier = drift.memory.timeline or ([_moment(published.id, published.record)] if published else [])
    timeline = [*earlier, _moment(run.id, findings.summary)][-_TIMELINE_RUNS:]
    return replace(findings, drift=replace(drift, memory=replace(drift.memory, timeline=timeline)))


def _moment(run_id: str, summary: Mapping[str, Any]) -> dict[str, Any]:
    largest = sorted(cluster_sizes(summary), key=lambda cluster: -cluster[2])[:_TIMELINE_CLUSTERS]
    return {"run_id": run_id, "sizes": largest}


def _reread(findings: Findings, baseline: Baseline) -> list[str]:
    """The features whose values an edit of the job has made to mean something else, as with --null."""
    was = {
        each.name: (each.kind, each.missing_codes) for each in (baseline.earlier.features if baseline.earlier else ())
    }
    now = {each.name: (each.kind, each.missing_codes) for each in findings.features.selected}
    return [name for name in now if was.get(name, now[name]) != now[name]]


def _mix(before: StoredRun, findings: Findings) -> Mix | None:
    """What may have changed in the mix of the rows, with no column at fault."""
    was, now = ({each["value"] for each in summary["segments"] or ()} for summary in (before.record, findings.summary))
    return "segments" if was != now else "clusters" if _has_real_groups(before, findings) else None


def _has_real_groups(before: StoredRun, findings: Findings) -> bool:
    """Whether the clusters were clearly apart, or tonight's new ones are made of new rows."""
    if (before.record["sweep"] or {}).get("verdict") == "clear":
        return True
    if findings.moves is None or not (changes := findings.summary["changes"]) or not changes["new"]:
        return False
    arrivals = findings.moves.filter(pl.col("to").is_in(changes["new"]))
    return arrivals.filter(pl.col("from").is_null())["rows"].sum() > arrivals["rows"].sum() / 2


def _sketch(run: Run, findings: Findings) -> tuple[Sketch, pl.DataFrame]:
    """The sketch of the labelled table, and the sample that it was made of."""
    table, source, features = findings.table, findings.source, findings.features.selected
    assert table
    positions = table.sample(source.key, _sample_size(features), 0)
    group = [*filter(None, [run.job.per]), source.names.label]
    flags = [*group, *({source.names.outlier} & set(findings.added_columns))]
    sample = table.take(positions, [*source.key, *source_columns(features), *flags])
    return _sketch_of(sample, table.n_rows, source.own_key, group, features), sample


def _sketch_of_labels(run: StoredRun, features: Sequence[Feature]) -> Sketch | None:
    """For a run that stored no sketch, one made of its published rows, if it has them and they hold the features."""
    features = [feature for feature in features if feature.name in run.record["features"]]
    if run.job.keep != "all" or not features or not (run.folder / "labels").exists():
        return None
    key, group, n_rows = run.record["key"], [*filter(None, [run.job.per]), run.names.label], run.record["rows"]
    ceiling = min(int(_sample_size(features) / n_rows * 2**64), 2**64 - 1)
    pieces = map(as_polars, run.labels(list(dict.fromkeys([*key, *source_columns(features), *group]))))
    sample = pl.concat(piece.filter(_hashes(piece, key) <= ceiling) for piece in pieces)
    return _sketch_of(sample, n_rows, run.job.key, group, features)


def _sketch_of(
    sample: pl.DataFrame, n_rows: int, key: Sequence[str], group: Sequence[str], features: Sequence[Feature]
) -> Sketch:
    texts = {feature.name for feature in features if feature.kind == "category"}
    hashes = _hashes(sample, key) if key else None
    columns = {name: sample[name] for name in source_columns(features)}
    for feature in (feature for feature in features if feature.missing_codes):
        columns[feature.name] = sample[feature.name].alias("values").set(feature.is_coded(sample[feature.name]), None)
    texts_of_group = [segment_text(sample[name].alias("values")).fill_null("") for name in group]
    groups = pl.select(pl.concat_str(texts_of_group, separator=": ")).to_series()
    return Sketch.of(pl.DataFrame(columns), n_rows, hashes, groups, texts)


def _hashes(rows: pl.DataFrame, key: Sequence[str]) -> np.ndarray:
    return hash_rows(comparable(rows[list(key)]), np.zeros(rows.height))


def _sample_size(features: Sequence[Feature]) -> int:
    return int(np.clip(_SAMPLE_VALUES // sum(feature.length for feature in features), *_SAMPLE_ROWS))
