"""A fitted model, transform included, as one SELECT of a table's columns and each row's cluster."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...clustering.core.method import UNLABELLED, Rule
from . import features, rules
from .dialects import DIALECTS, Dialect, total
from .features import Input, Scaling
from .select import SEGMENT, Steps, too_large

__all__ = ["DIALECTS", "Input", "Scaling", "Segment", "select_labels"]

MAX_TERMS = 50_000  # a few megabytes of text, which takes an engine seconds just to plan


class Segment(NamedTuple):
    scaling: Scaling
    rule: Rule
    ids: np.ndarray  # the published id of each of the rule's clusters


def select_labels(
    segments: Mapping[str | None, Segment], per: str | None, label: str, table: str, dialect_name: str, largest: float
) -> str:
    """`segments` has a model for each value of the column `per`, as text, or just one under None.

    A row is not labelled if it lacks too many features, has no segment, or holds a value of `largest` or more.
    """
    dialect, steps = Dialect(dialect_name), Steps(["segment", *features.STEPS, *rules.STEPS, "label"])
    if (terms := sum(map(_count_terms, segments.values()))) > MAX_TERMS:
        raise too_large(f"it has {terms:,} terms, and the limit is {MAX_TERMS:,}")
    inputs = dict.fromkeys(feature for segment in segments.values() for feature in segment.scaling.inputs)
    encoded = {feature: features.encode(steps, dialect, feature, largest) for feature in inputs}
    if per is not None:
        steps.add("segment", [f"CASE {features.segment_among(dialect.identifier(per), list(segments))} END"])
    for position, (scaling, rule, ids) in enumerate(segments.values()):
        steps.segment = position
        own = [encoded[feature] for feature in scaling.inputs]
        clauses = [f"WHEN {total([feature.lack for feature in own])} > {scaling.max_missing} THEN {UNLABELLED}"]
        clauses += rules.choose(steps, dialect, rule, ids, features.scale(steps, dialect, scaling, own))
        (cluster,) = steps.add("label", [f"CASE {' '.join(clauses)} ELSE {UNLABELLED} END"])
    result = cluster if per is None else f"CASE WHEN {SEGMENT} IS NOT NULL THEN {cluster} ELSE {UNLABELLED} END"
    return dialect.statement(steps, table, result, label)


def _count_terms(segment: Segment) -> int:
    scaling = segment.scaling
    return rules.count_terms(segment.rule) + (scaling.centre if scaling.components is None else scaling.components).size
