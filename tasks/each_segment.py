"""Each segment: the same stages for every value of --per, at a cost that does not pile up when there are thousands."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..data.run.clustering import Clustering
from ..data.run.run import Run, Segment
from ..data.table.frames import compacted
from .stage import stage, watch, watching

Found = TypeVar("Found", Clustering, Clustering | None)

MOST_SEGMENTS = 30  # that all get tasks of their own, and a place in the report
FEW_SEGMENTS = 3  # the largest, which the report draws where there are more
_KEPT_KEYS = 20  # enough to tell whether they are personal


def each_segment(run: Run, segments: Sequence[Segment], work: Callable[[Run, Segment], Found]) -> list[Found]:
    """`work` for each segment in turn. Many segments are together one task, with one count of progress."""
    if len(segments) > MOST_SEGMENTS:
        return _as_one_stage(run, segments, work)
    return [work(run.within(segment), segment) for segment in segments]


@stage("segments", lambda found: f"Worked through {len(found):,} segments.")
def _as_one_stage(run: Run, segments: Sequence[Segment], work: Callable[[Run, Segment], Found]) -> list[Found]:
    """The largest go first, so that the rest can drop their samples, which would add up to copies of the table."""
    show, n_described = watch().show, 0
    found: dict[int, Found] = {}
    with watching(show=lambda activity, done, total: None, makes_tasks=False):
        for index in sorted(range(len(segments)), key=lambda index: -segments[index].table.n_rows):
            found[index] = clustering = work(run.within(segments[index]), segments[index])
            if clustering and clustering.description and (n_described := n_described + 1) > FEW_SEGMENTS:
                found[index] = _without_sample(clustering)
            show("segments", len(found), len(segments))
    return [found[index] for index in range(len(segments))]


def _without_sample(clustering: Clustering) -> Clustering:
    assert clustering.description
    sample = clustering.description.sample
    emptied = {name: rows[:0].copy() for name, rows in vars(sample).items() if isinstance(rows, np.ndarray)}
    keys = sample.keys.head(_KEPT_KEYS)
    if not clustering.segment.table.in_memory or sample.keys.height < clustering.segment.table.n_rows:
        keys = compacted(keys[np.arange(keys.height)])  # a slice would keep all that was read with them
    description = replace(clustering.description, sample=replace(sample, **emptied, keys=keys))
    return replace(clustering, description=description)
