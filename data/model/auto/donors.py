"""For each number that is sometimes missing, the columns that predict it best.

The median would put every such row in whichever cluster lies in the middle, whatever else is known of the row.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ..transform import Transform

_MOST_DONORS = 3
_LEAST_CORRELATION = 0.3
_CHANCE_DEVIATIONS = 4


def with_donors(transform: Transform, rows: pl.DataFrame, lacking: list[int]) -> Transform:
    """The transform with donors for the encoded numbers in `lacking`, by regression on the rows that have both."""
    scaled = transform.apply(rows)
    present = (~np.isnan(scaled.original)).astype(float)
    X = scaled.X * present
    own, own_present = X[:, lacking].T, present[:, lacking].T
    count = np.maximum(own_present @ present, 1)
    own_mean, mean = own @ present / count, own_present @ X / count
    covariance = own @ X / count - own_mean * mean
    own_variance, variance = own**2 @ present / count - own_mean**2, own_present @ X**2 / count - mean**2
    correlation = abs(covariance) / np.sqrt(np.maximum(own_variance * variance, 1e-12))
    correlation *= correlation > np.maximum(_LEAST_CORRELATION, _CHANCE_DEVIATIONS / np.sqrt(count))
    owners = np.repeat(np.arange(len(transform.features)), [feature.width for feature in transform.features])
    centre, scale, pairs, lines = transform.centre, transform.scale, [], []
    for i, target in enumerate(lacking):
        # A feature's numbers are missing together, so only its best one is of any use.
        ranked = [j for j in np.argsort(-correlation[i], kind="stable")[:64].tolist() if correlation[i, j]]
        best = {owners[j]: j for j in reversed(ranked) if owners[j] != owners[target]}.values()
        for donor in [j for j in ranked if j in best][:_MOST_DONORS]:
            slope = covariance[i, donor] / variance[i, donor] * scale[target] / scale[donor]
            donor_mean = centre[donor] + mean[i, donor] * scale[donor]
            pairs.append((target, donor))
            lines.append((centre[target] + own_mean[i, donor] * scale[target] - slope * donor_mean, slope))
    return replace(transform, donors=np.array(pairs), regressions=np.array(lines)) if pairs else transform
