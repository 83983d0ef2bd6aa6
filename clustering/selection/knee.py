"""Where a curve bends."""

import numpy as np

_LEAST_BEND = 0.05  # of the curve's height: nearer to its chord than this, a curve looks straight


def knee(x: np.ndarray, y: np.ndarray) -> int | None:
    """The position of the point farthest below the chord of a convex curve, which may rise or fall.

    `x` ascends. A curve that is flat, straight or concave has no knee, and an end point is never one.
    """
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if len(y) < 3:
        return None
    below = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    rounding = 1e-12 * np.abs(y).max()
    return int(below.argmax()) if below.max() > max(_LEAST_BEND * np.ptp(y), rounding) else None
