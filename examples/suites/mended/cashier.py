"""The agent of ../fragile, with the faults mended that the sweep finds there."""

import asyncio
import json
from pathlib import Path
from typing import Any

from openai import AsyncOpenAI

from agenarc.tape import taped

model = AsyncOpenAI()
Message = dict[str, Any]


async def price(item: str) -> str:
    return f"{len(item)} euros"


async def refund(order: int) -> str:
    with Path("refunds.log").open("a") as log:
        print(order, file=log)
    return f"Order {order} is refunded."


@taped
async def notify(order: int) -> str:
    """Stands for a call to a mail service, which a replay does not make."""
    return "Sent."


TOOLS = {tool.__name__: tool for tool in (price, refund, notify)}


async def ask(messages: list[Message]) -> Message:
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    completion = await model.chat.completions.create(
        model="gpt-5-mini", messages=messages, tools=tools
    )
    return completion.choices[0].message.model_dump(exclude_none=True)


async def run(call: Message) -> str:
    try:
        args = json.loads(call["function"]["arguments"])
    except ValueError:
        return "Error: the arguments are not JSON."
    return await TOOLS[call["function"]["name"]](**args)


def result_of(call: Message, text: str) -> Message:
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


class Cashier:
    def __init__(self) -> None:
        self.history: list[Message] = []

    async def reply(self, text: str) -> str:
        self.history.append({"role": "user", "content": text})
        while calls := (said := await ask(self.history)).get("tool_calls"):
            # Each call has its own result from the start, so the history is whole at any moment.
            results = [result_of(call, "Error: it was interrupted.") for call in calls]
            self.history += [said, *results]
            await asyncio.gather(*map(self.answer, calls, results))
        self.history.append(said)
        return said["content"]

    async def answer(self, call: Message, result: Message) -> None:
        try:
            result["content"] = await run(call)
        except OSError as error:  # It may have taken effect, so the model is told, and decides.
            result["content"] = f"Error: {error}"
