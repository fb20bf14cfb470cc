"""Shows, without AgenArc, an AgentScope service asking again for a tool that it has run."""

import multiprocessing
import socket
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
import mock_provider
import uvicorn
from agentscope.app import create_app
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager
from agentscope.tool import FunctionTool


def serve(work: Path, listener: socket.socket) -> None:
    def refund(order: int) -> str:
        """Refunds an order."""
        with (work / "refunds.log").open("a") as log:
            print(order, file=log)
        return "Refunded."

    async def tools(*_: str) -> list[FunctionTool]:
        return [FunctionTool(refund)]

    app = create_app(
        storage=AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'shop.db'}"),
        message_bus=InMemoryMessageBus(),
        workspace_manager=LocalWorkspaceManager(str(work / "workspaces")),
        extra_agent_tools=tools,
    )
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def main(work: Path) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    fork = multiprocessing.get_context("fork")
    first, second = (fork.Process(target=serve, args=(work, listener), daemon=True) for _ in "12")
    first.start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    headers = {"X-User-ID": "ann", "Connection": "close"}
    client = httpx2.Client(base_url=address, headers=headers, timeout=60, trust_env=False)

    def call(path: str, body: Any = None, **query: str) -> Any:
        response = client.request("POST" if body else "GET", path, json=body, params=query)
        return response.raise_for_status().json()

    def kill_after_the_tool(history: list[mock_provider.Message]) -> None:
        if any(message["role"] == "tool" for message in history):
            first.kill()

    url = mock_provider.start(kill_after_the_tool)
    data = {"type": "openai_credential", "api_key": "none", "base_url": url}
    model = call("/credential/", {"data": data})
    model |= {"type": data["type"], "model": "mock", "parameters": {}}
    agent = call("/agent/", {"name": "shop"})
    session = call("/sessions/", agent | {"name": "chat", "chat_model_config": model})
    own = f"/sessions/{session['session_id']}"

    def wait_for(status: str) -> None:
        while call(f"{own}/status", **agent)["status"] != status:
            time.sleep(0.1)

    def allow() -> None:
        wait_for("awaiting_permission")
        time.sleep(1)  # the run frees its session a moment later
        reply = call(f"{own}/messages", **agent)["messages"][-1]
        asked = [block for block in reply["content"] if block["type"] == "tool_call"]
        results = [{"confirmed": True, "tool_call": one} for one in asked]
        answer = {"type": "USER_CONFIRM_RESULT", "reply_id": reply["id"]}
        call("/chat/", agent | session | {"input": answer | {"confirm_results": results}})

    said = {"name": "ann", "role": "user", "content": [{"type": "text", "text": "Refund order 7."}]}
    call("/chat/", agent | session | {"input": said})
    allow()
    first.join()
    second.start()
    print("After the crash:", call(f"{own}/status", **agent)["status"])
    allow()
    wait_for("idle")
    print("Refunded:", *(work / "refunds.log").read_text().split())
    second.kill()


with TemporaryDirectory() as folder:
    main(Path(folder))
