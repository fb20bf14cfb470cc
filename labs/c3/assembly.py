"""A service with a middleware of its own, through which events must still flow one by one."""

from pathlib import Path

from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from fastapi import FastAPI
from fastapi.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agenarc.service import TapeCredential, assemble


class NoSniffing:
    """Adds a header to every response."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_header(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            # exercise: pass the message on. An event stream's body never ends, so a middleware
            #   that collects a body before sending it sends nothing at all.
            await send(message)
            # end of exercise

        await self.app(scope, receive, send_with_header if scope["type"] == "http" else send)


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
        extra_middlewares=[Middleware(NoSniffing)],
    )
