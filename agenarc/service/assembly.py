"""`create_app`, with its slots checked first."""

from typing import Any

import agentscope.app
from agentscope.app.message_bus import MessageBus
from agentscope.app.storage import StorageBase
from agentscope.app.workspace_manager import WorkspaceManagerBase
from fastapi import FastAPI

from agenarc.errors import AgenArcError

SLOTS: dict[str, tuple[type, str]] = {
    "storage": (StorageBase, 'AsyncSQLAlchemyStorage("sqlite+aiosqlite:///app.db")'),
    "message_bus": (MessageBus, "InMemoryMessageBus()"),
    "workspace_manager": (WorkspaceManagerBase, 'LocalWorkspaceManager("workspaces")'),
}


class SlotError(AgenArcError, TypeError):
    """A slot of the service holds the wrong kind of thing."""


def assemble(
    storage: StorageBase,
    message_bus: MessageBus,
    workspace_manager: WorkspaceManagerBase,
    *args: Any,
    **options: Any,
) -> FastAPI:
    """Takes the arguments of AgentScope's `create_app`, and refuses a wrong slot at once.

    `create_app` itself boots with a bus as storage, and hangs with storage as the bus.
    """
    given = zip(SLOTS, (storage, message_bus, workspace_manager), strict=True)
    if problems := [problem for slot, value in given if (problem := _slot_problem(slot, value))]:
        raise SlotError(" ".join(problems))
    return agentscope.app.create_app(storage, message_bus, workspace_manager, *args, **options)


def _slot_problem(slot: str, value: object) -> str | None:
    kind, example = SLOTS[slot]
    if isinstance(value, kind):
        return None
    got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
    homes = [other for other, (other_kind, _) in SLOTS.items() if isinstance(value, other_kind)]
    advice = f"That belongs in {homes[0]}." if homes else f"Pass, for example, {example}."
    return f"{slot} must be a {kind.__name__}, but got {got}. {advice}"
