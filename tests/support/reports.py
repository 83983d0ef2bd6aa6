"""A run's report.html, taken apart."""

import json
from html.parser import HTMLParser

HOSTILE = [
    "<script>alert(1)</script>",
    "</script><!--",
    '<a href="x">b</a>',
    "%{x} {y} $z$ &amp;",
    "<img src=x>",
]


class Report(HTMLParser):
    """`text` is what a reader sees outside the charts, and `charts` is plotly's JSON by title."""

    def __init__(self, folder):
        super().__init__()
        content = (folder / "report.html").read_bytes()
        self.folder, self.size = folder, len(content)
        self.record = json.loads((folder / "run.json").read_text())
        self.charts, self._words, self._within = {}, [], None
        self.feed(content.decode())
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self._within = "chart" if ("type", "application/json") in attrs else tag

    def handle_data(self, data):
        if self._within == "chart":
            self.charts[self._title] = json.loads(data)
        elif self._within not in ("script", "style"):
            self._words.append(data)
        if self._within == "h3":
            self._title = data

    def handle_endtag(self, tag):
        self._within = None
