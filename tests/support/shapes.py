"""Small labelled point sets."""

import numpy as np


def labelled(*parts):
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def arc(rng, n, radius=1.0, turn=1.0, blur=0.04):
    angles = 2 * np.pi * turn * rng.random(n)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, blur, (n, 2))


def rings(seed, n=250):
    rng = np.random.default_rng(seed)
    return labelled(arc(rng, n, 0.45), arc(rng, n))


def moons(seed, n=200):
    rng = np.random.default_rng(seed)
    return labelled(arc(rng, n, turn=0.5, blur=0.06), [1, 0.5] - arc(rng, n, turn=0.5, blur=0.06))


def blobs(seed, n=100, apart=10):
    rng = np.random.default_rng(seed)
    return labelled(*(rng.normal(centre, 1, (n, 2)) for centre in ([0, 0], [apart, 0], [0, apart])))


def crossing(seed, n=300):
    rng = np.random.default_rng(seed)
    return labelled(*(rng.normal(size=(n, 2)) * [3, 0.2] @ [[1, slope], [-slope, 1]] for slope in (0.6, -0.6)))


def die(seed):
    """Like the five on a die, with 80 of the 200 rows in the middle."""
    rng = np.random.default_rng(seed)
    centres, spreads = [(25, 20), (25, 80), (55, 50), (88, 17), (88, 82)], rng.permutation([6, 8, 10, 12, 15])
    sizes = [30, 30, 80, 30, 30]
    return labelled(*(rng.normal(*each, (n, 2)) for *each, n in zip(centres, spreads, sizes, strict=True)))
