"""A service that logs why a model call failed. AgentScope stores only a category."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agentscope.agent import Agent
from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from agentscope.middleware import MiddlewareBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble

log = logging.getLogger("provider")


class LogFailures(MiddlewareBase):
    async def on_model_call(
        self, agent: Agent, input_kwargs: dict, next_handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        # exercise: return what next_handler(**input_kwargs) gives. If it raises, log that, and
        #   leave the exception as it is: the fallback and the error's category depend on it.
        try:
            return await next_handler(**input_kwargs)
        except Exception as error:
            log.warning("%s failed: %s", input_kwargs["current_model"].model, type(error).__name__)
            raise
        # end of exercise


async def middlewares_for(user_id: str, agent_id: str, session_id: str) -> list[MiddlewareBase]:
    return [LogFailures()]


def build(
    work: Path,
    storage: StorageBase | None = None,
    message_bus: MessageBus | None = None,
    workspace_manager: WorkspaceManagerBase | None = None,
) -> FastAPI:
    return assemble(
        storage=storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}"),
        message_bus=message_bus or InMemoryMessageBus(),
        workspace_manager=workspace_manager or LocalWorkspaceManager(str(work / "workspaces")),
        extra_credentials=[TapeCredential],
        extra_agent_middlewares=middlewares_for,
    )
