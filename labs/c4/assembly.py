"""A service with two tools of its own: one that it runs, and one that its caller does."""

from pathlib import Path

from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool, ToolBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble

ALLOW = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="The caller decides.")


def parcel_tools(work: Path) -> list[ToolBase]:
    def lab_ship(parcel: str) -> str:
        """Ship a parcel."""
        with (work / "shipped.txt").open("a") as log:
            print(parcel, file=log)
        return f"Shipped {parcel}."

    def lab_ask_courier(parcel: str) -> str:
        """Ask the courier where a parcel is."""
        raise RuntimeError("The service's caller answers this tool.")

    # exercise: return both functions as FunctionTools. lab_ship must ask before it runs.
    #   lab_ask_courier needs no permission (ALLOW), and is an external tool.
    courier = FunctionTool(lab_ask_courier, permission=ALLOW)
    courier.is_external_tool = True
    return [FunctionTool(lab_ship), courier]
    # end of exercise


def build(
    work: Path,
    storage: StorageBase | None = None,
    message_bus: MessageBus | None = None,
    workspace_manager: WorkspaceManagerBase | None = None,
) -> FastAPI:
    async def tools_for(user_id: str, agent_id: str, session_id: str) -> list[ToolBase]:
        return parcel_tools(work)

    return assemble(
        storage=storage or AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}"),
        message_bus=message_bus or InMemoryMessageBus(),
        workspace_manager=workspace_manager or LocalWorkspaceManager(str(work / "workspaces")),
        extra_credentials=[TapeCredential],
        extra_agent_tools=tools_for,
    )
