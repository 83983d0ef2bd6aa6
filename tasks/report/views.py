"""A result's report, its cards and its charts, for a caller in Python. They all come from the one page."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from ...data.run.findings import Findings
from ...data.store.stored_run import StoredRun
from ...errors import InputError, suggestion

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Users' text is escaped in the page, so it can hold none of these.
_CARDS = re.compile("<!--cards-->(.*?)<!--/cards-->", re.DOTALL)
_CHART = re.compile(
    r'<h3>([^<]*)</h3>(?:<p>[^<]*</p>)?</figcaption><div style="height:(\d+)px" class="chart"><script[^>]*>([^<]*)<'
)
_KINDS = {"map": "rows", "profiles": "standardised-means", "pairs": "pairs-of-features"}


def segment_mark(value: str) -> str:
    """What stands in the page before the evidence for a value of --per."""
    return f"<!--segment {value.encode(errors='replace').hex()}-->"


@dataclass
class Views:
    findings: Findings
    record: Any
    run: StoredRun | None

    @cached_property
    def page(self) -> bytes:
        """report.html, as the run stored it or else drawn now."""
        if self.run and (stored := self.run.folder / "report.html").exists():
            return stored.read_bytes()
        from .page import page

        return page(self.findings, self.record)

    def summary(self) -> str:
        """The headline and the cards, as HTML that needs no script and styles nothing outside itself."""
        from .page import asset, opening
        from .wording import facts, headline

        stored = None if self.findings.meaning else _CARDS.search(self.page.decode())
        cards = stored[1] if stored else opening(self.findings, self.record)
        choice = "".join(f"<p>{escape(f'{name}: {text}')}</p>" for name, text in list(facts(self.record))[:1])
        title = escape(headline(self.record))
        return f"<div><style>{asset('cards.css')}</style><p><b>{title}</b></p>{choice}{cards}</div>"

    def figure(self, kind: str, segment: Any) -> "Figure":
        from plotly.graph_objects import Figure

        charts = self._charts(segment)
        aliases = {alias: title for alias, title in _KINDS.items() if title in charts}
        aliases |= {"sweep": curves[0]} if (curves := [each for each in _criteria() if each in charts]) else {}
        if (name := aliases.get(kind, kind)) not in charts:
            kinds = [*aliases, *(title for title in charts if title not in aliases.values())]
            raise InputError(f'This run has no plot "{kind}". {suggestion(kind, kinds) if kinds else "It has none."}')
        title, height, content = charts[name]
        figure = json.loads(content)
        for trace in figure["data"]:  # the page has its own legend of names
            trace |= {"name": f"{trace['name']} %{{meta}}"} if trace.get("meta") else {}
        shown = {"title": title, "height": int(height) + 160, "template": "plotly_white"}
        layout = {"showlegend": False} | figure["layout"] | shown | figure["layout"].get("meta", {})
        return Figure(figure["data"], layout, skip_invalid=True)

    def _charts(self, segment: Any) -> Mapping[str, tuple[str, str, str]]:
        """By title, in lower case with hyphens. Under --per they are those of `segment`, or else of the largest."""
        text = self.page.decode()
        if segment is not None:
            text = text.partition(segment_mark(str(segment)))[2].partition("<!--segment ")[0]
            if not _CHART.search(text):
                raise InputError(f'The report has no charts for the segment "{segment}". Name one of the largest.')
        charts: dict[str, tuple[str, str, str]] = {}
        for found in _CHART.findall(text):
            charts.setdefault(_slug(found[0]), found)
        return charts


def _slug(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())


def _criteria() -> list[str]:
    """The sweep's curves, the leading one first."""
    from .curves import CRITERIA

    return ["bic-by-covariance-model", *(_slug(title) for title, _ in CRITERIA.values())]
