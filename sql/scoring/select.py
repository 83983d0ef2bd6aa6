"""One SELECT that computes named columns step by step, so that no expression is repeated or evaluated twice."""

from collections.abc import Sequence
from itertools import zip_longest

from ...errors import InputError

MAX_COLUMNS = 1600  # of one step: PostgreSQL's limit on a select list is 1,664
_PREFIX = "_cf_"  # keeps the steps' columns apart from the table's
SEGMENT = f"{_PREFIX}segment0"


class Steps:
    """Columns in named steps, each of which may use the earlier ones. Segments share the columns of a step."""

    def __init__(self, order: Sequence[str]) -> None:
        self.segment: int | None = None  # whose columns are being added, in a model that has several
        self._steps: dict[str, dict[int | None, list[str]]] = {step: {} for step in order}

    def add(self, step: str, expressions: Sequence[str]) -> list[str]:
        """Add columns to a step, and return their names."""
        columns = self._steps[step].setdefault(self.segment, [])
        columns += expressions
        if len(columns) > MAX_COLUMNS:
            raise too_large(f"it needs more than {MAX_COLUMNS:,} columns in one step")
        return [_name(step, index) for index in range(len(columns) - len(expressions), len(columns))]

    def lateral(self, table: str, value: str, name: str) -> str:
        """For PostgreSQL, which cannot leave columns out of `*`.

        OFFSET 0 stops it from inlining a step into the next. The steps are a subquery of one row because, joined to
        the table, they would be memoised on every mention of a column, which overruns the limit on columns.
        """
        steps = (f"(\n{_select(columns)}\nOFFSET 0) AS {_PREFIX}{step}" for step, columns in self._all())
        joined = "\nCROSS JOIN LATERAL ".join(steps)
        return f"SELECT *, (SELECT {value} FROM {joined}) AS {name}\nFROM {table} AS source"

    def nested(self, table: str, value: str, name: str) -> str:
        """For the engines that have `* EXCLUDE`, where a lateral join would be a real one."""
        rows, helpers = f"{table} AS source", []
        for step, columns in self._all():
            rows = f"(\n{_select(columns, '*, ')}\nFROM {rows}) AS {_PREFIX}{step}"
            helpers += list(columns)
        return f"SELECT * EXCLUDE ({', '.join(helpers)}), {value} AS {name}\nFROM {rows}"

    def _all(self) -> list[tuple[str, dict[str, str]]]:
        """Each step that has columns, with their expressions by name."""
        steps = []
        for step, segments in self._steps.items():
            choices = (dict(zip(segments, column, strict=True)) for column in zip_longest(*segments.values()))
            if columns := {_name(step, index): _by_segment(choice) for index, choice in enumerate(choices)}:
                steps.append((step, columns))
        return steps


def too_large(cause: str) -> InputError:
    return InputError(
        f"This model is too large for SQL: {cause}. Label rows with clusterflow predict and --write-to, "
        "or fit a smaller model, such as k-means on fewer features."
    )


def _name(step: str, index: int) -> str:
    return f"{_PREFIX}{step}{index}"


def _by_segment(expressions: dict[int | None, str | None]) -> str:
    if len(distinct := set(expressions.values())) == 1:
        return str(distinct.pop())
    cases = (f"WHEN {segment} THEN {expression}" for segment, expression in expressions.items() if expression)
    return f"CASE {SEGMENT} {' '.join(cases)} END"


def _select(columns: dict[str, str], also: str = "") -> str:
    return f"SELECT {also}".rstrip() + ",".join(f"\n  {expression} AS {name}" for name, expression in columns.items())
