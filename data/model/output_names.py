"""The names of the columns that a run adds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError
from ...job import Job


@dataclass(frozen=True)
class Names:
    """`fold`, `holdout` and `row_number` take the label's name as a prefix only if the source has such a column."""

    label: str = "cluster"
    fold: str = "fold"
    holdout: str = "holdout"
    row_number: str = "row_number"

    @classmethod
    def choose(cls, job: Job, source_columns: Sequence[str]) -> "Names":
        """Names that overwrite no source column, whatever its case: SQL engines ignore that."""
        label = job.label_name
        taken = {name.lower(): name for name in source_columns}
        plain = {
            "fold": ["fold", *(f"fold_{repeat}" for repeat in range(1, job.repeats))] if job.folds else [],
            "holdout": ["holdout"] if job.test_share else [],
            "row_number": [] if job.key else ["row_number"],
        }
        for stem in ("fold", "holdout") if job.has_buffers else ():
            plain[stem] += [buffer_of(name) for name in plain[stem]]
        clashes = {stem: next((taken[n] for n in names if n in taken), None) for stem, names in plain.items()}
        prefixed = {stem: f"{label}_{stem}" for stem, clash in clashes.items() if clash}
        endings = [rf"_{stem}(_\d+)?{'(_buffer)?' * job.has_buffers}" for stem in prefixed]
        endings += [] if job.strata else ["_status", "_distance", "_confidence", "_outlier", r"_p\d+"]
        endings += [] if job.strata == (label,) else [""]  # else the source's own labels are used as they are
        refused = [name for name in source_columns if any(re.fullmatch(label + end, name, re.I) for end in endings)]
        if label == cls.label:
            refused += filter(None, clashes.values())
        if refused:
            raise _clash(refused[0], label)
        return cls(label, **prefixed)

    def refuse_clash(self, source_columns: Sequence[str], added: Sequence[str]) -> None:
        for name in set(source_columns).intersection(added):
            raise InputError(f'The frame already has a column "{name}", which the labels would overwrite. Rename it.')

    @property
    def status(self) -> str:
        return f"{self.label}_status"

    @property
    def distance(self) -> str:
        return f"{self.label}_distance"

    @property
    def confidence(self) -> str:
        return f"{self.label}_confidence"

    @property
    def outlier(self) -> str:
        return f"{self.label}_outlier"

    @property
    def previous(self) -> str:
        return f"{self.label}_previous"

    def membership(self, cluster: int) -> str:
        return f"{self.label}_p{cluster}"

    def folds(self, repeats: int) -> list[str]:
        return [self.fold, *(f"{self.fold}_{repeat}" for repeat in range(1, repeats))]


def buffer_of(column: str) -> str:
    """The column that says which rows may not train for the folds, or for the holdout, in `column`."""
    return f"{column}_buffer"


def _clash(column: str, label: str) -> InputError:
    return InputError(
        f'The source already has a column "{column}", which the output would overwrite. '
        f"Pass --label-name with another name, such as --label-name {'segment' if label != 'segment' else 'grouping'}."
    )
