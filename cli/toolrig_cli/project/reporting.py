"""What a sync did, for the terminal."""

from toolrig_cli.project.syncing import SyncReport
from toolrig_cli.terminal.output import remark, show


def show_sync(report: SyncReport) -> None:
    for sign, names in (("+", report.added), ("~", report.updated), ("-", report.removed)):
        for name in names:
            show(f"{sign} {name}")
    for warning in report.warnings:
        remark(f"Warning: {warning}")
