"""The command line: flags to a Job to a flow. Each command imports only what it needs."""

import gc
import io
import json
import os
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

from ..credentials import scrub
from ..data.table.allocator import reuse_freed_arrays, share_with_arrow
from ..environment import no_usage_reports
from ..errors import ClusterflowError, GateError, InputError
from ..job import Job
from .arguments import JOB_COMMANDS, parse
from .interrupt import report_interrupt, was_interrupted, watch_for_interrupts


def script() -> int:
    """`main`, in a process of its own. Imports make millions of objects and no garbage, so it collects seldom."""
    gc.set_threshold(1_000_000, 10, 100)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads call it, and its idle ones would spin
    reuse_freed_arrays()
    share_with_arrow()
    warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # where that matters, an error says so
    if sys.argv[1:2] != ["serve"]:  # which leaves Ctrl-C to Prefect's runner
        watch_for_interrupts()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks a letter must not fail a published run
    try:
        with no_usage_reports():
            return main()
    finally:
        gc.freeze()  # or Python would search them all once more on its way out


def main(arguments: list[str] | None = None) -> int:
    """Exit status: 0 done, 2 the input is wrong, 3 a gate held the run back, 1 anything else."""
    try:
        options = parse(arguments)
        command = options.pop("command")
        if command in JOB_COMMANDS:
            _run_job(command, options)
        else:
            _COMMANDS[command](**options)
    except KeyboardInterrupt:
        return report_interrupt()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if was_interrupted():
            return report_interrupt()
        if isinstance(error, ClusterflowError):
            print(f"clusterflow: {scrub(str(error))}", file=sys.stderr)
            return error.exit_status
        print(scrub(traceback.format_exc()), file=sys.stderr)
        return 1
    return 0


def _run_job(command: str, options: dict[str, Any]) -> None:
    from ..flows.api import job_and_frame, launch
    from ..tasks.stage import watching
    from .progress import progress

    job, _ = job_and_frame(options.pop("source"), options)
    if not job.out:
        raise InputError("There is nowhere to publish. Pass --out DIR, or set `out` in the job file.")
    if job.threads:
        os.environ["POLARS_MAX_THREADS"] = str(job.threads)  # read when it is imported
    # Prefect's log goes to its server. Here it would repeat the progress and the one error message.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    try:
        with progress() as show, watching(show=show):
            result = launch(command, job)
    except GateError as error:
        if job.json_output:
            _print_json(error.record)
        raise
    if job.json_output:
        for sentence in filter(None, [result.unchanged, *result.warehouse]):
            print(sentence, file=sys.stderr)
        _print_json(result.record)
    else:
        from .summary import show_result

        show_result(result)


def _print_json(content: Any) -> None:
    print(json.dumps(content, indent=1))


def _sql(out: str, table: str, dialect: str) -> None:
    from ..flows.history import to_sql

    print(to_sql(out, table, dialect))


def _serve(files: list[str], cron: str | None, interval: float | None, timezone: str | None, port: int) -> None:
    jobs = {Path(file): Job.from_file(file) for file in files}
    from ..flows.serve import make_schedule, serve

    serve(jobs, make_schedule(cron, interval, timezone), port, lambda text: print(text, file=sys.stderr))


def _runs(out: str, json: bool) -> None:
    from ..flows.history import runs
    from .history import show_runs

    (_print_json if json else show_runs)(runs(out))


def _rollback(out: str, run_id: str | None, write_to: str | None, overwrite_table: bool) -> None:
    from ..flows.history import rollback

    record = rollback(out, run_id, write_to, overwrite_table)
    print(f"Run {record['run_id']} is published: {record['rows']:,} rows, K = {record['k']}.")
    for sentence in record.get("warehouse", ()):
        print(sentence)


def _init(file: str, **options: Any) -> None:
    from .init import draft_job
    from .job_file import write_job_file

    draft = draft_job(Job(**{"out": "out"} | options))
    write_job_file(Path(file), draft)
    print(f"Wrote {file}. Run it with: clusterflow run {file}")


def _warm(algorithms: list[str]) -> None:
    from .warm import warm

    for name, seconds in warm(algorithms):
        print(f"{name}: ready in {seconds:.1f} s", flush=True)


_COMMANDS: dict[str, Any] = {
    "sql": _sql,
    "serve": _serve,
    "runs": _runs,
    "rollback": _rollback,
    "init": _init,
    "warm": _warm,
}
