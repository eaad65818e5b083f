"""A project on disk: its template, its tools, and its copy of the library."""

from toolrig_cli.project.dependencies import tool_dependency_paths
from toolrig_cli.project.layout import Project, ProjectError
from toolrig_cli.project.syncing import SyncReport, sync
from toolrig_cli.project.template import load_template

__all__ = ["Project", "ProjectError", "SyncReport", "load_template", "sync", "tool_dependency_paths"]
