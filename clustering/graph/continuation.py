"""Carrying prototypes from one night to the next, so that a row changes cluster only where the table has changed."""

from dataclasses import replace

import numpy as np

from ..core.hysteresis import NOVELTY
from ..rules.exemplar import NearestExemplar
from .leiden import renumbered
from .prototypes import nearest_prototypes

_TAKEN_OVER = 0.8  # of a previous cluster's rows: a new cluster that takes this many replaces it


def with_new_clusters(previous: NearestExemplar, fresh: NearestExemplar, X: np.ndarray) -> NearestExemplar:
    """`previous`, with each cluster of `fresh` whose rows of X lie where it has no prototype; itself if there is none.

    A group that was there all along has prototypes, even if it was no cluster, and so the luck of a fit adds nothing.
    """
    assert previous.centres is not None and fresh.centres is not None
    (old, squares), new = nearest_prototypes(X, previous.exemplars), fresh.assign(X)
    old, sizes = previous.labels[old], np.bincount(new.labels, minlength=fresh.n_clusters)
    # As if each row had been left out of its cluster's mean.
    spreads = np.bincount(new.labels, fresh.metric.reduced(new.distance)) * (sizes / np.maximum(sizes - 1, 1)) ** 2
    is_new = (np.bincount(new.labels, squares) > NOVELTY * spreads) & (sizes > 1)
    if not is_new.any():
        return previous
    stays = np.bincount(old, is_new[new.labels] - _TAKEN_OVER, previous.n_clusters) < 0
    both = replace(
        previous,
        exemplars=np.vstack([previous.exemplars, fresh.exemplars]),
        labels=np.concatenate([previous.labels, fresh.labels + previous.n_clusters]),
        centres=np.vstack([previous.centres, fresh.centres]),
    )
    return only(both, np.flatnonzero(np.concatenate([stays, is_new])))


def only(rule: NearestExemplar, clusters: np.ndarray) -> NearestExemplar:
    """The rule with just the ascending `clusters`, numbered anew."""
    kept, centres = np.isin(rule.labels, clusters), None if rule.centres is None else rule.centres[clusters]
    return replace(rule, exemplars=rule.exemplars[kept], labels=renumbered(rule.labels[kept])[0], centres=centres)
