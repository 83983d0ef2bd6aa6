"""Give every row its cross-validation folds, continuing those of the published run."""

from .assign import assign_folds
from .history import save_ledger

__all__ = ["assign_folds", "save_ledger"]
