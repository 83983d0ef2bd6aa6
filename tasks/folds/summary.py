"""The folds' sizes and movements, for run.json and in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...clustering.folds.plan import HELD_OUT
from ...job import Job
from .deciding import Outcome
from .history import FIRST_REPEAT, SIDE, History

UNEVEN = 1.5  # a fold or a held-out share this many times too large or too small is worth a note
MOST_HOLDOUT_GROWTH = 1.5  # beyond which a gate holds the run
_ALL_ROWS = ("kept", "moved", "new")


def sizes_and_moves(job: Job, outcome: Outcome, history: History | None, n_rows: int) -> dict[str, Any]:
    """Sizes and movements, in the holdout and the first repeat."""
    moves = (outcome.moves[name] for name in (SIDE, FIRST_REPEAT) if name in outcome.moves)
    kept, moved, drawn_in = sum(moves, np.zeros(3, np.int64)).tolist()
    held_out = int(outcome.counts[SIDE][:, HELD_OUT].sum()) if SIDE in outcome.counts else 0
    return {
        "sizes": outcome.counts[FIRST_REPEAT].sum(axis=0).tolist() if FIRST_REPEAT in outcome.counts else [],
        "held_out": held_out,
        "first_share": _first_share(job, history, held_out / n_rows),
        "kept": kept,
        "moved": moved,
        "new": n_rows - kept - moved,
        "drawn_in": drawn_in,
    }


def _first_share(job: Job, history: History | None, share: float) -> float:
    """The held-out share from which growth is measured. It starts again from a grown one that the user has accepted."""
    if history is None or {"test_share", "scheme", "group", "near"} & set(history.changed):
        return max(job.test_share, round(share, 6))
    before = history.record
    first, last = (
        before.get("first_share", job.test_share),
        before["held_out"] / sum(before[name] for name in _ALL_ROWS),
    )
    return round(last, 6) if last > MOST_HOLDOUT_GROWTH * first else first


def groups_in_each(job: Job, outcome: Outcome) -> dict[str, Any]:
    """How many groups each fold of the first repeat has, and the holdout."""
    folds, sides = outcome.groups[FIRST_REPEAT], outcome.groups.get(SIDE, np.zeros(0))
    return {
        "folds": np.bincount(folds[folds >= 0], minlength=job.folds).tolist(),
        "holdout": int(np.count_nonzero(sides == HELD_OUT)),
    }


def notes_on(job: Job, record: Mapping[str, Any], outcome: Outcome, n_rows: int) -> list[str]:
    """What the user should know of the sizes and moves in `record`."""
    sizes, share = record["sizes"] or [0], record["held_out"] / n_rows
    whole = {"stratified": "group" if job.near is None else "group or near rows", "time": "time"}
    near = record.get("near_rows") or {"largest": 0}
    said = [
        (
            record["moved"] and not outcome.restarted,
            f"{record['moved']:,} row(s) changed fold, to stay with their {whole.get(job.fold_scheme, 'cluster')}.",
        ),
        (
            near["largest"] > n_rows / max(job.folds, 2),
            f"--near chains {near['largest']:,} rows into one set. A smaller distance would give more even folds.",
        ),
        (
            max(sizes) > UNEVEN * min(sizes) + 1,
            f"Folds range from {min(sizes):,} to {max(sizes):,} rows: "
            f"{'equal times' if job.time else 'groups, clusters'} or earlier runs bind them.",
        ),
        (
            not job.test_share / UNEVEN <= share <= job.test_share * UNEVEN,
            f"{share:.1%} of the rows are held out, not {job.test_share:.1%}: "
            + (
                "every later row joins the holdout. Pass --fresh to move its start."
                if job.time and record["continued"]
                else "rows and groups stay whole, and keep the side that they had."
            ),
        ),
        (job.test_share and not job.key, "Without --key, a later run may move held-out rows into training."),
    ]
    return [note for applies, note in said if applies]
