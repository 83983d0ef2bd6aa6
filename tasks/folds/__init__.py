"""Give every row its cross-validation folds, continuing those of the published run."""

from .history import History, save_ledger

__all__ = ["History", "save_ledger"]
