"""HTML from pieces. Any string that is not `Html` is escaped, so users' text stays text."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

_LONG_HEADING = 24  # characters, beyond which the page may cut one short


class Html(str):
    """Markup that is safe as it stands."""

    __slots__ = ()


def tag(name: str, *children: Any, **attributes: Any) -> Html:
    """`name` may end in ".class". A child or attribute that is None is left out, and so is an empty child."""
    name, _, classes = name.partition(".")
    attributes["class"] = classes.replace(".", " ") or None
    settings = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value is not None)
    return Html(f"<{name}{settings}>{joined(children)}</{name}>")


def joined(children: Iterable[Any]) -> Html:
    return Html("".join(_pieces(children)))


def _pieces(children: Iterable[Any]) -> Iterator[str]:
    for child in filter(None, children):
        if isinstance(child, str):
            yield child if isinstance(child, Html) else escape(child, quote=False)
        else:
            yield from _pieces(child)


def section(title: str, *content: Any) -> Html:
    """Nothing, if there is no content."""
    body = joined(content)
    return body and tag("section", tag("h2", title), body)


def card(title: str, caption: str, *content: Any) -> Html:
    return tag("figure", tag("figcaption", tag("h3", title), caption and tag("p", caption)), content)


def side_by_side(*cards: Any, kind: str = "halves") -> Html:
    body = joined(cards)
    return body and tag(f"div.{kind}", body)


def folded(summary: Any, *content: Any, is_open: bool = False) -> Html:
    return tag("details", tag("summary", summary), content, open="" if is_open else None)


def table(columns: Sequence[tuple[str, Iterable[Any]]], words: Iterable[int] = ()) -> Html:
    """Columns as (heading, cells). Those at the positions `words` are prose, and the others line up as numbers."""
    prose = set(words)
    kinds = [".words" if position in prose else "" for position in range(len(columns))]
    head = tag(
        "tr",
        (
            tag(f"th{kind}", _breakable(name), title=name if len(name) > _LONG_HEADING else None)
            for kind, (name, _) in zip(kinds, columns, strict=True)
        ),
    )
    rows = (
        tag("tr", (tag(f"td{kind}", entry) for kind, entry in zip(kinds, row, strict=True)))
        for row in zip(*(cells for _, cells in columns), strict=True)
    )
    return tag("div.scrolls", tag("table", tag("thead", head), tag("tbody", rows)))


def _breakable(heading: str) -> Html:
    """A long one may wrap after each underscore."""
    pieces = heading.split("_") if len(heading) > _LONG_HEADING else [heading]
    return Html("_<wbr>".join(joined([piece]) for piece in pieces))


def definitions(pairs: Iterable[tuple[str, Any]]) -> Html:
    body = joined((tag("dt", term), tag("dd", meaning)) for term, meaning in pairs)
    return body and tag("dl", body)


def the_rest(shown: int, total: int, what: str, file_name: str) -> str:
    """A sentence for a caption, if only some are shown."""
    return f" These are {shown:,} of {total:,} {what}; {file_name} has them all." if shown < total else ""
