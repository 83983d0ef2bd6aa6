"""The parser. Every job flag is generated from the Job's fields."""

import argparse
from typing import Any, NoReturn

from .. import __version__
from ..clustering.algorithms import ALGORITHMS
from ..errors import InputError, suggestion
from ..job import PARAMETERS, flag, option_details

_FITTING = ("Source", "Features", "Algorithm", PARAMETERS)
_NOT_FOR_FITTING = ("source", "model", "strata")
# For each command that runs a job: its summary, the groups of options it takes, and options to add or leave out.
JOB_COMMANDS = {
    "run": (
        "Cluster a table, and publish labels and folds.",
        (*_FITTING, "Folds", "Output", "Gates"),
        (),
        _NOT_FOR_FITTING,
    ),
    "sweep": (
        "Try values of K or eps and draw the report; publish nothing.",
        _FITTING,
        ("out", "json", "group", "target", "time", "label_name", "describe"),
        _NOT_FOR_FITTING,
    ),
    "compare": (
        "Fit several settings and set them side by side; publish nothing.",
        (*_FITTING, "Compare"),
        ("out", "json", "group", "target", "time", "label_name"),
        (*_NOT_FOR_FITTING, "per"),
    ),
    "predict": (
        "Label a table with a published model.",
        ("Source", "Output"),
        ("model", "allow_drift"),
        ("source", "features", "exclude", "refit"),
    ),
    "folds": (
        "Publish folds from a model's clusters or from columns, with no fit.",
        ("Source", "Folds", "Output"),
        ("seed", "metric"),
        ("source", "refit"),
    ),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(arguments: list[str] | None) -> dict[str, Any]:
    """The command and the options that were given, under the job's names."""
    parser = _parser()
    parsed, unknown = parser.parse_known_args(arguments)
    if parsed.command is None:
        parser.print_help()
        raise SystemExit(0 if not unknown else 2)
    for word in unknown:
        name, known = word.partition("=")[0], [flag(name) for name in option_details()]
        if not word.startswith("-"):
            advice = "Quote a glob or a name with spaces, and repeat a flag for each column."
            raise InputError(f'Unexpected argument "{word}". {advice}')
        advice = f"See `clusterflow {parsed.command} --help`." if name in known else suggestion(name, known)
        raise InputError(f"`{parsed.command}` has no option {name}. {advice}")
    return vars(parsed)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="clusterflow",
        description="Turn a table into trustworthy clusters and cross-validation folds.",
        epilog="Try: clusterflow run sample:usarrests --key State --out out",
    )
    parser.add_argument("--version", action="version", version=f"clusterflow {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text)

    for name, (text, *_) in JOB_COMMANDS.items():
        sub = command(name, text)
        sub.add_argument("source", metavar="SOURCE|JOB.toml", help="A file, folder, glob, database, URL or job file.")
        _add_job_options(sub, name)

    sub = command("sql", "Print the published model as one SELECT.")
    sub.add_argument("out", metavar="DIR")
    sub.add_argument("--table", required=True, help="The table to select from.")
    sub.add_argument("--dialect", default="duckdb", help="duckdb (default), postgres, snowflake or bigquery.")

    sub = command("serve", "Run job files on a schedule.")
    sub.add_argument("files", metavar="JOB.toml", nargs="+")
    when = sub.add_mutually_exclusive_group()
    when.add_argument("--cron", metavar="EXPR", help='Such as "0 3 * * *".')
    when.add_argument("--interval", metavar="SECONDS", type=float)
    sub.add_argument("--timezone", help="The zone of --cron, such as Europe/Paris. Default: UTC.")
    sub.add_argument("--port", type=int, default=4200, help="For the server that starts if none is configured.")

    sub = command("runs", "List a folder's runs: when, rows, K, churn and gates.")
    sub.add_argument("out", metavar="DIR")
    sub.add_argument("--json", action="store_true", help="Print each run.json, the newest first.")

    sub = command("rollback", "Publish an earlier run again.")
    sub.add_argument("out", metavar="DIR")
    sub.add_argument("run_id", metavar="RUN_ID", nargs="?", help="Default: the previous published run.")
    sub.add_argument("--write-to", metavar="DATABASE", help="The warehouse's address, if it needs a password.")
    sub.add_argument("--overwrite-table", action="store_true", help="Write the table even if another folder owns it.")

    sub = command("init", "Write a commented job file.")
    sub.add_argument("source", metavar="SOURCE", nargs="?", default="sample:usarrests", help="Default: a sample.")
    sub.add_argument("--file", default="job.toml", help="Where to write it. Default: job.toml.")
    _add_job_options(sub, "run", but=("json", "fresh"))

    sub = command("warm", "Compile the kernels now, as when building a container image.")
    sub.add_argument("algorithms", metavar="ALGORITHM", nargs="*", help="Default: all of them.")
    return parser


def takes(command: str, name: str, group: str) -> bool:
    """Whether one of JOB_COMMANDS has a flag for an option of that group."""
    _, groups, added, left_out = JOB_COMMANDS[command]
    return name in added or (group in (*groups, "Execution") and name not in left_out)


def _add_job_options(parser: argparse.ArgumentParser, command: str, but: tuple[str, ...] = ()) -> None:
    sections: dict[str, Any] = {}
    for name, details in option_details().items():
        if takes(command, name, details["group"]) and name not in but:
            if details["group"] not in sections:
                sections[details["group"]] = parser.add_argument_group(details["group"])
            default = details["default"]
            if isinstance(default, bool):
                kind: dict[str, Any] = {"action": "store_true"}
            else:
                kind = {"action": "append" if isinstance(default, tuple | dict) else "store"}
                kind["metavar"] = details["placeholder"] or "|".join(details["choices"])
            text = option_help(name, details).replace("%", "%%")
            sections[details["group"]].add_argument(flag(name), default=argparse.SUPPRESS, help=text, **kind)


def option_help(name: str, details: dict[str, Any]) -> str:
    text, default = details["description"], details["default"]
    if details["group"] == PARAMETERS:
        return f"{text} ({', '.join(algorithm for algorithm, entry in ALGORITHMS.items() if name in entry.parameters)})"
    if isinstance(default, tuple | dict):
        return f"{text} Repeatable."
    return f"{text} Default: {default}." if default else text
