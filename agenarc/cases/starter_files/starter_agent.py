"""A stand-in for your agent. Point the case's `target` at your own function, then delete this."""

import json
import os
import time
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]


def get_weather(city: str) -> str:
    return f"18 °C in {city}"


def ask_model(messages: list[Any], retries: int = 2) -> Any:
    """Does what a provider's SDK would, so that this file needs no package."""
    address = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1").rstrip("/")
    key = os.environ.get("OPENAI_API_KEY", "")
    request = Request(
        f"{address}/chat/completions",
        json.dumps({"model": "gpt-5-mini", "messages": messages, "tools": TOOLS}).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {key}"},
    )
    try:
        with urlopen(request, timeout=60) as response:
            return json.load(response)["choices"][0]["message"]
    except (OSError, HTTPException) as error:
        if not retries or getattr(error, "code", 0) in (400, 401, 403, 404):
            raise
    time.sleep(0.5)
    return ask_model(messages, retries - 1)


def answer(question: str) -> str:
    messages: list[Any] = [
        {"role": "system", "content": "You report the weather. Be brief."},
        {"role": "user", "content": question},
    ]
    while True:
        message = ask_model(messages)
        if not message.get("tool_calls"):
            return str(message["content"])
        messages.append(message)
        for call in message["tool_calls"]:
            result = get_weather(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
