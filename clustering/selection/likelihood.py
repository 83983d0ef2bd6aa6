"""How well Gaussians describe the clusters of a hard partition. Rows are (n, d) and centred; labels are (n,)."""

import numpy as np

_PRIOR_ROWS = 5  # a cluster's spread is drawn to the common one as if by this many rows, so that a tiny one has any
_LEAST_VARIANCE = 1e-9  # of the rows' own, which keeps a flat direction from giving an infinite likelihood


def gaussian_fit(rows: np.ndarray, labels: np.ndarray, blur: np.ndarray, n_distinct: float) -> float:
    """The log-likelihood per row, up to a constant, of giving each cluster a weight, a mean and a full covariance.

    Each row counts for its own cluster alone (Scott and Symons 1971), so halving a Gaussian of any shape loses 0.19 for
    each of its rows, and halving a box gains nothing. `blur` (d, d) is added to every covariance.
    """
    n_rows, d = rows.shape
    deviations = _deviations(rows, labels)
    sizes, scatters = np.array([len(part) for part in deviations]), np.array([part.T @ part for part in deviations])
    least = _LEAST_VARIANCE * np.square(rows).mean()
    common, prior = scatters.sum(axis=0) / n_rows, _PRIOR_ROWS + d
    # A cluster borrows the common shape but keeps its own scale, or splitting a wide one would flatter the tight ones.
    scales = (np.trace(scatters, axis1=1, axis2=2) / (np.trace(common) + least) + 1) / (sizes + 1)
    covariances = (scatters + prior * scales[:, None, None] * common) / (sizes + prior)[:, None, None]
    log_volumes = np.linalg.slogdet(covariances + blur + least * np.eye(d))[1] / 2
    parameters = 1 + d + d * (d + 1) / 4  # Akaike's correction; the prior takes about half of a covariance's freedom
    return float(sizes @ (np.log(sizes / n_rows) - log_volumes) / n_rows - len(sizes) * parameters / n_distinct)


def skewness_and_kurtosis(rows: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Within clusters and over features, the root mean square skewness and the mean kurtosis: 0 and 3 if Gaussian."""
    deviations = _deviations(rows, labels)
    common = np.sum([np.square(part).sum(axis=0) for part in deviations], axis=0) / len(rows)
    varies = common > _LEAST_VARIANCE * common.max()
    if not varies.any():
        return 0.0, 0.0
    second = fourth = skews = np.zeros(varies.sum())
    for part in deviations:
        variances = (np.square(part).sum(axis=0) + _PRIOR_ROWS * common) / (len(part) + _PRIOR_ROWS)
        scores = part[:, varies] / np.sqrt(variances[varies])
        squares = np.square(scores)
        second, fourth = second + squares.sum(axis=0), fourth + np.square(squares).sum(axis=0)
        skews = skews + np.square((squares * scores).sum(axis=0)) / len(part)
    return float(np.sqrt(skews.mean() / len(rows))), float(np.mean(fourth / np.square(second)) * len(rows))


def _deviations(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    clusters = (rows[labels == label] for label in np.flatnonzero(np.bincount(labels)))
    return [members - members.mean(axis=0) for members in clusters]
