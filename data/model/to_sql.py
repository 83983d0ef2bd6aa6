"""A saved model as SQL."""

from ...sql.scoring import DIALECTS, Input, Scaling, Segment, select_labels
from .model import Model, SegmentModel
from .transform import LARGEST_VALUE

__all__ = ["DIALECTS", "model_sql"]


def model_sql(model: Model, table: str, dialect: str = "duckdb") -> str:
    """One SELECT of `table`'s columns and the label that `model.predict` gives each row."""
    segments = {value: _segment(segment) for value, segment in model.segments.items()}
    return select_labels(segments, model.per, model.names.label, table, dialect, LARGEST_VALUE)


def _segment(model: SegmentModel) -> Segment:
    fitted = model.transform
    inputs = tuple(Input(*(getattr(feature, field) for field in Input._fields)) for feature in fitted.features)
    scaling = Scaling(inputs, fitted.fill, fitted.centre, fitted.scale, fitted.components, fitted.max_missing)
    return Segment(scaling, model.rule, model.ids)
