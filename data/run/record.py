"""The schema of run.json. docs/output.md says what each key means."""

from collections.abc import Iterable
from typing import Any, Literal, TypedDict

from ..model.auto.wording import Preparation

Status = Literal["published", "held", "sweep"]


class Gate(TypedDict):
    name: str
    value: float
    limit: float
    passed: bool
    message: str | None  # what failed and how to accept it


class SweepRecord(TypedDict):
    parameter: str
    chosen: float | None  # None where the values of --per chose differently
    verdict: str
    reason: str
    runners_up: list[float]
    advice: list[str]


class CandidateRecord(TypedDict):
    """An algorithm that `auto` tried. Its figures are those of the sample on which all were judged."""

    algorithm: str
    chosen: bool
    k: int
    shares: list[float]  # of the rows, largest first
    groups: float  # how many it proves
    stability: float | None
    agreement: float  # with the chosen one
    verdict: str
    options: dict[str, Any]  # those that select it


class ChurnRecord(TypedDict):
    churn: float | None
    churn_data: float | None
    churn_model: float | None


class ModelSummary(ChurnRecord):
    """The figures of one model, or the totals over the models of --per."""

    k: int
    cluster_ids: list[int]
    sizes: list[int]
    noise: int
    unlabelled: int
    imputed: int
    wild: int
    params: dict[str, Any]
    metrics: dict[str, Any]
    sweep: SweepRecord | None
    changes: dict[str, Any] | None


class SegmentSummary(ModelSummary):
    preparation: list[Preparation]
    value: str | None
    rows: int


class Summary(ModelSummary):
    segments: list[SegmentSummary] | None


class RunRecord(Summary):
    format_version: int
    run_id: str
    command: str
    status: Status
    created_at: str
    source: str
    rows: int
    key: list[str]
    fingerprint: str | None
    features: list[str]
    left_out: dict[str, str]
    scale: str | None
    preparation: list[Preparation]
    profile: dict[str, dict[str, Any]]
    algorithm: str | None
    candidates: list[CandidateRecord]  # of the run that chose the algorithm; none if the job named it
    folds: dict[str, Any] | None
    gates: list[Gate]
    notes: list[str]
    previous_run: str | None
    continued_from: str | None
    lineage: str
    next_id: int
    first_id: int
    refit_waits: bool
    drift: dict[str, float]
    model_run: str | None
    names: dict[str, str]
    added_columns: list[str]
    job: dict[str, Any]
    seconds: dict[str, float]
    versions: dict[str, str]


def empty_summary() -> Summary:
    """The summary of a run that has no clusters."""
    return Summary(
        k=0,
        cluster_ids=[],
        sizes=[],
        noise=0,
        unlabelled=0,
        imputed=0,
        wild=0,
        params={},
        metrics={},
        sweep=None,
        churn=None,
        churn_data=None,
        churn_model=None,
        changes=None,
        segments=None,
    )


def failures(gates: Iterable[Gate]) -> list[str]:
    """The messages of the gates that hold a run back."""
    return [str(gate["message"]) for gate in gates if not gate["passed"]]
