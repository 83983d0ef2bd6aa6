"""The transform as SQL: from a table's columns to scaled numbers, step for step as `Transform.apply` goes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sql.scoring.dialects import Dialect, dot, double, minus, number, total
from ...sql.scoring.select import Steps
from ...sql.scoring.values import position_among
from ...sql.text import literal
from .features import MOST_DEGREES, PERIODS, Feature
from .tails import SOFTNESS
from .transform import LARGEST_VALUE, Transform

STEPS = ("clock", "number", "lack", "scaled", "estimated", "rotated")
_UNUSABLE = 10**6  # counts as more missing features than any row may have
_CODED = -1
_PADDED_CLOCK = "^([01][0-9]|2[0-4]):[0-5][0-9]:([0-5][0-9]([.][0-9]+)?:)?00$"


class Encoded(NamedTuple):
    values: list[str]  # meaningful only where `lack` is 0
    lack: str  # 0; 1 if the feature is missing; _CODED for a code; _UNUSABLE where `predict` would refuse the row


def encode(steps: Steps, dialect: Dialect, features: Sequence[Feature]) -> dict[Feature, Encoded]:
    """Add the columns that read the features. Those that differ only in what comes after the reading share them."""
    read: dict[Feature, Encoded] = {}
    encoded = {}
    for feature in features:
        plain = Feature(
            feature.name, feature.kind, feature.levels, feature.length, None, feature.missing_codes, feature.partner
        )
        values, lack = read[plain] = read.get(plain) or _read(steps, dialect, plain)
        if feature.log_knee:
            values = [f"SIGN({value}) * LN(1 + ABS({value}) / {number(feature.log_knee)})" for value in values]
        encoded[feature] = Encoded(values, lack)
    return encoded


def _read(steps: Steps, dialect: Dialect, feature: Feature) -> Encoded:
    numbers = steps.add("number", _numbers(steps, dialect, feature))
    (lack,) = steps.add("lack", [_lack(dialect, feature, numbers)])
    if feature.kind == "category":
        numbers = [double(f"CASE WHEN {numbers[0]} = {level} THEN 1 ELSE 0 END") for level in range(feature.width)]
    elif feature.kind in PERIODS:
        angle, *latitude = (f"{name} * {number(2 * math.pi / PERIODS[feature.kind])}" for name in numbers)
        radius = f" * COS({latitude[0]})" if latitude else ""
        numbers = [f"COS({angle}){radius}", f"SIN({angle}){radius}"][-feature.width :]
    return Encoded(numbers, lack)


def lacks_too_much(transform: Transform, encoded: Sequence[Encoded]) -> str:
    """The condition under which a row is not labelled."""
    counted = "GREATEST({}, 0)" if transform.missing == "impute" else "ABS({})"
    pairs = zip(transform.features, encoded, strict=True)
    lacks = [counted.format(own.lack) if feature.missing_codes else own.lack for feature, own in pairs]
    return f"{total(lacks)} > {transform.max_missing}"


def scale(steps: Steps, dialect: Dialect, transform: Transform, encoded: Sequence[Encoded]) -> list[str]:
    """Add the columns that a rule sees, and return their names."""
    values, lacks = zip(*((value, own.lack) for own in encoded for value in own.values), strict=True)
    if transform.limits is not None:
        values = tuple(map(_tamed, values, transform.limits.T))
    parts = zip(values, lacks, transform.fill, transform.centre, transform.scale, strict=True)
    expressions = [
        f"CASE WHEN {lack} = 0 THEN {dialect.quotient(minus(value, centre), spread)} "
        f"ELSE {number((fill - centre) / spread)} END"
        for value, lack, fill, centre, spread in parts
    ]
    scaled = _estimated(steps, transform, steps.add("scaled", expressions), lacks)
    if transform.components is None:
        return scaled
    return steps.add("rotated", [dot(scaled, axis) for axis in transform.components.T])


def _tamed(value: str, limits: np.ndarray) -> str:
    lowest, low, high, highest = limits
    knee, cases = number((high - low) / SOFTNESS), []
    for edge, limit, beyond, nearer, sign in ((high, highest, ">", "LEAST", "+"), (low, lowest, "<", "GREATEST", "-")):
        excess = f"ABS({minus(f'{nearer}({value}, {number(limit)})', edge)})"
        tail = f" {sign} {knee} * LN(1 + {excess} / {knee})" if limit != edge else ""
        cases += [f"WHEN {value} {beyond} {number(edge)} THEN {number(edge)}{tail}"] * int(abs(edge) < LARGEST_VALUE)
    return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value


def _estimated(steps: Steps, transform: Transform, scaled: list[str], lacks: Sequence[str]) -> list[str]:
    """The scaled columns, with each missing number estimated from its first donor that is there."""
    centre, spread = transform.centre, transform.scale
    cases: dict[int, str] = {}
    for own, donor, intercept, slope in transform.estimates():
        offset = (intercept + slope * centre[donor] - centre[own]) / spread[own]
        estimate = f"{number(offset)} + {number(slope * spread[donor] / spread[own])} * {scaled[donor]}"
        cases[own] = f"{cases.get(own, '')} WHEN {lacks[own]} <> 0 AND {lacks[donor]} = 0 THEN {estimate}"
    names = steps.add("estimated", [f"CASE{whens} ELSE {scaled[own]} END" for own, whens in cases.items()])
    estimated = dict(zip(cases, names, strict=True))
    return [estimated.get(position, name) for position, name in enumerate(scaled)]


def _lack(dialect: Dialect, feature: Feature, numbers: Sequence[str]) -> str:
    size, cases = total([f"ABS({name})" for name in numbers]), []
    if feature.missing_codes and feature.kind == "category":
        cases.append(f"WHEN {numbers[0]} >= {feature.width} THEN {_CODED}")
    elif feature.missing_codes:
        cases.append(f"WHEN {numbers[0]} IN ({', '.join(map(number, feature.missing_codes))}) THEN {_CODED}")
    if feature.kind in MOST_DEGREES:
        bounds = zip(numbers, (MOST_DEGREES[feature.kind], MOST_DEGREES["latitude"]), strict=False)
        impossible = " OR ".join(f"ABS({name}) > {number(most)}" for name, most in bounds)
        cases.append(f"WHEN {size} < {number(LARGEST_VALUE)} AND ({impossible}) THEN 1")
    # NaN fails both tests in every engine, whether it sorts last or compares with nothing.
    cases.append(f"WHEN {size} < {number(LARGEST_VALUE)} THEN 0 WHEN {size} <= {literal(np.inf)} THEN {_UNUSABLE}")
    if feature.kind == "list":
        cases.append(f"WHEN {_length(dialect, feature)} NOT IN (0, {feature.length}) THEN {_UNUSABLE}")
    return f"CASE {' '.join(cases)} ELSE 1 END"


def _numbers(steps: Steps, dialect: Dialect, feature: Feature) -> list[str]:
    """Its values as doubles, null where missing. A level is its position or −1, and codes follow the levels."""
    column = dialect.identifier(feature.name)
    match feature.kind:
        case "boolean":
            return [double(f"CAST({column} AS INTEGER)")]
        case "date" | "timestamp":
            return [f"{dialect.epoch_seconds(column, is_date=feature.kind == 'date')} / 86400"]
        case "duration":
            return [dialect.duration_seconds(column)]
        case "time":
            return [_seconds_of_day(steps, column)]
        case "category":
            positions = position_among(column, (*feature.levels, *feature.missing_codes))
            return [double(f"CASE {positions} WHEN {column} IS NOT NULL THEN -1 END")]
        case "list":
            is_whole = f"{_length(dialect, feature)} = {feature.length}"
            return [f"CASE WHEN {is_whole} THEN {dialect.element(column, at)} END" for at in range(feature.length)]
        case "distances":
            return [double(dialect.identifier(name)) for name in feature.levels]
    return [dialect.numeric(dialect.identifier(name)) for name in reversed(feature.columns)]


def _seconds_of_day(steps: Steps, column: str) -> str:
    """From a time or from text, by way of text with two digits in each of its first three fields."""
    text = f"CAST({column} AS TEXT)"
    (clock,) = steps.add("clock", [f"CASE WHEN SUBSTRING({text}, 2, 1) = ':' THEN '0' ELSE '' END || {text} || ':00'"])
    fields = [f"{double(f'SUBSTRING({clock}, {at}, 2)')} * {size}" for at, size in ((1, 3600), (4, 60), (7, 1))]
    return f"CASE WHEN REGEXP_REPLACE({clock}, {literal(_PADDED_CLOCK)}, '') = '' THEN {total(fields)} END"


def _length(dialect: Dialect, feature: Feature) -> str:
    return f"ARRAY_LENGTH({dialect.identifier(feature.name)}, 1)"
