"""Partitions for EM to start from. K-means finds round clusters; splitting a fitted component finds the others."""

from collections.abc import Iterator

import numpy as np

from .gaussians import Components, Precisions

_BORROWED_ROWS = 1.0  # of the pooled covariance, lent to each cluster so that a small one does not start collapsed
_POWER_STEPS = 4  # toward the quadratic that varies most; EM does the rest
_HALVED = 2  # components tried, least Gaussian first: the measure is noisy, and each costs a few iterations
_LEAST_TO_SPLIT = 4  # rows, two for each side


def partition_moments(rows: np.ndarray, labels: np.ndarray, k: int, diagonal: bool) -> Components:
    """The Gaussians that fit a partition. An empty cluster gets a row's weight at the overall mean."""
    counts = np.maximum(np.bincount(labels, minlength=k), 1)
    means, scatters = [], []
    for members in _clusters(rows, labels, k):
        means.append((members if len(members) else rows).mean(0, dtype=np.float64))
        centred = members - means[-1]
        scatters.append(np.einsum("ij,ij->j", centred, centred) if diagonal else centred.T @ centred)
    shrunk = np.array(scatters) + _BORROWED_ROWS * sum(scatters) / len(rows)
    return Components(counts / counts.sum(), np.array(means), (shrunk.T / (counts + _BORROWED_ROWS)).T)


def splits(rows: np.ndarray, labels: np.ndarray, k: int, floor: np.ndarray, diagonal: bool) -> Iterator[np.ndarray]:
    """Partitions into k + 1 that cut one of the k clusters where it looks least Gaussian.

    A plane parts clusters that lie side by side. A quadric parts those that share a centre: nested or crossing.
    """
    planes: list[tuple[float, np.ndarray]] = []
    quadrics: list[tuple[float, np.ndarray]] = []
    for members in _clusters(np.arange(len(rows)), labels, k):
        if len(members) >= _LEAST_TO_SPLIT:
            whitened = _whitened(rows[members], floor, diagonal)
            for cuts, cut in ((planes, _plane), (quadrics, _quadric)):
                evidence, side = cut(whitened, diagonal)
                cuts.append((-evidence * len(members), members[side]))
    for cuts, count in ((planes, _HALVED), (quadrics, 1)):
        for _, moved in sorted(cuts, key=lambda cut: cut[0])[:count]:
            split = labels.copy()
            split[moved] = k
            yield split


def merge(labels: np.ndarray, moments: Components) -> np.ndarray:
    """The partition with one cluster fewer that joins the two components which lose least likelihood as one."""
    weights, means, covariances = moments
    own = weights * (Precisions.of(covariances).log_determinants / 2 - np.log(weights))
    losses = []
    for first in range(1, len(weights)):
        total = weights[first] + weights[:first]
        share, apart = weights[:first] / total, means[:first] - means[first]
        between = apart**2 if moments.diagonal else apart[:, :, None] * apart[:, None]
        share = share.reshape(-1, *[1] * (between.ndim - 1))
        joined = share * covariances[:first] + (1 - share) * (covariances[first] + share * between)
        loss = total * (Precisions.of(joined).log_determinants / 2 - np.log(total)) - own[:first] - own[first]
        losses.append((loss.min(), first, loss.argmin()))
    _, gone, kept = min(losses)
    return np.where(labels == gone, kept, labels - (labels > gone))


def _clusters(values: np.ndarray, labels: np.ndarray, k: int) -> list[np.ndarray]:
    return np.split(values[np.argsort(labels, kind="stable")], np.bincount(labels, minlength=k).cumsum()[:-1])


def _whitened(rows: np.ndarray, floor: np.ndarray, diagonal: bool) -> np.ndarray:
    """The rows with unit variance along the features and, unless diagonal, along their principal axes instead."""
    centred = rows - rows.mean(0, dtype=np.float64)
    standard = centred / np.sqrt(centred.var(0) + floor)
    if diagonal:
        return standard
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    kept = variances >= variances[-1] * np.finfo(np.float32).eps
    return standard @ (axes[:, kept] / np.sqrt(np.maximum(variances[kept], np.finfo(np.float32).eps)))


def _plane(whitened: np.ndarray, diagonal: bool) -> tuple[float, np.ndarray]:
    """Cut at the mean of the axis whose skewness and flatness most suggest two groups (Jones and Sibson, 1987)."""
    squares = whitened * whitened
    variances = np.maximum(squares.mean(0), np.finfo(np.float32).eps)
    skewness = (squares * whitened).mean(0) / variances**1.5
    kurtosis = (squares * squares).mean(0) / variances**2
    # Kurtosis less squared skewness is 3 for a Gaussian and falls to 1 for two points.
    evidence = variances * (np.maximum(3 + skewness**2 - kurtosis, 0) ** 2 + np.minimum(skewness**2, 1) / 4)
    return evidence.max(), whitened[:, evidence.argmax()] > 0


def _quadric(whitened: np.ndarray, diagonal: bool) -> tuple[float, np.ndarray]:
    """Cut at the median of the quadratic form with the most variance beyond a Gaussian's, found by power iteration."""
    squares = whitened * whitened
    # A lopsided first guess has a part along the quadrics of both nested and crossing clusters.
    values = squares[:, -1] + squares.mean(1) + whitened[:, 0] * whitened[:, -1]
    for _ in range(_POWER_STEPS):
        values = values - values.mean()
        form = values @ squares if diagonal else whitened.T * values @ whitened
        form /= np.linalg.norm(form) or 1
        values = squares @ form if diagonal else np.einsum("ij,ij->i", whitened @ form, whitened)
    return np.log(max(values.var() / 2, 1)), values > np.median(values)
