"""The E-step for components that share one covariance, at a cost of K · d a row in place of K · d².

The quadratic part of a row's score is then the same for every component, so memberships need only linear scores. The
rest of the likelihood, and the pooled scatter, follow from the rows' total scatter, which is measured once.
"""

import numpy as np

from ..core.blocks import Block, Blocks, untiled

LEAST_FEATURES = 33  # narrower rows are as quick through the general kernel
MOST_CANCELLED = 1e10  # total variance over the floor: the pooled scatter is a difference, and keeps six digits of it


def second_moments(blocks: Blocks) -> np.ndarray:
    """The mean of x · xᵀ, (d, d)."""
    return blocks.total(_outer_products)[0] / blocks.total_weight


def linear_statistics(block: Block, slopes: np.ndarray, intercepts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Σ ln Σₖ exp(slopes[k] · x + intercepts[k]), and each component's count (K,) and sum of rows (K, d)."""
    tiles = block.tiles.astype(np.float64, copy=False)
    scores = slopes @ tiles + intercepts[:, None]
    top = scores.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(scores - top, -100))  # any smaller would be slow subnormals, and as good as 0
    totals = shares.sum(axis=1, keepdims=True)
    real = np.arange(totals.size).reshape(totals.shape) < block.n_rows
    weights = block.weights.reshape(totals.shape) if len(block.weights) else real
    shares *= weights / totals
    log_sum = float(((top + np.log(totals)) * weights)[real].sum())
    return log_sum, shares.sum(axis=(0, 2)), (shares @ tiles.mT).sum(axis=0)


def _outer_products(block: Block) -> tuple[np.ndarray]:
    rows = untiled(block.tiles, block.n_rows).astype(np.float64, copy=False)
    if len(block.weights):
        rows = rows * np.sqrt(block.weights[: block.n_rows, None])
    return (rows.T @ rows,)
