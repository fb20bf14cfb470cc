"""A service whose tools see their own folder and the system's programs, and nothing else."""

from hashlib import sha256
from pathlib import Path
from typing import Any, NoReturn

from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import WorkspaceManagerBase
from agentscope.tool import BackendBase, Bash, Edit, Read, ToolBase, Write
from agentscope.workspace import BubblewrapBackend, WorkspaceBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble


def sandbox(folder: Path) -> BackendBase:
    # exercise: return a BubblewrapBackend whose host_workdir and host_tmpdir are two folders inside
    #   `folder`, and which has no network.
    return BubblewrapBackend(
        host_workdir=str(folder / "files"), host_tmpdir=str(folder / "tmp"), share_net=False
    )
    # end of exercise


class Sandbox(WorkspaceBase):
    """Tools and the /workspace routes all reach files through one backend."""

    def __init__(self, workspace_id: str | None, folder: Path) -> None:
        super().__init__(workspace_id=workspace_id)
        self._folder = folder

    async def initialize(self) -> None:
        self._backend = sandbox(self._folder)
        self.workdir = await self._backend.getcwd()
        self.is_alive = True

    async def close(self) -> None:
        self.is_alive = False

    async def get_instructions(self) -> str:
        return f"Your files are in {self.workdir}. There is no network."

    async def list_tools(self) -> list[ToolBase]:
        backend = self.get_backend()
        file_tools = [tool(backend=backend) for tool in (Read, Write, Edit)]
        return [Bash(cwd=self.workdir, backend=backend), *file_tools]

    async def list_skills(self, **_: Any) -> list[Any]:
        return []

    async def add_mcp(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("An MCP server would run outside the sandbox.")

    async def remove_mcp(self, *_: Any, **__: Any) -> None:
        pass


class Sandboxes(WorkspaceManagerBase):
    """Each command gets a new sandbox on the same folder, so there is nothing to keep or close."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    async def get_workspace(
        self, user_id: str, agent_id: str, session_id: str, workspace_id: str | None = None
    ) -> Sandbox:
        # Callers choose these ids, so they must not become a path as they are.
        name = sha256(repr((user_id, workspace_id or agent_id)).encode()).hexdigest()[:32]
        workspace = Sandbox(workspace_id, self._folder / name)
        await workspace.initialize()
        return workspace

    async def close(self, workspace_id: str) -> None:
        pass

    async def close_all(self) -> None:
        pass


def build(
    work: Path,
    storage: StorageBase | None = None,
    message_bus: MessageBus | None = None,
    workspace_manager: WorkspaceManagerBase | None = None,
) -> FastAPI:
    return assemble(
        storage=storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}"),
        message_bus=message_bus or InMemoryMessageBus(),
        workspace_manager=workspace_manager or Sandboxes(work / "sandboxes"),
        extra_credentials=[TapeCredential],
    )
