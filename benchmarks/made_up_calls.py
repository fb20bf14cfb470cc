"""Calls in OpenAI's chat protocol, and tapes of them, for the benchmarks of replay."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx2

from agenarc.tape import Exchange, Response, Sent, Tape, save_tape

BASE_URL = "http://provider.invalid/v1"
URL = f"{BASE_URL}/chat/completions"
JSON = {"content-type": "application/json"}
WORDS = ["every", "agent", "sends", "its", "prompt", "and", "reads", "a", "recorded", "answer"]

Call = tuple[dict[str, Any], bytes]


def completion(text: str, number: int = 0) -> bytes:
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    usage = {"prompt_tokens": 170, "completion_tokens": 140, "total_tokens": 310}
    reply = {"id": str(number), "object": "chat.completion", "created": 1, "model": "m"}
    return json.dumps(reply | {"choices": [choice], "usage": usage}).encode()


def make_calls(count: int) -> list[Call]:
    """Distinct calls of about 1 KB each way."""
    choose = random.Random(0).choices
    rules = " ".join(choose(WORDS, k=80))
    calls = []
    for number in range(count):
        question = f"{' '.join(choose(WORDS, k=90))} {number}"
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": question}]
        answer = completion(" ".join(choose(WORDS, k=140)), number)
        calls.append(({"messages": messages, "model": "m"}, answer))
    return calls


def json_reply(content: bytes) -> httpx2.Response:
    return httpx2.Response(200, headers=JSON, content=content)


def write_tape(calls: list[Call], path: Path, has_clock: bool = False) -> None:
    """With `has_clock` it has a date and times, as a recording does. A cassette has neither."""
    turns = [
        Exchange(
            Sent("POST", URL, "body", request),
            Response(200, JSON, [content]),
            started=2.0 * number if has_clock else None,
            seconds=1.5 if has_clock else None,
        )
        for number, (request, content) in enumerate(calls)
    ]
    recorded_at = datetime(2026, 3, 1, tzinfo=UTC) if has_clock else None
    save_tape(Tape([*turns], recorded_at=recorded_at), path)
