"""A made-up protocol: `POST /ask` with `turns`, each from the user, the model or a tool."""

from typing import Any

from agenarc.tape import Dialect, Message, ProviderRequest, Reply, ToolCall


class Kiosk(Dialect):
    path_end = "/ask"
    history_key = "turns"

    def read_item(self, item: dict[str, Any], place: str) -> list[Message]:
        if item["from"] == "model":
            return [Message("assistant", item["text"], self.read_reply(item).calls)]
        return [Message(item["from"], item["text"], call_id=item.get("id"))]

    def read_reply(self, body: dict[str, Any]) -> Reply:
        calls = tuple(ToolCall(c["id"], c["tool"], c["input"]) for c in body["calls"])
        return Reply((body["text"],), calls=calls, finish="tool_calls" if calls else "stop")

    def write_reply(self, reply: Reply, request: ProviderRequest) -> dict[str, Any]:
        calls = [{"id": c.id, "tool": c.name, "input": c.arguments} for c in reply.calls]
        return {"from": "model", "text": reply.text, "calls": calls}
