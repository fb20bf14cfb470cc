"""A service that adds to every system prompt, and can still be recorded and replayed."""

from pathlib import Path

from agentscope.agent import Agent
from agentscope.app.message_bus import InMemoryMessageBus, MessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import LocalWorkspaceManager, WorkspaceManagerBase
from agentscope.middleware import MiddlewareBase
from fastapi import FastAPI

from agenarc.service import TapeCredential, assemble

RULES = {
    "Never promise a delivery date.",
    "Give weights in grams.",
    "Sign as the depot.",
    "Give prices in euros.",
    "Never guess an address.",
    "Quote the parcel's number.",
    "Answer in the customer's language.",
    "Apologise once at most.",
}


class HouseRules(MiddlewareBase):
    async def on_system_prompt(self, agent: Agent, current_prompt: str) -> str:
        # exercise: return the prompt with the RULES after it. It must be the same text in every
        #   process, and the order of a set is not.
        return "\n".join([current_prompt, *sorted(RULES)])
        # end of exercise


async def middlewares_for(user_id: str, agent_id: str, session_id: str) -> list[MiddlewareBase]:
    return [HouseRules()]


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
