"""A saved model, transform included, as one SELECT of a table's columns and each row's cluster."""

from ...clustering.core.method import UNLABELLED
from ...sql.scoring import rules
from ...sql.scoring.dialects import DIALECTS, Dialect
from ...sql.scoring.select import SEGMENT, Steps, too_large
from ...sql.scoring.values import segment_among
from ...sql.text import literal
from . import transform_sql
from .model import Model, SegmentModel

__all__ = ["DIALECTS", "model_sql"]

MAX_TERMS = 50_000  # a few megabytes of text, which takes an engine seconds just to plan


def model_sql(model: Model, table: str, dialect: str = "duckdb") -> str:
    """One SELECT of `table`'s columns and the label and name that `model.predict` gives each row.

    A row is not labelled if it lacks too many features, has no segment, or holds a value that `predict` would refuse.
    """
    engine, steps = Dialect(dialect), Steps(["segment", *transform_sql.STEPS, *rules.STEPS, "label"])
    if (terms := sum(map(_count_terms, model.segments.values()))) > MAX_TERMS:
        raise too_large(f"it has {terms:,} terms, and the limit is {MAX_TERMS:,}")
    features = [feature for segment in model.segments.values() for feature in segment.transform.features]
    encoded = transform_sql.encode(steps, engine, features)
    if model.per is not None:
        steps.add("segment", [f"CASE {segment_among(engine.identifier(model.per), list(model.segments))} END"])
    for position, segment in enumerate(model.segments.values()):
        steps.segment = position
        own = [encoded[feature] for feature in segment.transform.features]
        scaled = transform_sql.scale(steps, engine, segment.transform, own)
        clauses = [f"WHEN {transform_sql.lacks_too_much(segment.transform, own)} THEN {UNLABELLED}"]
        clauses += rules.choose(steps, engine, segment.rule, segment.ids, scaled)
        (cluster,) = steps.add("label", [f"CASE {' '.join(clauses)} ELSE {UNLABELLED} END"])
    if model.per is not None:
        cluster = f"CASE WHEN {SEGMENT} IS NOT NULL THEN {cluster} ELSE {UNLABELLED} END"
    return engine.statement(steps, table, cluster, model.names.label, _naming(model, engine))


def _naming(model: Model, engine: Dialect) -> str | None:
    """The column of names, from that of ids."""
    if not model.name_column:
        return None
    label, by_segment = engine.identifier(model.names.label), []
    for segment in model.segments.values():
        cases = (f"WHEN {each} THEN {literal(name)}" for each, name in zip(segment.ids, segment.names, strict=False))
        by_segment.append(f"CASE {label} {' '.join(cases)} END" if segment.names else "CAST(NULL AS TEXT)")
    name = by_segment[0]
    if model.per is not None:
        position = f"CASE {segment_among(engine.identifier(model.per), list(model.segments))} END"
        name = f"CASE {position} {' '.join(f'WHEN {place} THEN {each}' for place, each in enumerate(by_segment))} END"
    return f"{name} AS {engine.identifier(model.name_column)}"


def _count_terms(segment: SegmentModel) -> int:
    transform = segment.transform
    scaling = transform.centre if transform.components is None else transform.components
    return rules.count_terms(segment.rule) + scaling.size
