"""Convergence and restarts, for every iterative algorithm."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

State = TypeVar("State")
Start = TypeVar("Start")


class Step(NamedTuple, Generic[State]):
    """One iteration's outcome. `objective` is lower for a better fit."""

    state: State
    objective: float
    converged: bool


class Solution(NamedTuple, Generic[State]):
    """Where a run of iterations ended, and the objective after each."""

    state: State
    history: list[float]
    converged: bool

    @property
    def objective(self) -> float:
        return self.history[-1]

    @property
    def n_iter(self) -> int:
        return len(self.history)


def converge(step: Callable[[State], Step[State]], state: State, max_iter: int) -> Solution[State]:
    """Apply `step` until it reports convergence, or `max_iter` times."""
    history: list[float] = []
    converged = False
    while not converged and len(history) < max_iter:
        state, objective, converged = step(state)
        history.append(objective)
    return Solution(state, history, converged)


def best_of(solve: Callable[[Start], Solution[State]], starts: Sequence[Start]) -> Solution[State]:
    """The lowest objective over the starts; the earliest wins a tie."""
    return min(map(solve, starts), key=lambda solution: solution.objective)
