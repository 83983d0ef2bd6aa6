"""Report: one HTML file that shows what a run found, and why.

The imports wait until they are used, so that the terminal can have `wording` without loading Numba.
"""

from typing import TYPE_CHECKING

from ..stage import stage

if TYPE_CHECKING:
    from ...data.location import Location
    from ...data.run.findings import Findings
    from ...data.run.record import RunRecord
    from ...data.run.run import Run


@stage("report", lambda _: "Drew report.html.")
def write_report(run: "Run", findings: "Findings", record: "RunRecord", folder: "Location") -> None:
    """Draw report.html."""
    from .page import page

    (folder / "report.html").write_bytes(page(findings, record))


def attach_artifacts(findings: "Findings", record: "RunRecord") -> None:
    """Attach the summary, the tables and a chart to the Prefect run. A failure is logged, and the run goes on."""
    from .artifacts import attach

    attach(findings, record)
