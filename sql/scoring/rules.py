"""The three assignment rules as SQL. Each gives every candidate a cost, and a row takes the first of the cheapest."""

import math
from collections.abc import Sequence

import numpy as np

from ...clustering.core.method import NOISE, Rule
from ...clustering.core.metrics import Metric
from ...clustering.mixture.gaussians import Precisions
from ...clustering.neighbours.distance import strict_bound
from ...clustering.rules.centre import NearestCentre
from ...clustering.rules.exemplar import NearestExemplar
from ...clustering.rules.gaussian import GaussianScore
from .dialects import Dialect, dot, extreme, minus, number, total
from .select import MAX_COLUMNS, Steps, too_large

STEPS = ("length", "unit", "cost", "least")
_NO_LENGTH = 1e-140  # not 0: for PostgreSQL every square is raised to a value that does not underflow


def count_terms(rule: Rule) -> int:
    """About how many products the rule's SQL has. Refuses a rule with more candidates than a step has columns."""
    if isinstance(rule, GaussianScore):
        return int(np.count_nonzero(rule.covariances) + rule.means.size) // 2
    points = rule.exemplars if isinstance(rule, NearestExemplar) else getattr(rule, "centres", np.empty(0))
    if len(points) > MAX_COLUMNS:
        raise too_large(f"it compares each row with {len(points):,} points, and the limit is {MAX_COLUMNS:,}")
    return points.size


def choose(steps: Steps, dialect: Dialect, rule: Rule, ids: np.ndarray, x: Sequence[str]) -> list[str]:
    """Add the rule's columns for the scaled columns `x`. Returns the WHEN clauses that give the published id."""
    match rule:
        case NearestCentre():
            x, length = _prepared(steps, dialect, rule.metric, x)
            costs = [_distance(dialect, x, centre, rule.metric.p) for centre in rule.centres]
            no_direction = [f"WHEN {length} < {number(_NO_LENGTH)} THEN {ids[0]}"] if length else []
            return no_direction + _cheapest(steps, costs, ids)
        case GaussianScore():
            return _cheapest(steps, _gaussian_costs(dialect, rule, x), ids)
        case NearestExemplar():
            return _nearest_exemplar(steps, dialect, rule, np.append(ids, NOISE)[rule.labels], x)
    raise NotImplementedError(f"No SQL for the rule {rule.kind}")


def _nearest_exemplar(
    steps: Steps, dialect: Dialect, rule: NearestExemplar, ids: np.ndarray, x: Sequence[str]
) -> list[str]:
    if not len(ids):
        return [f"WHEN TRUE THEN {NOISE}"]
    if rule.metric.name == "precomputed":
        return _cheapest(
            steps, [x[position] for position in rule.exemplars], ids, math.nextafter(rule.radius, math.inf)
        )
    x, _ = _prepared(steps, dialect, rule.metric, x)
    order = np.lexsort(rule.exemplars.T[::-1])
    costs = [_distance(dialect, x, exemplar, rule.metric.p) for exemplar in rule.exemplars[order]]
    return _cheapest(steps, costs, ids[order], strict_bound(rule.radius, rule.metric))


def _prepared(steps: Steps, dialect: Dialect, metric: Metric, x: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """The row as `Metric.prepare` leaves it, and for cosine the column of its length before."""
    if metric.globe_radius:
        latitude, longitude = (f"({value} * {number(math.pi / 180)})" for value in x)
        axes = (f"COS({latitude}) * COS({longitude})", f"COS({latitude}) * SIN({longitude})", f"SIN({latitude})")
        return steps.add("unit", [f"{number(metric.globe_radius)} * ({axis})" for axis in axes]), None
    if metric.name != "cosine":
        return x, None
    (length,) = steps.add("length", [f"SQRT({total([dialect.power(value, 2) for value in x])})"])
    return steps.add("unit", [f"CASE WHEN {length} > 0 THEN {value} / {length} ELSE 0 END" for value in x]), length


def _distance(dialect: Dialect, x: Sequence[str], point: np.ndarray, p: float) -> str:
    """Σ |x − point|ᵖ, or the largest |x − point| if p is infinite."""
    gaps = [minus(value, coordinate) for value, coordinate in zip(x, point, strict=True)]
    if p == math.inf:
        return extreme("GREATEST", [dialect.power(gap, 1) for gap in gaps])
    return total([dialect.power(gap, p) for gap in gaps])


def _gaussian_costs(dialect: Dialect, rule: GaussianScore, x: Sequence[str]) -> list[str]:
    """−2 ln(weight · density), less the constant that all components share."""
    precisions = Precisions.of(rule.covariances)
    costs = []
    for weight, mean, factor, log_determinant in zip(rule.weights, rule.means, *precisions, strict=True):
        gaps = [minus(value, coordinate) for value, coordinate in zip(x, mean, strict=True)]
        squares = [dialect.power(dot([gaps[j]] if rule.is_compact else gaps, row), 2) for j, row in enumerate(factor)]
        costs.append(minus(total(squares), 2 * math.log(weight) - log_determinant))
    return costs


def _cheapest(steps: Steps, costs: list[str], ids: np.ndarray, noise_from: float = math.inf) -> list[str]:
    names = steps.add("cost", costs)
    (least,) = steps.add("least", [extreme("LEAST", names)])
    noise = [f"WHEN {least} >= {number(noise_from)} THEN {NOISE}"] if noise_from < math.inf else []
    return noise + [f"WHEN {name} = {least} THEN {cluster}" for name, cluster in zip(names, ids, strict=True)]
