"""The plainest service, for a process to run once before it is forked for each case."""

from pathlib import Path

from agentscope.app import create_app
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager
from fastapi import FastAPI


def stock_app(work: Path) -> FastAPI:
    """Builds an app of AgentScope's own parts, which keeps everything in the work folder."""
    storage = AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work}/app.db")
    return create_app(storage, InMemoryMessageBus(), LocalWorkspaceManager(f"{work}/workspaces"))
