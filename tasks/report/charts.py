"""What the charts share. A chart is plotly's JSON, which assets/report.js draws over its common layout."""

import json
import re
from collections.abc import Sequence
from html import escape
from os.path import commonprefix
from typing import Any

import numpy as np

from ...clustering.core.method import NOISE, UNLABELLED
from .markup import Html, tag

Trace = dict[str, Any]

INK, MUTED, ACCENT, CHOICE = "#1f2933", "#9aa5b1", "#3b6fb6", "#d6452f"
# Neighbouring ids differ most, and grey is kept for noise.
PALETTE = (
    *("#3b6fb6", "#f08c2e", "#3a9e5f", "#d8484b", "#8d66c4", "#25b0c0", "#e377b5", "#b5a818", "#8c5a44", "#1d3f72"),
    *("#86b6ee", "#f5bd6b", "#8bd17c", "#f59a93", "#c3a6e6", "#0f6e6e", "#a1246b", "#5e7015", "#c9a288", "#5b2d90"),
)
_OUTSIDE = {NOISE: ("noise", "#7b8794"), UNLABELLED: ("not labelled", "#cfd5dc")}
_LABEL_LENGTH = 24
_RESOLUTION = 5  # digits of an axis's range that are kept: enough to zoom in, at a third of the text


def colour(cluster: int) -> str:
    """The same for an id in every chart, and from one run to the next."""
    return _OUTSIDE[cluster][1] if cluster in _OUTSIDE else PALETTE[cluster % len(PALETTE)]


def cluster_name(cluster: int) -> str:
    return _OUTSIDE[cluster][0] if cluster in _OUTSIDE else f"cluster {cluster}"


def largest(sizes: Any, most: int) -> np.ndarray:
    """The positions of the `most` largest, in their own order."""
    return np.sort(np.argsort(-np.asarray(sizes, float), kind="stable")[:most])


def label(text: str, length: int | None = _LABEL_LENGTH) -> str:
    """Users' text for plotly, which reads tags in its labels. It must never go into a template."""
    shown = text if length is None or len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"
    return escape(shown, quote=False).replace("$", "&#36;")


def labels(names: Sequence[str], length: int = _LABEL_LENGTH) -> list[str]:
    """A short `label` for each. Names that would look alike show the place where they differ."""
    short = [label(name, length) for name in names]
    for index, (name, text) in enumerate(zip(names, list(short), strict=True)):
        twins = [other for other in names if other != name and label(other, length) == text]
        places = {_word_at(name, len(commonprefix([name, twin]))) for twin in twins}  # noqa: RUF071
        if places:
            start, stop = min(places), max(max(places) + 8, min(places) + length - 8)
            head = name[:start] if start <= 12 else f"{name[:7]}…"
            short[index] = label(head + name[start:stop] + "…" * (stop < len(name)), None)
    return short


def _word_at(name: str, place: int) -> int:
    """Where the word or number at `place` begins, if that is near."""
    return place - len(re.findall(r"[^\W_]{0,4}$", name[:place])[0])


def numbers(values: Any) -> list[Any]:
    """For JSON: rounded far below a pixel, and None where not finite."""
    values = np.asarray(values, float)
    finite = np.isfinite(values)
    if finite.any() and (extent := np.ptp(values[finite])) > 1e-290:
        sizes = np.fmin(extent, np.maximum(abs(values), 1e-290))  # a small value keeps its digits for a log axis
        steps = 10 ** np.maximum(_RESOLUTION - np.ceil(np.log10(sizes)), 0)
        values = np.round(values * steps) / steps
    return values.tolist() if finite.all() else np.where(finite, values, np.array(None)).tolist()


def named_ticks(names: list[str], length: int = _LABEL_LENGTH) -> dict[str, Any]:
    """An axis with a name at 0, 1, …. Plotly's own categories would merge names that look alike once shortened."""
    return {"tickvals": list(range(len(names))), "ticktext": labels(names, length), "showgrid": False}


def guide(axis: str, at: float, line_colour: str = CHOICE) -> dict[str, Any]:
    """A dashed line right across the chart, where `axis` is `at`."""
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": at, f"{axis}1": at, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    return {"type": "line", "line": {"color": line_colour, "width": 1.25, "dash": "dash"}, **ends}


def chart(traces: list[Trace], height: int, **layout: Any) -> Html:
    figure = json.dumps({"data": traces, "layout": layout}, separators=(",", ":"), allow_nan=False)
    script = tag("script", Html(figure.replace("<", "\\u003c")), type="application/json")
    return tag("div.chart", script, style=f"height:{height}px")
