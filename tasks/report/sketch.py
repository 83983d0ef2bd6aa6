"""One small SVG chart for Prefect, which can show a picture but runs no plotting library."""

from typing import Any

import numpy as np

from ...data.run.findings import Findings
from ...data.run.record import RunRecord
from .charts import ACCENT, CHOICE, INK, MUTED, colour, largest
from .curves import chosen_value, criteria, title
from .markup import Html, tag
from .wording import cell

_WIDTH, _HEIGHT = 560, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 535, 50, 225
_MOST_BARS = 20


def sketch(findings: Findings, record: RunRecord) -> Html | None:
    """The sweep's leading criterion; or the clusters' sizes, where there is no one curve."""
    curve = findings.sweep
    if curve is not None and (sweep := record["sweep"]) and not record["segments"]:
        names = criteria(curve, sweep["parameter"])
        for name in ["bic"] if "log_likelihood" in names else names:
            x, y = curve[sweep["parameter"], name].drop_nulls().sort(sweep["parameter"]).to_numpy().T
            if len(x) > 1 and np.isfinite(y).all():
                return _picture(
                    f"{title(name)}: {chosen_value(sweep)}, {sweep['verdict']}", _curve(x, y, sweep["chosen"] or 0)
                )
    return _picture("Rows in each cluster", _bars(record["cluster_ids"], record["sizes"])) if record["k"] else None


def _curve(x: np.ndarray, y: np.ndarray, chosen: float) -> list[Html]:
    across, up = np.interp(x, x[[0, -1]], [_LEFT, _RIGHT]), np.interp(y, [y.min(), y.max()], [_BOTTOM - 6, _TOP])
    mark = round(np.interp(chosen, x, across))
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across, up, strict=True))
    return [
        tag("path", d=f"M{mark} {_TOP}V{_BOTTOM}", stroke=CHOICE, style="stroke-dasharray:4"),
        tag("polyline", points=points, fill="none", stroke=ACCENT, style="stroke-width:2"),
        tag("circle", cx=mark, cy=round(np.interp(chosen, x, up)), r=5, fill=CHOICE),
        *(_text(float(x[end]), across[end], _BOTTOM + 18) for end in (0, -1)),
        *(_text(float(y[end]), _LEFT - 8, up[end] + 4, "end") for end in {y.argmin(), y.argmax()}),
    ]


def _bars(ids: list[int], sizes: list[int]) -> list[Html]:
    shown = largest(sizes, _MOST_BARS)
    step, marks = (_RIGHT - _LEFT) // len(shown), [_text(max(sizes), _LEFT - 8, _TOP + 4, "end")]
    for place, index in enumerate(shown):
        height, left = round((_BOTTOM - _TOP) * sizes[index] / max(*sizes, 1)), _LEFT + place * step + 3
        marks.append(tag("rect", x=left, y=_BOTTOM - height, width=step - 6, height=height, fill=colour(ids[index])))
        marks.append(_text(ids[index], left + step / 2 - 3, _BOTTOM + 18))
    return marks


def _text(value: Any, x: float, y: float, anchor: str = "middle") -> Html:
    return tag("text", cell("", value), x=round(x), y=round(y), style=f"text-anchor:{anchor}")


def _picture(heading: str, marks: list[Html]) -> Html:
    return tag(
        "svg",
        tag("rect", width=_WIDTH, height=_HEIGHT, fill="white"),
        tag("text", heading, x=_LEFT, y=28, style="font-size:15px;font-weight:600"),
        tag("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", fill="none", stroke=MUTED),
        marks,
        xmlns="http://www.w3.org/2000/svg",
        width=_WIDTH,
        height=_HEIGHT,
        style=f"font:12px sans-serif;fill:{INK}",
    )
