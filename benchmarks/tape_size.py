"""The size of a tape of one 200-turn conversation with 30 KB of tools.

python benchmarks/tape_size.py
"""

import json
import random
import tempfile
from pathlib import Path

from timing import verdict

from agenarc.tape import GoLive, Recorder
from agenarc.tape.wire import Request

TURNS = 200
choose = random.Random(0).choices


def prose(words: int) -> str:
    return " ".join("".join(choose("abcdefghijklmnop", k=5)) for _ in range(words))


def tool(number: int) -> dict[str, object]:
    fields = {f"field_{n}": {"type": "string", "description": prose(20)} for n in range(6)}
    parameters = {"type": "object", "properties": fields}
    function = {"name": f"tool_{number}", "description": prose(80), "parameters": parameters}
    return {"type": "function", "function": function}


tools, history = [tool(n) for n in range(20)], [{"role": "system", "content": prose(300)}]
reply_bytes = sent_bytes = 0
with tempfile.TemporaryDirectory() as folder:
    recorder = Recorder(Path(folder, "long.tape.yaml"))
    for _ in range(TURNS):
        history.append({"role": "user", "content": prose(60)})
        body = json.dumps({"model": "m", "tools": tools, "messages": history}).encode()
        take = recorder.respond(
            Request("POST", "http://provider.invalid/chat/completions", {}, body)
        )
        assert isinstance(take, GoLive)
        history.append({"role": "assistant", "content": prose(100)})
        choice = {"index": 0, "finish_reason": "stop", "message": history[-1]}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 150}
        reply = json.dumps({"id": prose(4), "model": "m", "choices": [choice], "usage": usage})
        take.begin(200, {"content-type": "application/json"})
        take.feed(reply.encode())
        take.end()
        sent_bytes += len(body) + len(reply)
        reply_bytes += len(reply)
    recorder.close()
    size = sum(file.stat().st_size for file in Path(folder).rglob("*.yaml"))

# Each thing counts once: the replies as the provider sent them, and the requests without them.
asked = {"tools": tools, "messages": [m for m in history if m["role"] != "assistant"]}
distinct = len(json.dumps(asked)) + reply_bytes
print(f"tools {len(json.dumps(tools)):,} bytes, traffic {sent_bytes:,}, distinct {distinct:,}")
print(
    f"tape {size:,} bytes, {size / distinct:.2f} times its distinct content:",
    verdict(size < 2 * distinct),
)
