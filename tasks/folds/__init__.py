"""Give every row its cross-validation folds, continuing those of the published run."""

from .assign import assign_folds
from .history import History, save_ledger

__all__ = ["History", "assign_folds", "save_ledger"]
