"""Decides who is held out and then each repeat's folds, and describes the outcome for run.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...clustering.folds.plan import HELD_OUT
from ...data.model.output_names import Names, buffer_of
from ...data.store.stored_run import StoredRun
from ...data.table.table import Table
from ...errors import InputError
from ...job import Job
from .audit import Audit
from .by_time import cut_by_time
from .coding import Codebook
from .deciding import Decision, Outcome, deal_strata
from .history import FIRST_REPEAT, SIDE, History, KnownGroups, decisions, past_column, settings
from .margins import tie_near_rows, with_buffers
from .quality import fold_quality, missing_classes
from .space import Space
from .summary import groups_in_each, notes_on, sizes_and_moves
from .suspects import suspect_columns


@dataclass(frozen=True)
class Subject:
    """What the folds are of.

    table: the rows, with their labels, after `recall`.
    names: those of the label and of the columns to add.
    numbers: the features whose means are compared.
    columns: the source's columns in `table`, among which the audit looks for groups, times and places.
    space: where distances are measured, if anywhere. `buffer_space` is for --buffer.
    keeps_units: whether distances there are in the units of the published run.
    """

    table: Table
    names: Names = field(default_factory=Names)
    numbers: Sequence[str] = ()
    columns: Sequence[str] = ()
    space: Space | None = None
    buffer_space: Space | None = None
    keeps_units: bool = True


def make_folds(subject: Subject, job: Job, previous: StoredRun | None) -> tuple[Table, dict[str, Any]]:
    """The table with its fold and holdout columns, and the `folds` entry of run.json."""
    table, notes = subject.table, list[str]()
    history = History.of(previous, job, notes)
    record = settings(job) | {"continued": history is not None} | dict.fromkeys(["groups", "quality", "audit"])
    if not (columns := decisions(settings(job), subject.names)):
        return table, record | sizes_and_moves(job, Outcome([]), history, table.n_rows) | {"notes": notes}
    codebook = Codebook.of(table, job, subject.names.label)
    audit = Audit.of(table, subject.space) if subject.space and (job.folds or job.near == "auto") else None
    outcome = _decide(subject, job, columns, codebook, audit, history)
    table = table.widened((coded.part for coded in outcome.parts), _fields(job, columns))
    record |= sizes_and_moves(job, outcome, history, table.n_rows) | outcome.record
    record |= {"groups": codebook.groups.height if job.group else None}
    notes += [*outcome.notes, *notes_on(job, record, outcome, table.n_rows)]
    if job.folds:
        counts = outcome.counts[FIRST_REPEAT]
        held = outcome.counts[SIDE][:, HELD_OUT] if job.test_share else np.zeros(len(counts), np.int64)
        counts = np.column_stack([counts, held])
        quality = fold_quality(table, outcome.parts, subject.names.fold, codebook, counts, subject.numbers)
        quality["groups"] = groups_in_each(job, outcome) if job.group else None
        record |= {"quality": quality, "audit": _audited(replace(subject, table=table), job, codebook, audit)}
        notes += missing_classes(codebook, counts)
    return table, record | {"notes": notes}


def _audited(subject: Subject, job: Job, codebook: Codebook, audit: Audit | None) -> dict[str, Any]:
    table, features = subject.table, subject.space.columns if subject.space else ()
    nearness, found = audit.nearness(table, job, subject.names) if audit else ({}, [])
    found += suspect_columns(table, job, subject.columns, features, codebook.columns.targets, subject.names.fold)
    return nearness | {"findings": [each._asdict() | {"strength": round(each.strength, 3)} for each in found]}


def _decide(
    subject: Subject,
    job: Job,
    columns: Mapping[str, str],
    codebook: Codebook,
    audit: Audit | None,
    history: History | None,
) -> Outcome:
    table, parts, ties, near = subject.table, codebook.encode(subject.table), None, None
    known = history.recall_groups(codebook.groups) if history and job.group else KnownGroups(codebook.groups)
    if job.near is not None and subject.space:
        radii = _near_radii(job, audit, history if subject.keeps_units else None)
        parts, ties, near = tie_near_rows(table, subject.space, radii, parts, codebook.groups.height)
    carried, to_make = history.carried if history else {}, {}
    for name, column in columns.items():
        of_groups = ties.past(known.past(name)) if ties else known.past(name)
        to_make[name] = Decision(name, column, past_column(name) if name in carried else None, of_groups)
    try:
        if job.fold_scheme == "time":
            outcome = cut_by_time(job, table, codebook.cells.height, parts, to_make, history)
        else:
            outcome = deal_strata(job, codebook.strata(), parts, to_make, table.workers)
    except InputError as error:
        held = " once its test share is held out" if job.test_share else ""
        chained = f" --near chains {near['largest']:,} rows together." if near and near["sets"] else ""
        raise InputError(
            f"Cannot split {table.name} into --folds {job.folds}{held}.{chained} {error} --folds 0 asks for none."
        ) from None
    if ties:
        outcome.groups = {name: decided[ties.of_group] for name, decided in outcome.groups.items()}
        outcome.record["near_rows"] = near
    if job.key and job.group:
        known.write(outcome.groups, table.scratch)
    if job.buffer and subject.buffer_space:
        outcome.parts, lost = with_buffers(table, subject.buffer_space, job.buffer, outcome.parts, to_make)
        outcome.record["buffered"] = {"rows": lost, "in_metres": bool(subject.buffer_space.metric.globe_radius)}
    return outcome


def _near_radii(job: Job, audit: Audit | None, history: History | None) -> list[float]:
    """The job's own radius. For auto, the one that the data suggest or the last run used, and then smaller ones."""
    if job.near != "auto" or audit is None:
        return [float(job.near or 0)]
    before = history.record.get("near_rows") if history and "near" not in history.changed else None
    radius = max(audit.radius, before["radius"] if before else 0)
    return [radius, *(float(f"{audit.radius / divisor:.2g}") for divisor in (2, 4, 16)), 0.0]


def _fields(job: Job, columns: Mapping[str, str]) -> list[pa.Field]:
    fields = [pa.field(column, pa.bool_() if name == SIDE else pa.int32()) for name, column in columns.items()]
    buffers = [pa.field(buffer_of(each.name), each.type if each.type == pa.bool_() else pa.int64()) for each in fields]
    return fields + buffers if job.has_buffers else fields
