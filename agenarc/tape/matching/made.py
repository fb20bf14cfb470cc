"""The values that a run has made and that nobody announces: its project's root, and AgentScope's."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from agenarc.tape.wire import Request

_MARKS_OF_A_PROJECT = ("pyproject.toml", "setup.py", "package.json")
# How the system text of an AgentScope service names what it has made.
_IN_A_SESSION = b"re within a session (id="
_SESSION = re.compile(r"You're within a session \(id=([\w-]+)\)")
_WORKSPACE = re.compile(r"workspace at (.+?) with the following structure")
_GENERATED_ID = re.compile(r"[0-9a-f]{32}")


def project_root(folder: Path, otherwise: Path) -> Path | None:
    """Finds the checkout or else the package that holds a folder. The disk's root is none."""
    homes = [path for path in (folder, *folder.parents) if path != Path.home() and path.name]
    checkouts = (path for path in homes if (path / ".git").exists())
    packages = (p for p in homes if any((p / name).exists() for name in _MARKS_OF_A_PROJECT))
    root = next(checkouts, None) or next(packages, otherwise)
    return root if root.name else None


def made_by_agentscope(request: Request) -> Iterator[tuple[str, str]]:
    """Gives the kind and value of each id in the system text, whichever credential sent it."""
    system = request.prompt.system if _IN_A_SESSION in request.plain and request.prompt else ""
    if session := _SESSION.search(system):
        yield "session", session[1]
    if workspace := _WORKSPACE.search(system):
        yield "workspace", workspace[1]
        if _GENERATED_ID.fullmatch(name := PurePath(workspace[1]).name):
            yield "agent", name
