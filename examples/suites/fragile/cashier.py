"""A hand-written agent that passes its cases. The sweep finds its faults; ../mended has none."""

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
        while True:
            # Fault 1: an interrupt during the tools leaves these calls unanswered for good.
            self.history.append(said := await ask(self.history))
            if not (calls := said.get("tool_calls")):
                return said["content"]
            try:
                results = await self.run_all(calls)
            except OSError:  # Fault 2: one tool has failed, and all are run again.
                results = await self.run_all(calls)
            self.history += map(result_of, calls, results)

    async def run_all(self, calls: list[Message]) -> list[str]:
        results: list[str] = []

        async def collect(call: Message) -> None:
            # Fault 3: results are in the order in which they come, and not in that of the calls.
            results.append(await run(call))

        await asyncio.gather(*map(collect, calls))
        return results
