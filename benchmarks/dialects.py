"""What the tape itself costs in each dialect, streamed or not, and through `tape serve`.

python benchmarks/dialects.py [DIALECT ...]

A small call has one message and a reply of 10 chunks. A large one has 100 messages of 1 KB, and a
reply of 1,000 chunks. Times are processor time for a call, with opening and saving the tape.
"""

import http.client
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from made_up_calls import JSON
from tabulate import tabulate

from agenarc._base.http import listen, serve_on_thread, url_of
from agenarc.tape import GoLive, Player, Request, Response, open_player, serving

SIZES = {"small": (1, 10, 20), "large": (99, 1000, 2)}
"""The messages of a request, the chunks of a reply, and the calls of a run."""


def chat(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "content": text}


def blocks(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "content": [{"text": text}]}


def parts(role: str, text: str) -> dict[str, Any]:
    return {"role": role.replace("assistant", "model"), "parts": [{"text": text}]}


DASHSCOPE = "/api/v1/services/aigc/text-generation/generation"
DIALECTS = {
    "openai-chat": ("/v1/chat/completions", None, "messages", chat),
    "openai-responses": ("/v1/responses", None, "input", chat),
    "anthropic": ("/v1/messages", None, "messages", chat),
    "anthropic-bedrock": ("/model/anthropic.m/invoke", "-with-response-stream", "messages", chat),
    "anthropic-vertex": ("/v1/publishers/anthropic/models/m:rawPredict", None, "messages", chat),
    "bedrock-converse": ("/model/m/converse", "-stream", "messages", blocks),
    "gemini": ("/v1beta/models/m:generateContent", None, "contents", parts),
    "ollama-chat": ("/api/chat", None, "messages", chat),
    "ollama-generate": ("/api/generate", None, "prompt", chat),
    "dashscope": (DASHSCOPE, None, "input", chat),
}
"""Each one's path, what a stream adds to that, the key of its history, and its form of message."""


def request_in(name: str, stream: bool, length: int, number: int) -> Request:
    path, for_stream, key, message = DIALECTS[name]
    texts = [f"Call {number}, message {n}. " + "lorem ipsum " * 80 for n in range(length)]
    history: Any = [message(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]
    history = {"dashscope": {"messages": history}, "ollama-generate": "".join(texts)}.get(
        name, history
    )
    body, headers = {"model": "m", key: history, "max_tokens": 9, "stream": stream}, dict(JSON)
    if name.startswith("anthropic-"):
        body["anthropic_version"] = "vertex-2023-10-16"
    if stream:
        path = path.replace(":generateContent", ":streamGenerateContent?alt=sse") + (
            for_stream or ""
        )
        headers["x-dashscope-sse"] = "enable"
        body |= {"parameters": {"incremental_output": True}} if name == "dashscope" else {}
    request = Request("POST", f"http://provider.invalid{path}", headers, json.dumps(body).encode())
    assert request.with_content(request.content).dialect.name == name
    return request


def script(folder: Path, chunks: int) -> Path:
    said = [f"word{number} " for number in range(chunks)]
    path = folder / "script.tape.yaml"
    path.write_text(json.dumps({"turns": [{"say": said, "times": "any"}]}))
    return path


def run(
    path: Path, requests: list[Request], live: list[Response] | None = None
) -> tuple[float, list[Response]]:
    """Gives the milliseconds for a call, and the answers. With `live` ones, it records those."""
    start = time.process_time()
    player = open_player(path, "all" if live else None)
    for number, request in enumerate(requests):
        answer = player.respond(request.with_content(request.content))
        if live and isinstance(answer, GoLive):
            answer.begin(200, live[number].headers)
            answer.feed(live[number].content)
            answer.end()
        else:
            list(answer.in_order())
    player.close()
    spent = time.process_time() - start
    return spent * 1000 / len(requests), [call.response for call in player.calls]


def measure(name: str, stream: bool, size: str, folder: Path) -> list[float]:
    length, chunks, calls = SIZES[size]
    requests = [request_in(name, stream, length, number) for number in range(calls)]
    (tape := folder / "new.tape.yaml").unlink(missing_ok=True)
    scripted, answers = run(script(folder, chunks), requests)
    recording, _ = run(tape, requests, answers)
    replay, played = run(tape, requests)
    assert [one.content for one in played] == [one.content for one in answers]
    return [scripted, recording, replay]


def over_a_socket(url: str, requests: list[Request]) -> float:
    """Gives the milliseconds for a call, of the client and the server together."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    start = time.process_time()
    for request in requests:
        connection.request("POST", request.path, request.content, dict(request.headers))
        response = connection.getresponse()
        assert response.read()
        assert response.status == 200
    connection.close()
    return (time.process_time() - start) * 1000 / len(requests)


def bare_app(answer: Response) -> Callable[..., Any]:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        while (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 200})
        for chunk in answer.chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    return app


def served(stream: bool, size: str, folder: Path) -> tuple[float, float]:
    """Times a recorded tape's server, and uvicorn when it only sends the same chunks."""
    length, chunks, calls = SIZES[size]
    requests = [request_in("openai-chat", stream, length, number) for number in range(calls * 3)]
    (tape := folder / "new.tape.yaml").unlink(missing_ok=True)
    _, answers = run(script(folder, chunks), requests)
    run(tape, requests, answers)
    player: Player = open_player(tape)
    with (
        serving(lambda _: player) as url,
        listen("127.0.0.1", 0) as listener,
        serve_on_thread(bare_app(answers[0]), listener, http="h11", log_level="critical"),
    ):
        urls = (url, url_of("127.0.0.1", listener))
        rounds = [[over_a_socket(one, requests[n::3]) for one in urls] for n in range(3)]
    player.close()
    return min(row[0] for row in rounds), min(row[1] for row in rounds)


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        measure("openai-chat", True, "small", folder)  # imports what is loaded late
        for dialect in names:
            for stream in (False, True):
                times = (measure(dialect, stream, size, folder) for size in SIZES)
                rows.append((dialect, "yes" * stream, *(ms for three in times for ms in three)))
        steps = (f"{size}\n{step}" for size in SIZES for step in ("script", "record", "replay"))
        print(tabulate(rows, headers=("ms a call", "stream", *steps), floatfmt=".2f"), "\n")
        rows = []
        for size in SIZES:
            for stream in (False, True):
                taped, bare = served(stream, size, folder)
                rows.append((size, "yes" * stream, taped, bare, taped / bare))
    print(
        tabulate(
            rows, headers=("tape serve", "stream", "ms", "uvicorn alone", "ratio"), floatfmt=".2f"
        )
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(DIALECTS))
