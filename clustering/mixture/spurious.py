"""Spurious optima: components that rest on a handful of rows, or on copies of one.

They beat the true optimum by chance alone (McLachlan and Peel, 2000, section 3.10), so a search discounts them.
"""

import numpy as np

from .em import Mixture

_LEAST_COPIES = 3  # pairs arise by chance in rounded data, and cannot hold a component
_MOST_REPEATED = 64  # rows whose copies are counted; a table with more is discrete, and the floor guards it


class Support:
    """Judges mixtures of these rows, or of a table that they are a sample of. The rows are less the origin."""

    def __init__(self, rows: np.ndarray) -> None:
        keys = np.ascontiguousarray(rows + 0.0).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, first, copies = np.unique(keys, return_index=True, return_counts=True)
        most = np.argsort(-copies, kind="stable")[:_MOST_REPEATED]
        most = most[copies[most] >= _LEAST_COPIES]
        self._repeated, self._shares = rows[first[most]], copies[most] / len(rows)

    def spurious_credit(self, mixture: Mixture, n_rows: int) -> float:
        """The log-likelihood that ill-supported components gain by being tighter than the others.

        A remote outlier still earns a component of its own, since that gain does not come from tightness.
        """
        counts, d = mixture.moments.weights * n_rows, self._repeated.shape[1]
        suspect = self._effective_rows(mixture, n_rows) < mixture.model.rows_needed(d)
        if suspect.all():
            return 0.0
        log_determinants = mixture.precisions.log_determinants
        tightness = np.maximum(log_determinants[~suspect].mean() - log_determinants[suspect], 0)
        # A free shape can stretch along a few rows at no cost in volume, which takes d from each squared distance.
        return counts[suspect] @ (tightness + d * (mixture.model.shape == "V")) / 2

    def _effective_rows(self, mixture: Mixture, n_rows: int) -> np.ndarray:
        """Each component's effective sample size (Kish, 1965), with the copies of a row as one heavy row."""
        counts = mixture.moments.weights * n_rows
        if len(self._repeated) == 0:
            return counts
        copies, rule = self._shares * n_rows, mixture.rule(np.zeros(self._repeated.shape[1]), compact=True)
        memberships = np.asarray(rule.assign(self._repeated, memberships=True).memberships)
        return counts**2 / (counts + copies * (copies - 1) @ memberships)
