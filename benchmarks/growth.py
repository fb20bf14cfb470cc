"""How recording and replay grow with a conversation, and with requests that look alike.

python benchmarks/growth.py

Each run is a process of its own, which posts with httpx to a provider on loopback. The times are
that process's processor time, from opening the tape to closing it.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx
from made_up_calls import completion, write_tape
from tabulate import tabulate
from timing import compile_package, verdict

from agenarc import play, record

ROUNDS = 9
ANSWER = {"role": "assistant", "content": "It has shipped."}


class Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body := completion(ANSWER["content"]))))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Logs nothing."""


def conversation(count: int, prompt: str = "Be brief.") -> Any:
    history = [{"role": "system", "content": prompt}]
    for number in range(count):
        history.append({"role": "user", "content": f"question {number} " + "lorem ipsum " * 15})
        yield {"model": "m", "messages": list(history)}
        history.append(ANSWER)


def with_an_id(count: int) -> Any:
    return conversation(count, f"This is session {uuid.uuid4()}.")


def alike(count: int) -> Any:
    for _ in range(count):
        system = {"role": "system", "content": f"request {uuid.uuid4()}"}
        yield {"model": "m", "messages": [system, {"role": "user", "content": "Where is it?"}]}


REQUESTS = {"conversation": conversation, "with an id": with_an_id, "alike": alike}


def work(requests: str, count: str, mode: str, tape: str, url: str) -> None:
    """Prints the seconds, and the process's most memory in MB."""
    with httpx.Client(trust_env=False) as http:
        start = time.process_time()
        with {"no tape": nullcontext, "record": record, "play": play}[mode](tape):
            for request in REQUESTS[requests](int(count)):
                said = http.post(url, json=request).json()["choices"][0]["message"]
                assert said["content"] == ANSWER["content"]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([time.process_time() - start, megabytes]))


def compare(folder: Path, url: str) -> list[tuple[Any, ...]]:
    def run(requests: str, count: int, mode: str, tape: Path) -> list[float]:
        command = [sys.executable, __file__, requests, str(count), mode, str(tape), url]
        return json.loads(subprocess.check_output(command, cwd=folder))

    def tape_of(requests: Any, count: int) -> Path:
        path, answer = folder / f"{uuid.uuid4()}.tape.yaml", completion(ANSWER["content"])
        write_tape([(request, answer) for request in requests(count)], path, has_clock=True)
        return path

    few, many, long = tape_of(alike, 100), tape_of(alike, 1000), tape_of(conversation, 2000)
    rounds = [
        (
            run("conversation", 400, "record", folder / f"new-{number}.tape.yaml")[0],
            run("conversation", 400, "no tape", folder)[0],
        )
        for number in range(ROUNDS)
    ]
    recorded, bare = map(statistics.median, zip(*rounds, strict=True))
    of_many, of_few = run("alike", 1000, "play", many)[0], run("alike", 100, "play", few)[0]
    seconds, megabytes = run("conversation", 2000, "play", long)
    bound = run("with an id", 2000, "play", tape_of(with_an_id, 2000))[0]
    return [
        ("Recording 400 turns / no tape", recorded, bare, recorded / bare, 3),
        ("1,000 that differ by an id / 100", of_many, of_few, of_many / of_few, 12),
        ("Replaying 2,000 turns, in MB", seconds, None, megabytes, 300),
        ("2,000 turns under a new id / with none", bound, seconds, bound / seconds, None),
    ]


def main() -> None:
    compile_package()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rows = compare(Path(folder), f"http://127.0.0.1:{server.server_port}/v1/chat/completions")
        server.shutdown()
    judged = [(*row, row[-1] and verdict(row[-2] <= row[-1])) for row in rows]
    print(tabulate(judged, headers=("", "s", "against", "result", "at most", ""), floatfmt=".2f"))


if __name__ == "__main__":
    work(*sys.argv[1:]) if sys.argv[1:] else main()
