"""Each segment: the same stages for every value of --per, at a cost that does not pile up when there are thousands."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

from ..data.run.clustering import Clustering
from ..data.run.run import Run, Segment
from .stage import stage, watch, watching

Found = TypeVar("Found", Clustering, Clustering | None)

DETAILED_SEGMENTS = 3  # the largest, which the report draws
_MOST_TRACKED = 20  # segments whose stages are each a task of their own


def each_segment(run: Run, segments: Sequence[Segment], work: Callable[[Run, Segment], Found]) -> list[Found]:
    """`work` for each segment in turn. Many segments are together one task, with one count of progress."""
    if len(segments) > _MOST_TRACKED:
        return _as_one_stage(run, segments, work)
    return _in_turn(run, segments, work, lambda done: None)


@stage("segments", lambda found: f"Worked through {len(found):,} segments.")
def _as_one_stage(run: Run, segments: Sequence[Segment], work: Callable[[Run, Segment], Found]) -> list[Found]:
    show = watch().show
    with watching(show=lambda activity, done, total: None, makes_tasks=False):
        return _in_turn(run, segments, work, lambda done: show("segments", done, len(segments)))


def _in_turn(
    run: Run, segments: Sequence[Segment], work: Callable[[Run, Segment], Found], on_done: Callable[[int], None]
) -> list[Found]:
    found: list[Found] = []
    drawn: list[int] = []
    for index, segment in enumerate(segments):
        found.append(clustering := work(run.within(segment), segment))
        if clustering and clustering.description:
            drawn = sorted([*drawn, index], key=lambda each: -segments[each].table.n_rows)
        if len(drawn) > DETAILED_SEGMENTS and (undrawn := found[last := drawn.pop()]):
            found[last] = _without_sample(undrawn)
        on_done(index + 1)
    return found


def _without_sample(clustering: Clustering) -> Clustering:
    """The samples of many segments would add up to several copies of the table."""
    assert clustering.description
    sample = clustering.description.sample
    empty = replace(sample, **{name: deepcopy(rows[:0]) for name, rows in vars(sample).items()})
    return replace(clustering, description=replace(clustering.description, sample=empty))
