"""The 14 covariance models of mclust, and the M-step of each (Celeux and Govaert, 1995).

A covariance is volume · axes · diag(shape) · axesᵀ, where shape has product 1. A model's three letters say whether
volume, shape and axes are Equal in all components, Vary, or are the Identity. So an M-step is two choices: the axes,
then the variances along them.
"""

import math
from typing import NamedTuple

import numpy as np

from ...errors import InputError, suggestion
from ..jit.compiler import kernel
from .gaussians import Precisions
from .variance_floor import raise_to_floor

ALIASES = {"spherical": "VII", "diag": "VVI", "tied": "EEE", "full": "VVV"}
_NAMES = ("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")
_ALTERNATIONS = 2  # between volumes and a shared shape; the next EM iteration carries on from there


class Frame(NamedTuple):
    """Where an M-step without a closed form got to, for the next to start from."""

    variances: np.ndarray  # (K, d), along the axes
    axes: np.ndarray | None  # (d, d), as columns, if all components share them


class CovarianceModel(NamedTuple):
    volume: str
    shape: str
    axes: str

    @property
    def name(self) -> str:
        return "".join(self)

    @property
    def diagonal(self) -> bool:
        return self.axes == "I"

    @property
    def exact_at_floor(self) -> bool:
        """Whether the M-step is the maximum even where the floor binds, as when components share all or nothing."""
        return "V" not in self or "E" not in self

    def n_parameters(self, k: int, d: int) -> int:
        """Free parameters, weights and means included."""
        copies = {"I": 0, "E": 1, "V": k}
        covariance = copies[self.volume] + copies[self.shape] * (d - 1) + copies[self.axes] * d * (d - 1) // 2
        return k - 1 + k * d + covariance

    def rows_needed(self, d: int) -> int:
        """Rows that a component needs before its own covariance means anything: twice the least that define it."""
        if self.axes == "V" or (self.axes, self.shape) == ("E", "V"):  # shared axes can turn to flatten one component
            return 2 * (d + 1)
        return 4 if "V" in self else 1

    def estimate(
        self, weights: np.ndarray, scatters: np.ndarray, floor: np.ndarray, last: Frame | None
    ) -> tuple[np.ndarray, Frame | None]:
        """The model's covariances for components with these weights and unconstrained covariances.

        Both are (K, d) for a diagonal model and (K, d, d) for the others.
        """
        if "V" not in self:
            scatters = _pooled(weights, scatters)[None]
        if self.shape == "I":
            scatters, floor = scatters.mean(1, keepdims=True), np.full_like(floor, floor.mean())
        scatters = raise_to_floor(scatters, floor)
        if self.exact_at_floor:
            return scatters.repeat(len(weights) // len(scatters), axis=0), None
        if self.diagonal:
            variances = self._variances(weights, scatters, last)
            return variances, Frame(variances, None)
        if self.name == "EVV":
            return scatters * _to_equal_volume(weights, np.linalg.slogdet(scatters)[1] / len(floor))[
                :, None, None
            ], None
        if self.name == "VEE":
            return _proportional(weights, scatters, last)
        along, axes = np.linalg.eigh(scatters) if self.axes == "V" else _shared_axes(weights, scatters, last)
        variances = self._variances(weights, np.maximum(along, floor.min()), last)
        return axes * variances[:, None] @ axes.mT, Frame(variances, axes if self.axes == "E" else None)

    def _variances(self, weights: np.ndarray, along: np.ndarray, last: Frame | None) -> np.ndarray:
        """Impose volume and shape on the (K, d) variances that the components have along their axes."""
        if self.shape == "V":
            return along if self.volume == "V" else along * _to_equal_volume(weights, np.log(along).mean(1))[:, None]
        if self.volume == "E":
            return _pooled(weights, along)[None].repeat(len(weights), axis=0)
        volumes = _last_volumes(weights, last)
        for _ in range(_ALTERNATIONS):
            shape = _pooled(weights / volumes, along)
            volumes = along @ (1 / shape) / len(shape)
        return volumes[:, None] * shape


MODELS = tuple(CovarianceModel(*name) for name in _NAMES)


def models_named(name: str) -> tuple[CovarianceModel, ...]:
    """All the models for "auto", else the one that mclust or scikit-learn calls `name`."""
    text = str(name)
    if text.lower() == "auto":
        return MODELS
    letters = ALIASES.get(text.lower(), text.upper())
    if letters not in _NAMES:
        raise InputError(f'There is no covariance model "{name}". {suggestion(text, ["auto", *ALIASES, *_NAMES])}')
    return (CovarianceModel(*letters),)


def _pooled(weights: np.ndarray, scatters: np.ndarray) -> np.ndarray:
    return (weights @ scatters.reshape(len(weights), -1)).reshape(scatters.shape[1:]) / weights.sum()


def _to_equal_volume(weights: np.ndarray, log_volumes: np.ndarray) -> np.ndarray:
    """The factor that takes each component to the weighted mean volume."""
    volumes = np.exp(log_volumes)
    return weights @ volumes / volumes


def _last_volumes(weights: np.ndarray, last: Frame | None) -> np.ndarray:
    """The volumes of components that share a shape, up to a common factor."""
    return np.ones_like(weights) if last is None else last.variances[:, 0] / last.variances[0, 0]


def _proportional(weights: np.ndarray, scatters: np.ndarray, last: Frame | None) -> tuple[np.ndarray, Frame]:
    """Multiples of one matrix. It needs no axes, so it is exact whatever the features' scales."""
    volumes = _last_volumes(weights, last)
    for _ in range(_ALTERNATIONS):
        shared = _pooled(weights / volumes, scatters)
        factor = Precisions.of(shared[None]).factors[0]
        volumes = scatters.reshape(len(weights), -1) @ (factor.T @ factor).ravel() / len(shared)
        volumes = np.maximum(volumes, np.finfo(np.float64).eps)
    return volumes[:, None, None] * shared, Frame(volumes[:, None], None)


def _shared_axes(weights: np.ndarray, scatters: np.ndarray, last: Frame | None) -> tuple[np.ndarray, np.ndarray]:
    """Axes for all components that fit no worse than the last, and each component's variances along them."""
    if last is None or last.axes is None:
        axes = np.linalg.eigh(_pooled(weights, scatters))[1]
    else:
        axes = last.axes.copy()
        _rotate_pairs(axes.T @ scatters @ axes, weights[:, None] / last.variances, axes)
    return (scatters @ axes * axes).sum(1), axes


@kernel
def _rotate_pairs(rotated: np.ndarray, costs: np.ndarray, axes: np.ndarray) -> None:
    """Turn each pair of `axes` (d, d) to minimise Σ costs[k, i] · rotated[k, i, i] (Flury and Gautschi, 1986).

    `rotated` (K, d, d) holds the scatters in those axes, and turns with them.
    """
    d = len(axes)
    for i in range(d):
        for j in range(i):
            gap = cross = 0.0
            for k in range(len(rotated)):
                gap += (costs[k, j] - costs[k, i]) * (rotated[k, i, i] - rotated[k, j, j])
                cross += (costs[k, j] - costs[k, i]) * 2 * rotated[k, i, j]
            angle = math.atan2(cross, gap) / 2
            cos, sin = math.cos(angle), math.sin(angle)
            for m in range(d):
                axes[m, i], axes[m, j] = cos * axes[m, i] + sin * axes[m, j], cos * axes[m, j] - sin * axes[m, i]
            for k in range(len(rotated)):
                for m in range(d):
                    first, second = rotated[k, i, m], rotated[k, j, m]
                    rotated[k, i, m], rotated[k, j, m] = cos * first + sin * second, cos * second - sin * first
                for m in range(d):
                    first, second = rotated[k, m, i], rotated[k, m, j]
                    rotated[k, m, i], rotated[k, m, j] = cos * first + sin * second, cos * second - sin * first
