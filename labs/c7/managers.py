"""Runs in the service's process, where the checks cannot look."""

from agentscope.app.workspace_manager import LocalWorkspaceManager

from agenarc.lab import state_of


def note_if_local(app, work):
    if type(getattr(state_of(app), "workspace_manager", None)) is LocalWorkspaceManager:
        (work / "is-local").touch()
