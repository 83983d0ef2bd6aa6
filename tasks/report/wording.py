"""A run's facts in words, as plain text, for the terminal, the report and Prefect alike."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

_MOST_NOTES = 30
_MOST_NAMES = 8
_SCALED = ("eps", "threshold", "height")


def headline(record: Mapping[str, Any]) -> str:
    rows = f"{counted(record['rows'], 'row')} of {record['source']}"
    if record["status"] == "held" and not record["added_columns"]:
        return f"{rows}, held before any fit"
    if record["algorithm"] is None:
        return f"{rows} in {counted(record['k'], 'stratum', 'strata')}"
    segments = f", over {counted(len(record['segments']), 'segment')}" if record["segments"] else ""
    return f"{rows} in {counted(record['k'], 'cluster')} by {record['algorithm']}{segments}"


def parameter_name(parameter: str) -> str:
    return "K" if parameter == "k" else parameter


def in_units(parameter: str) -> str:
    return " in scaled units" if parameter in _SCALED else ""


def facts(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Labelled sentences, the answer first."""
    if (sweep := record["sweep"]) and record["model_run"] is None:
        name, chosen = sweep["parameter"], sweep["chosen"]
        value = "" if chosen is None else f"{chosen:.4g}{in_units(name)}, "
        yield parameter_name(name), f"{value}{sweep['verdict']}. {reasoning(sweep)}"
        yield from (("Advice", advice) for advice in sweep["advice"])
    yield from particulars(record)


def reasoning(sweep: Mapping[str, Any]) -> str:
    others = ", ".join(f"{other:.4g}" for other in sweep["runners_up"])
    return f"{sweep['reason']} Next best: {others}." if others else sweep["reason"]


def particulars(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The facts that follow the choice."""
    if len(candidates := record.get("candidates", ())) > 1:
        yield "Tried", "; ".join(map(_tried, candidates))
    if fit := _fit(record):
        yield "Fit", fit
    if record["algorithm"]:
        yield "Features", listed(record["features"])
    by_reason = defaultdict(list)
    for name, reason in record["left_out"].items():
        by_reason[reason].append(name)
    if by_reason:
        yield "Left out", "; ".join(f"{listed(names, 24)} ({reason})" for reason, names in by_reason.items())
    for decision in record.get("preparation", ())[:_MOST_NOTES]:
        yield "Prepared", f"{listed(decision['columns'], 24)}: {decision['text']}"
    counts = {"noise (-1)": record["noise"], "not labelled (-2)": record["unlabelled"], "imputed": record["imputed"]}
    counts["with a wild value, labelled as if it were less extreme"] = record.get("wild", 0)
    if any(counts.values()):
        yield "Rows", ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    if record["churn"] is not None:
        events = [
            f"; {kind} ids: {listed(ids)}"
            for kind in ("new", "retired")
            if (ids := (record["changes"] or {}).get(kind))
        ]
        since = f"{record['churn']:.2%} of rows changed cluster since run {record['previous_run']}"
        if by_model := record.get("churn_model"):
            since += f" ({record['churn_data']:.2%} moved by the data, {by_model:.2%} by the model)"
        yield "Churn", since + "".join(events)
    if (folds := record["folds"]) and folds["folds"]:
        low, high = min(folds["sizes"]), max(folds["sizes"])
        held_out = f"; {folds['held_out']:,} held out" if folds["held_out"] else ""
        yield "Folds", f"{folds['folds']}, of {low:,}{f' to {high:,}' if high > low else ''} rows{held_out}"
        likely = [each for each in (folds.get("audit") or {}).get("findings", ()) if each["strength"]]
        yield from (("Leakage", f"{each['message']} To mend it: {each['flags']}") for each in likely)
    yield from (("Note", note) for note in record["notes"][:_MOST_NOTES])


def _tried(candidate: Mapping[str, Any]) -> str:
    proven = f"{candidate['groups']:.3g} groups proven" if candidate["groups"] > 1 else "no groups proven"
    return f"{candidate['algorithm']} at K = {candidate['k']}, {proven}{' (chosen)' * candidate['chosen']}"


def _fit(record: Mapping[str, Any]) -> str:
    metrics, params, figures = record["metrics"], record["params"], []
    figures += [f"{name} {params[name]}" for name in ("covariance", "linkage", "min_samples") if name in params]
    if metrics.get("log_likelihood") is not None:
        figures.append(f"log-likelihood {metrics['log_likelihood']:,.2f}")
    if metrics.get("total_ss") and record["k"] > 1:
        between = metrics["between_ss"] / metrics["total_ss"]
        figures.append(f"inertia {metrics['inertia']:.7g}, {between:.1%} of variance between clusters")
    if metrics.get("silhouette") is not None:
        figures.append(f"silhouette {metrics['silhouette']:.2f}")
    if metrics.get("stability") is not None and record["k"] > 1:
        figures.append(f"stability {metrics['stability']:.2f}")
    return ", ".join(figures)


def listed(names: Sequence[Any], most: int = _MOST_NAMES) -> str:
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def aligned(values: Sequence[Any]) -> list[str]:
    """A column of cells whose numbers have the same decimals, enough for a middling one to show three digits."""
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and value and math.isfinite(value))
    if not sizes or sizes[len(sizes) // 2] < 1e-4 or sizes[-1] >= 1e12:
        return [cell("", value) for value in values]
    decimals = max(0, 2 - math.floor(math.log10(sizes[len(sizes) // 2])))
    decimals += len({f"{size:.{decimals}f}" for size in sizes}) < len(set(sizes))  # one more, if some would look alike
    separator = "," * (sizes[-1] >= 10_000)  # a year takes none
    return [f"{value:z{separator}.{decimals}f}" if isinstance(value, float) else cell("", value) for value in values]


def cell(column: str, value: Any) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "<-" if column == "chosen" else "yes"
        case float() if column == "share":
            return f"{value:.1%}"
        case float():
            return (
                f"{value:,.0f}"
                if 10_000 <= abs(value) < 1e12
                else f"{value:.0f}"
                if 1000 <= abs(value) < 1e4
                else f"{value:.4g}"
            )
        case int():
            return str(value) if column.startswith("typical_") else f"{value:,}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case timedelta():
            return str(value).partition(".")[0]
    return "[…]" if hasattr(value, "dtype") else str(value)
