"""How large each kind of change may be in one folder: a default at first, then what its published runs have shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

REMEMBERED = 30  # published runs
_SETTLED = 14  # runs, two weeks of nights, after which a calm folder's limits tighten
_CALM = 6  # they tighten to this many times the largest change seen, but never below half the default


class Limit(NamedTuple):
    """The default where keys persist, the default where the rows may all be new, and the room over the usual."""

    same_rows: float
    other_rows: float
    headroom: float = 2.0


LIMITS = {
    # Gaps between shares, as Cohen's h: 0.6 is from none to 9 %, from 5 % to 24 %, or from 50 % to 78 %.
    "nulls": Limit(0.6, 0.6),
    "piles": Limit(0.6, 0.7),
    "codes": Limit(0.6, 0.7),
    "levels": Limit(0.6, 0.7),
    "location": Limit(1.0, 1.0),  # in spreads
    # Logarithms of ratios.
    "spread": Limit(math.log(1.5), math.log(2)),
    "long tail": Limit(math.log(2), math.log(3)),
    "short tail": Limit(math.log(1.25), math.log(2)),
    "wild value": Limit(math.log(10), math.log(10)),
    "fewer rows": Limit(-math.log(0.6), -math.log(0.6), 1.2),
    "more rows": Limit(math.log(1.9), math.log(1.9), 1.2),
    # Shares of what chance would give, or of the rows.
    "disorder": Limit(0.8, 0.8),
    "strangeness": Limit(0.5, 0.5, 1.5),
}


@dataclass(frozen=True)
class Usual:
    """The sizes of the changes that recent published runs made, the newest last, by column and measure."""

    sizes: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)

    def of(self, column: str, measure: str) -> Sequence[float]:
        return self.sizes.get(column, {}).get(measure, ())

    def limit(self, column: str, measure: str, same_rows: bool, noise: float = 0, may_tighten: bool = True) -> float:
        """The largest change that passes. One large change that was accepted is not yet usual; two are.

        `noise` is what chance could give if every row were drawn anew. A calm folder shows that they are not.
        """
        rule, seen = LIMITS[measure], sorted(self.of(column, measure))
        default = rule.same_rows if same_rows else rule.other_rows
        limit = max(default, noise)
        if may_tighten and len(seen) >= _SETTLED:
            limit = min(limit, max(default / 2, _CALM * seen[-1]))
        return max(limit, rule.headroom * seen[-2:][0]) if seen else limit

    def with_night(self, sizes: Mapping[str, Mapping[str, float]]) -> "Usual":
        """With one more night's changes, and without those that are now too old."""
        merged = {column: dict(measures) for column, measures in self.sizes.items()}
        for column, measures in sizes.items():
            for measure, size in measures.items():
                merged.setdefault(column, {})[measure] = [*self.of(column, measure), round(size, 3)][-REMEMBERED:]
        return Usual(merged)
