"""The folds of a published run, for scikit-learn's `cv=`."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ...clustering.core.estimator import Parameters
from ...clustering.folds.splitter import index_pairs, row_count
from ...errors import InputError
from ..table.stored_keys import KeyLookup, StoredKeys
from ..table.table import comparable
from .store import published_run
from .stored_run import StoredRun


class PublishedFolds(Parameters):
    """The folds that a run published in `out`, matched to the rows of X by key. Held-out rows are in no split.

    keys: the key of each row of X: a column, or a frame with the key's columns. Without it, the key is taken from
    X's columns, or from its pandas index if that has the key's name.

    The run that is published at first use is kept, so that a newer one cannot change the folds during a search.
    """

    def __init__(self, out: str | os.PathLike[str], keys: Any = None) -> None:
        self.out = out
        self.keys = keys

    @cached_property
    def _run(self) -> StoredRun:
        run = published_run(self.out)
        if not (run.record.get("folds") or {}).get("folds"):
            raise InputError(f"The run in {self.out} has no folds. Publish it again with --folds 2 or more.")
        return run

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        settings = self._run.record["folds"]
        return settings["folds"] * settings["repeats"]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions in X of the training and the test rows, for each fold of each repeat."""
        n_folds = self._run.record["folds"]["folds"]
        for folds in self.assign(X):
            if not (sizes := np.bincount(folds[folds >= 0], minlength=n_folds)).all():
                raise InputError(f"No row of X is in fold {sizes.argmin()} of {self.out}. Pass more of its rows.")
            yield from index_pairs(folds, n_folds)

    def assign(self, X: Any) -> np.ndarray:
        """(repeats, rows): each row's fold, or −1 if it is held out."""
        keys = self._keys(X)
        columns = self._run.names.folds(self._run.record["folds"]["repeats"])
        labels = StoredKeys(self._run.folder / "labels", keys.columns, {name: name for name in columns})
        found = KeyLookup.of([labels], comparable(keys).schema).find(keys)
        if (unknown := keys.filter(found.to_series().is_null())).height:
            first = ", ".join(f"{name} = {value!r}" for name, value in unknown.row(0, named=True).items())
            raise InputError(
                f"{unknown.height:,} row(s) of X have no fold in {self.out}, the first with {first}. "
                "Drop them, or publish a run that includes them."
            )
        return found.to_numpy().T

    def _keys(self, X: Any) -> pl.DataFrame:
        key = self._run.record["folds"]["key"] or [self._run.names.row_number]
        columns = _named_columns(X if self.keys is None else self.keys, key)
        if not columns and self.keys is not None:
            columns = list(np.asarray(self.keys, object).T) if np.ndim(self.keys) == 2 else [self.keys]
        if len(columns) != len(key):
            raise InputError(
                f"The folds in {self.out} belong to rows by {', '.join(key)}, and a row's position says nothing about "
                "that. Pass PublishedFolds(out, keys=...) with the key of each row of X."
            )
        keys = pl.DataFrame({name: _series(column) for name, column in zip(key, columns, strict=True)})
        if X is not None and keys.height != row_count(X):
            raise InputError(f"There are {keys.height} keys for the {row_count(X)} rows of X. Pass one for each row.")
        return keys


def _named_columns(frame: Any, names: list[str]) -> list[Any]:
    """The columns or index levels called `names`, if `frame` has them all."""
    present = list(getattr(frame, "column_names", getattr(frame, "columns", ())))
    levels = getattr(getattr(frame, "index", None), "names", ())
    if not all(name in present or name in levels for name in names):
        return []
    return [frame[name] if name in present else frame.index.get_level_values(name) for name in names]


def _series(column: Any) -> pl.Series:
    if isinstance(column, np.ndarray) and column.dtype == object:
        column = column.tolist()
    return pl.Series(column)
