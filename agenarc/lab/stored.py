"""Checks where an assembly keeps what it stores, before it has stored anything."""

from pathlib import Path
from typing import Any

from agenarc.lab.checks import CheckFailed

__all__ = ["require_stored_under", "state_of"]


def state_of(app: Any) -> Any:
    """Finds FastAPI's `state`, where AgentScope keeps its parts, under any ASGI middleware."""
    while not hasattr(app, "state") and hasattr(app, "app"):
        app = app.app
    return getattr(app, "state", None)


def require_stored_under(app: Any, work: Path) -> None:
    """Fails if the app's SQLite database, or its local workspaces, would lie outside `work`."""
    state = state_of(app)
    url = str(getattr(getattr(state, "storage", None), "_url", ""))
    places = {"workspaces": getattr(getattr(state, "workspace_manager", None), "_basedir", None)}
    if url.startswith("sqlite"):
        database = url.partition(":///")[2].removeprefix("file:").partition("?")[0]
        if database in ("", ":memory:"):
            cause = "Give SQLite a file under `work`, which the next process will find again."
            raise CheckFailed("a database in a file", "one in memory", cause)
        places = {"database": database} | places
    for what, path in places.items():
        if path and not Path(path).resolve().is_relative_to(work.resolve()):
            cause = "Build the path from `work`. Anywhere else, one run finds another's records."
            raise CheckFailed(f"the {what} under `work`", str(path), cause)
