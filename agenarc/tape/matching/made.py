"""The made values that nobody announces: the project's root, and AgentScope's."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from agenarc._base.project_files import holds_many_projects, project_of
from agenarc.tape.wire import Request

# How the system text of an AgentScope service names what it has made.
_IN_A_SESSION = b"re within a session (id="
_SESSION = re.compile(r"You're within a session \(id=([\w-]+)\)")
_WORKSPACE = re.compile(r"workspace at (.+?) with the following structure")
_GENERATED_ID = re.compile(r"[0-9a-f]{32}")


def root_around(folder: Path) -> Path | None:
    """Finds the project that a tape's or a case's folder is in."""
    folder = folder.resolve()
    own = next((up.parent for up in (folder, folder.parent) if up.name == "tapes"), folder)
    return next((up for up in (project_of(own), own) if not holds_many_projects(up)), None)


def made_by_agentscope(request: Request) -> Iterator[tuple[str, str]]:
    """Gives the kind and value of each id in the system text, whichever credential sent it."""
    if not (_IN_A_SESSION in request.plain and request.prompt):
        return
    system = request.prompt.system
    if session := _SESSION.search(system):
        yield "session", session[1]
    if workspace := _WORKSPACE.search(system):
        yield "workspace", workspace[1]
        if _GENERATED_ID.fullmatch(name := PurePath(workspace[1]).name):
            yield "agent", name
