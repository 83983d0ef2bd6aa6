"""Names: what --name says, or else what the id was called before, or else one made of the cluster's traits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..data.meaning.naming import generate_names, plain_name
from ..data.meaning.summary import Explained
from ..data.model.model import Model
from ..data.run.run import Run, Source
from ..errors import InputError

Clusters = Mapping[str | None, Sequence[Explained]]

_NULL = "(null)"  # how --name spells the segment of rows that have no value


def name_clusters(
    run: Run, model: Model, earlier: Model | None, clusters: Clusters, by_terms: bool
) -> tuple[Model, Clusters]:
    """The model and the clusters with their names, of which no two are alike."""
    given, segments, named = _given(run, model), dict(model.segments), {}
    for value in [*clusters, *given.keys() - clusters.keys()]:
        segment, before = segments[value], earlier.segments.get(value) if earlier else None
        ids, own = segment.ids.tolist(), given.get(value, {})
        prefix = _prefix(model.per, value) if model.per else ""
        # A name that --name gives to one cluster is taken from any other, and a mere number gives way to words.
        claimed = {text.casefold() for text in own.values()}
        kept = {
            each: name
            for each, name in (zip(before.ids.tolist(), before.names, strict=False) if before else ())
            if each in ids and each not in own and name.casefold() not in claimed and name != prefix + plain_name(each)
        }
        names = kept | {each: text for each, text in own.items() if text}
        unnamed = {each.id: each.traits for each in clusters.get(value, ()) if each.size and each.id not in names}
        if run.command not in (
            "predict",
            "folds",
        ):  # a saved model's names must not depend on the rows that it is shown
            taken = [name.removeprefix(prefix) for name in names.values()]
            names |= {each: prefix + name for each, name in generate_names(unnamed, by_terms, taken).items()}
        names = {each: names.get(each) or prefix + plain_name(each) for each in ids}
        segments[value] = replace(segment, names=tuple(names.values()))
        if value in clusters:
            named[value] = [each._replace(name=names[each.id]) for each in clusters[value]]
    return replace(model, segments=segments), named


def name_column(run: Run, source: Source) -> str | None:
    """The column of names, unless the source has one that it would overwrite."""
    name = f"{source.names.label}_name"
    if name.lower() not in map(str.lower, source.schema.names):
        return name
    if run.publishes:
        run.note(f'The source has a column "{name}", so the labels carry no names. Pass --label-name to get them.')
    return None


def _prefix(per: str, value: str | None) -> str:
    """What makes a segment's generated names differ from the others'. A bare number would be taken for an id."""
    return f"{value}: " if value and value[0].isalpha() else f"{per} {_NULL if value is None else value}: "


def _given(run: Run, model: Model) -> dict[str | None, dict[int, str]]:
    """--name by segment and id. A cluster may have been retired since it was named, which must not stop the job."""
    given: dict[str | None, dict[int, str]] = {}
    for place, text in run.job.name.items():
        spelled, slash, number = place.rpartition("/")
        if bool(slash) != bool(model.per):
            raise InputError(
                f"Each value of {model.per} has its own ids. Write --name VALUE/{number}=TEXT."
                if model.per
                else f"--name {place} names a value of --per, and there is none. Write --name {number}=TEXT."
            )
        value = spelled if slash and (spelled != _NULL or _NULL in model.segments) else None
        if value in model.segments and int(number) in model.segments[value].ids:
            given.setdefault(value, {})[int(number)] = text
        else:
            run.note(f'There is no cluster {place}, so the name "{text}" is not used.')
    return given
