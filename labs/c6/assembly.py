"""A service that can be one of several replicas, and whose agents can lead teams."""

from pathlib import Path

from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble


def build(
    work: Path,
    storage: StorageBase | None = None,
    message_bus: MessageBus | None = None,
    workspace_manager: WorkspaceManagerBase | None = None,
) -> FastAPI:
    # exercise: set `shared_storage` and `bus`. Replicas get the same `work` folder, and must open
    #   the same storage. Use the bus that is given, as Redis is in production, or one in memory.
    shared_storage = storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}")
    bus = message_bus or InMemoryMessageBus()
    # end of exercise
    return assemble(
        storage=shared_storage,
        message_bus=bus,
        workspace_manager=workspace_manager or LocalWorkspaceManager(str(work / "workspaces")),
        extra_credentials=[TapeCredential],
    )
