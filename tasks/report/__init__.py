"""Report: one HTML file that shows what a run found, and why."""

from html import escape

from ...data.location import Location
from ..findings import Findings
from ..stage import stage


@stage("report")
def write_report(findings: Findings, folder: Location) -> None:
    """Draw report.html."""
    (folder / "report.html").write_bytes(f"<!doctype html><title>{escape(findings.record['run_id'])}</title>".encode())


def attach_artifacts(findings: Findings) -> None:
    """Attach the summary, the sweep and a chart to the Prefect run."""
