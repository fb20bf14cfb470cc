"""The service as it runs on a laptop. Copy this file, change it, and grade it with --app."""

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
    # exercise: return assemble(...) with its three slots filled, and TapeCredential among the
    #   extra_credentials. Use a slot that is given. Keep whatever you store under `work`.
    return assemble(
        storage=storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}"),
        message_bus=message_bus or InMemoryMessageBus(),
        workspace_manager=workspace_manager or LocalWorkspaceManager(str(work / "workspaces")),
        extra_credentials=[TapeCredential],
    )
    # end of exercise
