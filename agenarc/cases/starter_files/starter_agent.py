"""A stand-in for your agent. Point the case's `target` at your own function, then delete this."""

import json
from typing import Any

from openai import OpenAI

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS: Any = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]


def get_weather(city: str) -> str:
    return f"18 °C in {city}"


def answer(question: str) -> str:
    client = OpenAI()
    messages: list[Any] = [
        {"role": "system", "content": "You report the weather. Be brief."},
        {"role": "user", "content": question},
    ]
    while True:
        done: Any = client.chat.completions.create(
            model="gpt-5-mini", messages=messages, tools=TOOLS
        )
        message = done.choices[0].message
        if not message.tool_calls:
            return str(message.content)
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = get_weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
