"""Names and descriptions, made of traits so that no two in a segment are alike."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from .traits import Trait, distinct_terms

_NOTABLE = 0.2  # the least strength of a trait that is worth a word
_NAME_TRAITS, _NAME_TERMS, _NAME_LENGTH = 2, 3, 44
_DESCRIPTION_TRAITS, _DESCRIPTION_TERMS = 3, 6
_LONGEST_PHRASE = 48
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|_|(?<=[A-Za-z])\.(?=[A-Za-z]{2})")
_NUMBERED = re.compile(r"^\d{1,2}[.)] (?=\D)")  # as a survey writes its answers: "2. Married"

Wordings = Callable[[int], Iterator[list[str]]]


def plain_name(cluster: int) -> str:
    """For a cluster of which nothing can be said."""
    return f"Cluster {cluster}"


def telling(traits: Sequence[Trait], by_terms: bool) -> list[Trait]:
    """The traits to speak of: those of the features, or where these say nothing, those of any column."""
    terms = distinct_terms(list(traits))
    notable = [trait for trait in traits if trait.kind != "term" and trait.strength >= _NOTABLE]
    notable.sort(key=lambda trait: trait.is_echo)
    own = [trait for trait in notable if trait.role == "feature"]
    return terms if by_terms and terms else own or terms or notable


def generate_names(traits: Mapping[int, Sequence[Trait]], by_terms: bool, taken: Collection[str]) -> dict[int, str]:
    """A short name for each id of one segment that has `traits`. None is among those `taken` by its other clusters."""

    def wordings(cluster: int) -> Iterator[list[str]]:
        chosen = telling(traits[cluster], by_terms)
        phrases = [_shortened(_spoken(trait).phrase()) for trait in chosen[: _NAME_TERMS + 2]]
        if not phrases:
            is_measured = any(trait.role == "feature" for trait in traits[cluster]) and not by_terms
            yield ["typical" if is_measured else plain_name(cluster)]
            return
        count = _NAME_TERMS if chosen[0].kind == "term" else _NAME_TRAITS
        while count > 1 and len(", ".join(phrases[:count])) > _NAME_LENGTH:
            count -= 1
        yield phrases[:count]
        for kept in dict.fromkeys([max(count - 1, 1), count]):
            yield from ([*phrases[:kept], extra] for extra in phrases[count : count + 2])
        yield [_shortened(_with_figure(_spoken(chosen[0]))), *phrases[1:count]]

    return {cluster: text[0].upper() + text[1:] for cluster, text in _distinct(traits, wordings, taken).items()}


def generate_descriptions(traits: Mapping[int, Sequence[Trait]], by_terms: bool) -> dict[int, str]:
    """Such as "high Murder, low UrbanPop", for each id of one segment."""

    def wordings(cluster: int) -> Iterator[list[str]]:
        chosen = telling(traits[cluster], by_terms)
        if not chosen:
            own = [trait for trait in traits[cluster] if trait.role == "feature" and not by_terms]
            yield ["close to the average"] if own else [f"no single column sets cluster {cluster} apart"]
            yield from (["close to the average", _with_figure(trait)] for trait in own[:2])
            return
        count = _DESCRIPTION_TERMS if chosen[0].kind == "term" else _DESCRIPTION_TRAITS
        yield [trait.phrase() for trait in chosen[:count]]
        yield [trait.phrase() for trait in chosen[: count + 1]]
        yield [_with_figure(trait) for trait in chosen[:count]]

    return _distinct(traits, wordings, ())


def _distinct(clusters: Collection[int], wordings: Wordings, taken: Collection[str]) -> dict[int, str]:
    """Each cluster's first wording that no other shares, in any order of its phrases. The last resort is its id."""
    options = {cluster: wordings(cluster) for cluster in clusters}
    current = {cluster: next(options[cluster]) for cluster in clusters}
    first, used, chosen = dict(current), {_essence(name) for name in taken}, {}
    while current:
        alike = defaultdict(list)
        for cluster, phrases in current.items():
            alike[_essence(", ".join(phrases))].append(cluster)
        for essence, twins in alike.items():
            if len(twins) == 1 and essence not in used:
                chosen[twins[0]] = ", ".join(current.pop(twins[0]))
                continue
            for cluster in twins:
                current[cluster] = next(options[cluster], [])
                if not current[cluster]:
                    chosen[cluster] = f"{', '.join(first[cluster])} ({cluster})"
                    del current[cluster]
        used |= {essence for essence, twins in alike.items() if len(twins) == 1}
    return chosen


def _essence(text: str) -> frozenset[str]:
    return frozenset(text.casefold().split(", "))


def _with_figure(trait: Trait) -> str:
    return f"{trait.phrase()} ({trait.figures[0]})" if trait.is_share else f"{trait.column} near {trait.figures[0]}"


def _spoken(trait: Trait) -> Trait:
    level = trait.short_level and _NUMBERED.sub("", trait.short_level).replace("_", " ")
    return trait._replace(column=_words(trait.column), short_level=level)


@lru_cache(1024)
def _words(column: str) -> str:
    """With "MonthlyIncome", "monthly_income" and "monthly.income" as "monthly income". Acronyms stay."""
    words = _WORD_BREAK.sub(" ", column).split()
    return " ".join(word.lower() if word.istitle() and len(word) > 1 else word for word in words) or column


@lru_cache(1024)
def _shortened(phrase: str) -> str:
    phrase = " ".join("".join(letter if letter.isprintable() else " " for letter in phrase).split()) or "value"
    return phrase if len(phrase) <= _LONGEST_PHRASE else f"{phrase[: _LONGEST_PHRASE - 17]}…{phrase[-16:]}"
