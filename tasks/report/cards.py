"""A card for each cluster: its name, size, what sets it apart, and its rule."""

from collections.abc import Mapping, Sequence

import polars as pl

from ...data.meaning.summary import Explained, Meaning
from ...data.meaning.traits import Trait, distinct_terms
from ...data.meaning.values import percent
from ...data.run.clustering import Clustering
from .charts import colour, largest
from .markup import Html, joined, tag, the_rest
from .wording import counted

_MOST_CARDS = 120
_MOST_TRAITS, _MOST_TERMS, _MOST_ASKED = 4, 8, 4
_NOTABLE = 0.1  # the least strength of a trait that gets a line
_ARROWS = {"high": "▲", "low": "▼", "middle": "◆"}


def cards(meaning: Meaning, clustering: Clustering) -> Html:
    """The largest first."""
    clusters, n_rows = meaning.clusters[clustering.segment.value], clustering.segment.table.n_rows
    shown = sorted((clusters[i] for i in largest([each.size for each in clusters], _MOST_CARDS)), key=lambda c: -c.size)
    rows = meaning.rows_of(clusters).filter(pl.col("kind") == "example")
    examples: dict[int, list[str]] = {}
    for stratum, text in rows["stratum", "level"].rows():
        examples.setdefault(stratum, []).append(text)
    rest = the_rest(len(shown), len(clusters), "clusters", "clusters.parquet")
    grid = tag("div.cards", (_card(each, n_rows, meaning.asked, examples) for each in shown))
    return joined([grid, rest and tag("p.key", rest)])


def _card(cluster: Explained, n_rows: int, asked: Sequence[str], examples: Mapping[int, list[str]]) -> Html:
    share, plain = cluster.size / n_rows, [trait for trait in cluster.traits if trait.kind != "term"]
    named = [trait for trait in plain if trait.column in asked][:_MOST_ASKED]
    notable = [trait for trait in plain if trait not in named and trait.strength >= _NOTABLE]
    notable.sort(key=lambda trait: (trait.role != "feature", trait.is_echo))
    lines = [*(_line(trait) for trait in notable[:_MOST_TRAITS]), *(_line(trait, ".asked") for trait in named)]
    terms = distinct_terms(list(cluster.traits))[:_MOST_TERMS]
    head = tag("tr", tag("td"), tag("th", "here"), tag("th", "all"))
    return tag(
        "article",
        tag("h3", tag("span.id", str(cluster.id)), cluster.name),
        tag("p.size", tag("b", percent(share)), f" · {counted(cluster.size, 'row')}"),
        tag("div.bar", tag("i", style=f"width:{100 * share:.1f}%")),
        lines and cluster.size and tag("table", head, lines),
        terms and tag("p.terms", (tag("span", each.level, title=f"in {each.figures[0]} of texts") for each in terms)),
        (tag("blockquote", text) for text in examples.get(cluster.stratum, ())),
        not (lines or terms) and tag("p.size", cluster.description),
        cluster.rule and _rule(cluster),
        style=f"--colour:{colour(cluster.id)}",
    )


def _line(trait: Trait, kind: str = "") -> Html:
    what = trait.column + (f": {trait.short_level}" if trait.level is not None else " (mean)" * trait.is_mean)
    what += " missing" * (trait.kind == "missing")
    own, overall = trait.figures
    part = trait.share_of_total if kind else None
    total = None if part is None else tag("small", f"{percent(part)} of the total")
    arrow = _ARROWS[trait.direction] if trait.strength >= _NOTABLE / 2 else ""
    return tag(
        f"tr{kind}",
        tag("td", tag(f"i.{trait.direction}", arrow), what, total, title=trait.level),
        tag("td", own),
        tag("td", overall),
    )


def _rule(cluster: Explained) -> Html:
    precision, recall = (percent(share or 0) for share in (cluster.rule_precision, cluster.rule_recall))
    explained = f"{precision} of the rows that the rule selects are in this cluster, and it selects {recall} of them."
    return tag(
        "div.rule",
        tag("code", cluster.rule),
        tag(
            "p",
            f"Precision {precision}, recall {recall}",
            title=explained,
        ),
    )
