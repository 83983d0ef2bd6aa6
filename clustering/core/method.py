"""The contract between an algorithm and the pipeline, which knows no algorithm by name.

Everything here is in scaled units. Rows arrive in an order that does not depend on the source's, so an algorithm may
break ties and draw samples by position. They have been through `Metric.prepare`, except those given to `Rule.assign`.
With the precomputed metric, X is the full symmetric matrix of distances, and `Rule.assign` takes distances to the
fitted rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from ...errors import InputError
from .metrics import Metric
from .weights import all_copies, first_copies

if TYPE_CHECKING:
    from .blocks import Blocks

NOISE = -1
UNLABELLED = -2

Verdict = Literal["clear", "weak", "none"]


class Assignment(NamedTuple):
    """What a model says of n rows. Clusters are numbered from 0 as the model has them, not as they are published."""

    labels: np.ndarray  # (n,) int32, NOISE where a row belongs nowhere
    distance: np.ndarray  # (n,) to the row's centre or exemplar; NaN where there is none
    confidence: np.ndarray  # (n,) from 0 to 1
    memberships: np.ndarray | None = None  # (n, clusters), for soft methods
    core: np.ndarray | None = None  # (n,) bool, for methods that tell core rows from border rows

    def take(self, rows: np.ndarray) -> Assignment:
        return Assignment(*(column if column is None else column[rows] for column in self))  # type: ignore[arg-type]


class Affine(NamedTuple):
    """The map x ↦ x @ matrix + offset, from an earlier run's scaled units to today's."""

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return X @ self.matrix + self.offset


class Rule(ABC):
    """How a fitted model labels any row: a frozen dataclass of arrays, numbers, strings and a `Metric`.

    `stored` lists the fields that are saved, which are part of the stored format. `kind` names it there.
    """

    kind: ClassVar[str]
    stored: ClassVar[tuple[str, ...]]
    if TYPE_CHECKING:

        @property
        def metric(self) -> Metric: ...

    @property
    @abstractmethod
    def n_clusters(self) -> int: ...

    @property
    def is_soft(self) -> bool:
        """Whether it gives memberships."""
        return False

    @abstractmethod
    def assign(self, X: np.ndarray, memberships: bool = False) -> Assignment:
        """Label rows. Soft rules add the (n, clusters) memberships only on request."""

    @abstractmethod
    def moved(self, affine: Affine) -> Self:
        """The same rule in other scaled units."""


class Previous(NamedTuple):
    """The run being continued: its rule, moved into today's units, and its `Fit.params`."""

    rule: Rule
    params: Mapping[str, Any]
    keep: bool = False  # whether a fit must continue from it, however much better a fresh one is


@dataclass(frozen=True)
class Sweep:
    """The values that were tried for an algorithm's main parameter, and the one chosen."""

    parameter: str  # "k", "eps", "threshold", …: the job's name for it, and a column of `curve`
    curve: dict[str, np.ndarray]  # a column per criterion and a row per candidate; NaN where one does not apply
    chosen: float
    verdict: Verdict
    reason: str  # one sentence for the user
    runners_up: tuple[float, ...] = ()
    advice: tuple[str, ...] = ()  # what the user should know or do: the range is too narrow, pass --k, …
    k_distances: np.ndarray | None = None  # evenly spaced quantiles of the k-distance, ascending
    gapless: bool = False  # whether the clusters are only a way to cut the table, with few gaps between them or none
    labels: np.ndarray | None = None  # of the rows of X, where the sweep has them sooner than a fit would
    start: Any = None  # work that `fit` can reuse: centres, an index, a tree. Never stored.


@dataclass(frozen=True)
class Fit:
    """A fitted model."""

    rule: Rule
    params: dict[str, Any]  # every parameter as resolved, under the job's names; plain JSON values
    metrics: dict[str, Any] = field(default_factory=dict)  # the method's own figures: log_likelihood, iterations, …
    assignment: Assignment | None = None  # of the fitted rows, where the fit knows better or sooner than the rule
    linkage: np.ndarray | None = None  # a hierarchy's whole tree, in SciPy's format
    notes: tuple[str, ...] = ()  # for the user: it did not converge, a fresh fit beat the previous model, …


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """An algorithm with its parameters set. A subclass adds a field, with its default, for each that it takes.

    It checks them as it is made. Its estimator makes one too, so defaults and checks are written once.
    """

    metric: Metric = field(default_factory=Metric)
    seed: int = 0
    weights: np.ndarray | None = field(default=None, compare=False, repr=False)  # see `weighted`

    takes_weights: ClassVar[bool] = False

    def weighted(self, weights: np.ndarray | None) -> Self:
        """The method for rows that each stand for `weights` rows, above 0, in the order that `sweep` receives them.

        A `BlockMethod` fits by the weights in its blocks. Raises InputError if the algorithm cannot honour weights.
        """
        if weights is not None and not self.takes_weights:
            raise InputError("This algorithm cannot weigh rows. Leave out --row-weight, or choose another algorithm.")
        return replace(self, weights=weights)

    def partition(self, X: np.ndarray) -> np.ndarray | None:
        """The labels of X at the method's fixed parameters, where that is quicker than a sweep and a fit. Else None."""
        return None

    def counted_rows(self, n_rows: int) -> int:
        """How many rows `n_rows` stand for."""
        return n_rows if self.weights is None else max(round(n_rows * self.weights.mean()), 1)

    @abstractmethod
    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        """Choose the main parameter from X, which is all of `n_rows` complete rows or a sample of them.

        If the user fixed the parameter, that value is chosen and is the only one tried, unless `whole_curve` is set.
        With `previous`, the earlier value stays unless the evidence now clearly says otherwise.
        """


@dataclass(frozen=True, kw_only=True)
class KMethod(Method):
    """A method whose main parameter is the number of clusters."""

    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    choose: str = "auto"

    def sweep_options(
        self, n_rows: int, previous: Previous | int | None, whole_curve: bool = False, **fixed: Any
    ) -> dict[str, Any]:
        """The keywords of `selection.sweep.sweep_k`, given the previous run or its K."""
        previous_k = previous.rule.n_clusters if isinstance(previous, Previous) else previous
        own = {name: getattr(self, name) for name in ("k", "k_min", "k_max", "choose", "metric", "seed")}
        return own | {"n_rows": n_rows, "previous_k": previous_k, "whole_curve": whole_curve} | fixed


@dataclass(frozen=True, kw_only=True)
class BlockMethod(Method):
    """A method that sweeps a sample and then fits block by block, on any number of rows."""

    @abstractmethod
    def fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None = None) -> Fit:
        """Fit all the rows. With `previous`, start from it, and prefer a fresh fit only if that is clearly better."""


@dataclass(frozen=True, kw_only=True)
class SampleMethod(Method):
    """A method whose model comes from the sweep's sample alone, so that it takes no pass over the other rows."""

    @abstractmethod
    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        """The model, given the same X as `sweep`."""


@dataclass(frozen=True, kw_only=True)
class WholeMethod(Method):
    """A method that needs all its rows in memory at once. `sweep` and `fit` receive the same X."""

    @abstractmethod
    def memory(self, n_rows: int, n_features: int) -> int:
        """Peak bytes for sweep and fit, X aside. Raises InputError, naming the ways out, if it would take too long."""

    @abstractmethod
    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit: ...


@dataclass(frozen=True, kw_only=True)
class CopyingMethod(WholeMethod):
    """A method that counts rows, and so honours whole weights by clustering that many copies of each."""

    takes_weights = True

    def weighted(self, weights: np.ndarray | None) -> Self:
        if weights is not None:
            if self.metric.name == "precomputed":
                raise InputError(
                    "This algorithm cannot weigh the items of a distance table. Use dbscan or a hierarchy."
                )
            all_copies(weights)
        return super().weighted(weights)

    def _copies(self, X: np.ndarray) -> np.ndarray:
        return X if self.weights is None else X[all_copies(self.weights)]

    def _per_row(self, assignment: Assignment) -> Assignment:
        """The assignment of the rows themselves, given that of their copies."""
        return assignment if self.weights is None else assignment.take(first_copies(all_copies(self.weights)))
