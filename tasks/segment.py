"""What a run has found out about its table, or about one value of `--per`."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..clustering.core.method import Fit, Sweep
from ..data.model.model import SegmentModel
from ..data.table.table import Table
from .align import Alignment
from .describe import Description, describe
from .label import Labelled, label, with_room_for_labels
from .load import Source
from .workspace import Workspace


@dataclass(frozen=True)
class Segment:
    value: str | None
    table: Table
    labelled: Labelled
    description: Description | None = None  # None if it has no model
    sweep: Sweep | None = None  # these three are None if the model was fitted by another run
    fit: Fit | None = None
    alignment: Alignment | None = None
    leaves: pa.Table | None = None  # the keys of a hierarchy's rows, in the order that its tree numbers them
    faults: tuple[str, ...] = ()  # features that its previous model had, and it has lost

    def summary(self) -> dict[str, Any]:
        """Its share of run.json."""
        tally, described, sweep, alignment = self.labelled.tally, self.description, self.sweep, self.alignment
        imputed, noise, unlabelled = tally.counts.tolist() if tally else (0, 0, self.table.n_rows)
        ids, sizes = (described.clusters.to_series(index).to_list() if described else [] for index in (0, 1))
        return {
            "rows": self.table.n_rows,
            "k": len(ids),
            "cluster_ids": ids,
            "sizes": sizes,
            "noise": noise,
            "unlabelled": unlabelled,
            "imputed": imputed,
            "params": dict(described.model.params) if described else {},
            "metrics": (dict(self.fit.metrics) if self.fit else {}) | (described.metrics if described else {}),
            "sweep": sweep
            and {
                name: getattr(sweep, name)
                for name in ("parameter", "chosen", "verdict", "reason", "runners_up", "advice")
            },
            "churn": alignment.moved / alignment.compared if alignment and alignment.compared else None,
            "changes": alignment and alignment.changes,
        }


def apply_segment_model(
    space: Workspace, source: Source, value: str | None, table: Table, model: SegmentModel | None
) -> Segment:
    """Label rows with a model that another run fitted. With none, they are left unlabelled."""
    table = with_room_for_labels(space, table, model)
    labelled = label(space, table, model)
    return Segment(value, table, labelled, describe(space, source, table, table, labelled, model) if model else None)
