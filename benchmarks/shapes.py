"""Families of labelled shapes, each with random sizes, gaps and noise. Noise is labelled −1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Parts = list[np.ndarray]


def draw(family: str, seed: int, n_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels. A family named "noisy …" lies on a uniform background, and a "rounded …" one on a lattice."""
    rng = np.random.default_rng([seed, *family.encode()])
    variant, _, name = family.rpartition(" ")
    n_rows = n_rows or int(np.exp(rng.uniform(np.log(600 if variant else 250), np.log(6000))))
    parts = SHAPES[name](rng, n_rows)
    X, labels = np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if variant == "noisy":
        background = rng.uniform(X.min(0), X.max(0), (int(len(X) * rng.uniform(0.03, 0.2)), X.shape[1]))
        X, labels = np.concatenate([X, background]), np.append(labels, np.full(len(background), -1))
    if variant == "rounded":
        X = np.round(X / X.std(0) * rng.uniform(8, 25))
    return X, labels


def _sizes(rng: Generator, n: int, k: int, evenness: float = 8) -> np.ndarray:
    return np.maximum(rng.multinomial(n, rng.dirichlet(np.full(k, evenness))), 12)


def _polar(radius: np.ndarray | float, angle: np.ndarray) -> np.ndarray:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _disc(rng: Generator, n: int) -> np.ndarray:
    return _polar(np.sqrt(rng.random(n)), rng.uniform(0, 2 * np.pi, n))


def _spread(rng: Generator, n: int) -> np.ndarray:
    """Places along a curve from 0 to 1: random, or evenly spaced as a sensor would take them."""
    return rng.random(n) if rng.random() < 0.5 and n > 200 else np.linspace(0, 1, n)


def _centres(rng: Generator, radii: np.ndarray, n_features: int, gap: float) -> np.ndarray:
    """Centres of balls, each put about `gap` from an earlier one."""
    centres = np.zeros((1, n_features))
    while (k := len(centres)) < len(radii):
        beside, direction = rng.integers(k), rng.normal(size=n_features)
        step = radii[k] + radii[beside] + gap * (1 + rng.exponential(1))
        centre = centres[beside] + direction / np.linalg.norm(direction) * step
        if (np.linalg.norm(centres - centre, axis=1) >= radii[:k] + radii[k] + gap).all():
            centres = np.vstack([centres, centre])
    return centres


def _rings(rng: Generator, n: int) -> Parts:
    k, blur, inner = rng.integers(2, 5), rng.uniform(0.03, 0.12), rng.choice([0.1, 1])
    sizes = enumerate(_sizes(rng, n, k, 20))
    return [_polar(inner + i, 2 * np.pi * _spread(rng, m)) + rng.normal(0, blur, (m, 2)) for i, m in sizes]


def _moons(rng: Generator, n: int) -> Parts:
    blur = rng.uniform(0.03, 0.1)
    upper, lower = (_polar(1, np.pi * _spread(rng, m)) + rng.normal(0, blur, (m, 2)) for m in _sizes(rng, n, 2, 4))
    return [upper, [1, 0.5] - lower]


def _spirals(rng: Generator, n: int) -> Parts:
    k, turns = rng.integers(2, 5), rng.uniform(0.7, 1.4)
    along = 0.2 + _spread(rng, n // k)
    blur = rng.uniform(0.01, 0.08) / (k * turns)
    return [_polar(along, 2 * np.pi * (turns * along + i / k)) + rng.normal(0, blur, (n // k, 2)) for i in range(k)]


def _lines(rng: Generator, n: int) -> Parts:
    k, blur, slant = rng.integers(2, 6), rng.uniform(0.03, 0.13), rng.uniform(0, 0.7)
    places = [rng.uniform(3, 6) * _spread(rng, m) for m in _sizes(rng, n, k)]
    return [np.column_stack([x, i + slant * x + rng.normal(0, blur, len(x))]) for i, x in enumerate(places)]


def _discs(rng: Generator, n: int) -> Parts:
    """Evenly filled discs of unequal size, parted by gaps a few rows wide."""
    radii = rng.uniform(0.4, 1, rng.integers(2, 9))
    density = n / (radii**2).sum()
    centres = _centres(rng, radii, 2, rng.uniform(3, 6) / density**0.5)
    return [centre + r * _disc(rng, int(density * r * r) + 8) for centre, r in zip(centres, radii, strict=True)]


def _bridged(rng: Generator, n: int) -> Parts:
    """Discs in a row, each trailing a thin line of rows to the next."""
    parts = []
    for i, m in enumerate(_sizes(rng, n, rng.integers(2, 5), 30)):
        trail = np.arange(1, 2, rng.uniform(1.3, 2.5) / m**0.5)
        parts.append(np.vstack([_disc(rng, m), np.column_stack([trail, 0 * trail])]) + 3 * i * np.array([1, 0]))
    return [part @ [[0.8, 0.6], [-0.6, 0.8]] for part in parts]


def _grids(rng: Generator, n: int) -> Parts:
    """Rectangles of a slightly shaken lattice."""
    k, shake, gap = rng.integers(2, 5), rng.choice([0, 0.1, 0.25]), rng.uniform(2.2, 4)
    side = int((n / k) ** 0.5)
    cell = np.indices((side, side)).reshape(2, -1).T
    return [cell + (side - 1 + gap) * np.array(divmod(i, 2)) + rng.normal(0, shake, cell.shape) for i in range(k)]


def _gaussians(rng: Generator, sizes: np.ndarray, spreads: np.ndarray, n_features: int, reach: float) -> Parts:
    centres = _centres(rng, reach * spreads, n_features, 0.5)
    return [rng.normal(c, s, (m, n_features)) for c, s, m in zip(centres, spreads, sizes, strict=True)]


def _blobs(counts: tuple[int, int], features: list[int], ratio: float, reach: float) -> Callable[..., Parts]:
    def make(rng: Generator, n: int) -> Parts:
        k = rng.integers(*counts)
        return _gaussians(rng, _sizes(rng, n, k), ratio ** -rng.random(k), rng.choice(features), reach)

    return make


def _unbalanced(rng: Generator, n: int) -> Parts:
    k = rng.integers(3, 8)
    return _gaussians(rng, _sizes(rng, n, k, 0.7), rng.uniform(0.6, 1, k), 2, 4)


def _grouped(rng: Generator, n: int) -> Parts:
    """Plainly separate blobs, in two or three groups that lie farther apart still."""
    k = rng.integers(2, 4)
    groups = [_gaussians(rng, _sizes(rng, n // k, m), np.ones(m), 2, 3.5) for m in rng.integers(1, 4, k)]
    return [
        part + centre
        for group, centre in zip(groups, _centres(rng, np.full(k, 18), 2, 3), strict=True)
        for part in group
    ]


def _shell(rng: Generator, n: int) -> Parts:
    """A dense ball inside a sparse shell."""
    inner, outer = (rng.normal(size=(m, 3)) for m in _sizes(rng, n, 2, 20))
    outer /= np.linalg.norm(outer, axis=1, keepdims=True)
    return [inner * rng.uniform(0.04, 0.13), outer + rng.normal(0, 0.03, outer.shape)]


def _medley(rng: Generator, n: int) -> Parts:
    """Rings, bars, arcs and discs side by side, of somewhat unequal densities."""
    k = rng.integers(3, 9)
    parts = []
    for centre, m in zip(_centres(rng, np.ones(k), 2, 0.15), _sizes(rng, max(n, 100 * k), k), strict=True):
        turn, band = rng.uniform(0, 2 * np.pi), rng.uniform(0.75, 1, m)
        bar = _polar(rng.uniform(-1, 1, m), np.full(m, turn)) + 0.15 * _disc(rng, m)
        arc = _polar(band, turn + rng.choice([1, 2]) * np.pi * rng.random(m))
        parts.append(centre + [bar, arc, rng.uniform(0.4, 0.8) * _disc(rng, m)][rng.integers(3)])
    return parts


def _cells(rng: Generator, n: int) -> Parts:
    """A square cut into curved cells by narrow channels, its density even or rising from one side to the other."""
    k, n = rng.integers(2, 10), max(2 * n, 1500)
    X = rng.random((n, 2)) ** [rng.choice([1, 0.6]), 1]
    bent = X + 0.08 * np.sin(7 * X[:, ::-1])
    seeds = _centres(rng, np.ones(k), 2, 0.5)
    seeds = 0.5 + 0.4 * (seeds - seeds.mean(0)) / np.abs(seeds - seeds.mean(0)).max()
    distances = np.linalg.norm(bent[:, None] - seeds, axis=2)
    inside = np.diff(np.sort(distances)[:, :2])[:, 0] > rng.uniform(3, 6) / n**0.5
    return [X[inside & (distances.argmin(1) == i)] for i in range(k)]


def _cradled(rng: Generator, n: int) -> Parts:
    """A blob that almost touches the thick arc or ring around it."""
    blob, arc = _sizes(rng, n, 2, 20)
    angles = rng.choice([1, 1.8]) * np.pi * _spread(rng, arc)
    return [
        rng.normal(0, rng.uniform(0.14, 0.22), (blob, 2)),
        _polar(rng.normal(1, rng.uniform(0.06, 0.12), arc), angles),
    ]


SHAPES: dict[str, Callable[[Generator, int], Parts]] = {
    "rings": _rings,
    "moons": _moons,
    "spirals": _spirals,
    "lines": _lines,
    "discs": _discs,
    "bridged": _bridged,
    "grids": _grids,
    "shell": _shell,
    "medley": _medley,
    "cells": _cells,
    "cradled": _cradled,
    "blobs": _blobs((2, 8), [2, 3], 1.5, 3.2),
    "touching": _blobs((2, 6), [2], 1.2, 2.1),
    "unequal": _blobs((3, 7), [2], 5, 3),
    "many": _blobs((12, 40), [2], 1.3, 3),
    "wide": _blobs((2, 9), [4, 8, 16], 1.5, 3.5),
    "unbalanced": _unbalanced,
    "grouped": _grouped,
}
FAMILIES = [
    *SHAPES,
    *(f"noisy {name}" for name in ("rings", "moons", "lines", "medley", "cells", "blobs")),
    *(f"rounded {name}" for name in ("moons", "blobs")),
]
