"""A service whose conversations outlive its process."""

from pathlib import Path

from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble


def choose_storage(work: Path, given: StorageBase | None) -> StorageBase:
    # exercise: return the storage that is given, as PostgreSQL is in production. Without one,
    #   return SQLite storage in a file under `work` that the next process will find again.
    return given or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}")
    # end of exercise


def build(
    work: Path,
    storage: StorageBase | None = None,
    message_bus: MessageBus | None = None,
    workspace_manager: WorkspaceManagerBase | None = None,
) -> FastAPI:
    return assemble(
        storage=choose_storage(work, storage),
        message_bus=message_bus or InMemoryMessageBus(),
        workspace_manager=workspace_manager or LocalWorkspaceManager(str(work / "workspaces")),
        extra_credentials=[TapeCredential],
    )
