"""The folds of a published run, for scikit-learn's `cv=`."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ...clustering.core.estimator import Parameters
from ...clustering.folds.columns import row_count
from ...clustering.folds.splits import Splits
from ...errors import InputError
from ..model.output_names import buffer_of
from ..table.frames import comparable
from ..table.stored_keys import KeyLookup, StoredKeys
from .store import published_run
from .stored_run import StoredRun


class PublishedFolds(Parameters):
    """The folds that a run published, matched to the rows of X by key. Held-out rows are in no split.

    out: the run's --out folder.
    keys: the key of each row of X: a column, or a frame with the key's columns. Without it, the key is taken from
    X's columns, or from its pandas index if that has the key's name. If `keys` and X are both pandas objects, X may
    have only some of the rows, which are then matched by index.

    Splits obey the run's --buffer, --gap and time scheme. Folds that have no row in X are skipped, so one splitter can
    serve as both the outer and the inner one of a nested search. The run that is published at first use is kept, so
    that a newer one cannot change the folds during a search.
    """

    def __init__(self, out: str | os.PathLike[str], keys: Any = None) -> None:
        self.out = out
        self.keys = keys

    @cached_property
    def _run(self) -> StoredRun:
        run = published_run(self.out)
        if not (run.record.get("folds") or {}).get("folds"):
            raise InputError(f"The run in {self.out} has no folds. Publish it again with --folds 2 or more.")
        run.check()
        return run

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """How many splits there are of X or, without it, of all the rows."""
        if X is not None:
            return sum(len(self._tested(splits)) for splits in self._repeats(X))
        settings = self._run.record["folds"]
        return (settings["folds"] - (settings["scheme"] == "time")) * settings["repeats"]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions in X of the training and the test rows, for each fold of each repeat."""
        for splits in self._repeats(X):
            yield from splits.pairs(self._tested(splits))

    def assign(self, X: Any) -> np.ndarray:
        """(repeats, rows): each row's fold, or −1 if it is held out."""
        return np.array([splits.folds for splits in self._repeats(X)])

    def holdout(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The positions in X of the rows to train the final model on, and of the held-out rows to test it on."""
        if not self._run.record["folds"]["test_share"]:
            raise InputError(f"The run in {self.out} holds out no rows. Publish it again with --test-share.")
        [(held, buffered)] = self._look_up(X, [self._run.names.holdout])
        return np.flatnonzero(~held if buffered is None else ~(held | buffered)), np.flatnonzero(held)

    def _tested(self, splits: Splits) -> list[int]:
        if not (tested := [fold for fold in splits.present if splits.training(fold).any()]):
            raise InputError(f"X has too few of the folds in {self.out} to both train and test. Pass more of its rows.")
        return tested

    def _repeats(self, X: Any) -> list[Splits]:
        settings = self._run.record["folds"]
        found = self._look_up(X, self._run.names.folds(settings["repeats"]))
        return [Splits(folds, buffers, settings["scheme"] == "time") for folds, buffers in found]

    def _look_up(self, X: Any, columns: list[str]) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Each of `columns` for the rows of X, with its buffer column if the run has one."""
        keys, added = self._keys(X), self._run.record["added_columns"]
        wanted = [*columns, *(buffer_of(name) for name in columns if buffer_of(name) in added)]
        labels = StoredKeys(self._run.folder / "labels", keys.columns, {name: name for name in wanted})
        found = KeyLookup.of([labels], comparable(keys).schema).find(keys)
        if (unknown := keys.filter(found[columns[0]].is_null())).height:
            first = ", ".join(f"{name} = {value!r}" for name, value in unknown.row(0, named=True).items())
            raise InputError(
                f"{unknown.height:,} row(s) of X have no fold in {self.out}, the first with {first}. "
                "Drop them, or publish a run that includes them."
            )
        arrays = {column.name: column.to_numpy() for column in found}
        return [(arrays[name], arrays.get(buffer_of(name))) for name in columns]

    def _keys(self, X: Any) -> pl.DataFrame:
        key = self._run.record["folds"]["key"] or [self._run.names.row_number]
        given = _for_rows_of(X, self.keys, key)
        columns = _named_columns(X if given is None else given, key)
        if not columns and given is not None:
            columns = list(np.asarray(given, object).T) if np.ndim(given) == 2 else [given]
        if len(columns) != len(key):
            raise InputError(
                f"The folds in {self.out} belong to rows by {', '.join(key)}, and a row's position says nothing about "
                "that. Pass PublishedFolds(out, keys=...) with the key of each row of X."
            )
        keys = pl.DataFrame({name: _series(column) for name, column in zip(key, columns, strict=True)})
        if X is not None and keys.height != row_count(X):
            raise InputError(
                f"There are {keys.height} keys for the {row_count(X)} rows of X. Pass one for each row. An inner "
                f"splitter sees only some rows, so give it X as a pandas frame with {', '.join(key)} as its index."
            )
        return keys


def _for_rows_of(X: Any, keys: Any, names: list[str]) -> Any:
    """`keys`, or where X has only some of their rows, the keys of those. None if X itself is to supply them."""
    if keys is None or X is None or row_count(keys) == row_count(X):
        return keys
    if _named_columns(X, names):
        return None
    indexed = hasattr(keys, "loc") and hasattr(X, "loc") and keys.index.is_unique and X.index.isin(keys.index).all()
    # An index that only counts the rows may have been reset, and then says nothing of which rows they are.
    return keys.loc[X.index] if indexed and not hasattr(X.index, "step") else keys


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
