"""The agent whose calls the sample tapes hold. A change to what it sends would leave them."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from uuid import UUID, uuid4

import openai
from pydantic import BaseModel

from agenarc import taped

RULES = "You answer questions for a tea shop. " * 8
PARAMETERS = {"type": "object", "properties": {"tea": {"type": "string"}}}
PRICE = {"name": "price", "description": "Gives the price of 100 g of a tea. " * 8}
QUESTION = {"role": "user", "content": "What does sencha cost?"}
THANKS = {"role": "user", "content": "Thanks."}


def system_prompt():
    return f"{RULES}It is {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}, in session {uuid4()}."


def openai_chat():
    history = [{"role": "system", "content": system_prompt()}, QUESTION]
    tools = [{"type": "function", "function": PRICE | {"parameters": PARAMETERS}}]
    asked = {"model": "small", "messages": history, "tools": tools}
    with openai.OpenAI() as client:
        message = client.chat.completions.create(**asked).choices[0].message
        (call,) = message.tool_calls
        history += [
            {"role": "assistant", "tool_calls": [call.model_dump(exclude_none=True)]},
            {"role": "tool", "tool_call_id": call.id, "content": "9.50"},
        ]
        chunks = client.chat.completions.create(**asked, stream=True)
        answer = "".join(choice.delta.content or "" for c in chunks for choice in c.choices)
        history += [{"role": "assistant", "content": answer}, THANKS]
        last = client.chat.completions.create(**asked).choices[0].message.content
    return json.loads(call.function.arguments), answer, last


def openai_responses():
    history = [QUESTION]
    tools = [{"type": "function", "parameters": PARAMETERS, **PRICE}]
    asked = {"model": "small", "instructions": system_prompt(), "input": history, "tools": tools}
    with openai.OpenAI() as client:
        (call,) = client.responses.create(**asked).output
        history += [
            call.model_dump(include={"type", "call_id", "name", "arguments"}),
            {"type": "function_call_output", "call_id": call.call_id, "output": "9.50"},
        ]
        events = client.responses.create(**asked, stream=True)
        answer = "".join(e.delta for e in events if e.type == "response.output_text.delta")
        history += [{"role": "assistant", "content": answer}, THANKS]
        last = client.responses.create(**asked).output_text
    return json.loads(call.arguments), answer, last


def anthropic_messages():
    import anthropic  # slow, and a case's worker has no need of it

    history = [QUESTION]
    asked = {"model": "small", "max_tokens": 50, "system": system_prompt(), "messages": history}
    asked["tools"] = [PRICE | {"input_schema": PARAMETERS}]
    with anthropic.Anthropic() as client:
        (call,) = client.messages.create(**asked).content
        result = {"type": "tool_result", "tool_use_id": call.id, "content": "9.50"}
        history += [
            {"role": "assistant", "content": [call.model_dump(exclude_none=True)]},
            {"role": "user", "content": [result]},
        ]
        with client.messages.stream(**asked) as stream:
            answer = "".join(stream.text_stream)
        history += [{"role": "assistant", "content": answer}, THANKS]
        last = client.messages.create(**asked).content[0].text
    return call.input, answer, last


def answer(question, prompt="Be brief."):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    with openai.OpenAI(max_retries=0) as client:
        reply = client.chat.completions.create(model="small", messages=messages)
    return reply.choices[0].message.content


def plain_http(client, url):
    return [
        client.get(f"{url}/teas?kind=green").text,
        client.post(f"{url}/orders", json={"tea": "sencha"}).text,
        client.put(f"{url}/label", content=b"\xff\x00").content,
        client.post(f"{url}/photos", files={"photo": ("leaf.txt", b"a leaf")}).status_code,
    ]


class Kind(Enum):
    GREEN = "green"


@dataclass
class Tin:
    grams: int
    packed: date


class Order(BaseModel):
    tea: str
    total: Decimal


class SoldOut(Exception):
    pass


VALUES = {
    "json": {"teas": ["sencha", 1, 2.5, None, True]},
    "collections": ((1, 2), {3}, frozenset({4}), {5: "five"}),
    "bytes": b"\xff\x00",
    "times": [date(2020, 1, 2), datetime(2020, 1, 2, 3, 4, tzinfo=UTC), timedelta(minutes=3)],
    "scalars": [UUID(int=7), Decimal("9.50"), Kind.GREEN, Path("tins/sencha")],
    "dataclass": Tin(100, date(2020, 1, 2)),
    "model": Order(tea="sencha", total=Decimal("9.50")),
}


@taped(ignore=["shelf"])
def fetch(name, shelf):
    if name not in shelf:
        raise SoldOut(f"No {name}")
    return shelf[name]
