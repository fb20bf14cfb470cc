"""What replay costs through the openai SDK, beside a bare transport, cassetter and vcrpy.

python benchmarks/replay.py [CALLS ...]

No socket is used, and every reply is checked against its request.
"""

import gc
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import cassetter
import httpx2
import openai
import vcr
import yaml
from tabulate import tabulate
from timing import verdict

import agenarc
from agenarc.tape.commands.cassettes import read_cassette
from agenarc.tape.recording.saving import save_tape

BASE_URL = "http://provider.invalid/v1"
URL = f"{BASE_URL}/chat/completions"
WORDS = ["every", "agent", "sends", "its", "prompt", "and", "reads", "a", "recorded", "answer"]
ROUNDS = 7
SAMPLE = 100
LARGEST_FOR_PEERS = 1000

Call = tuple[dict[str, Any], bytes]
Peer = Callable[[Path], AbstractContextManager[Any]]


def make_calls(count: int) -> list[Call]:
    """Distinct calls of about 1 KB each way."""
    choose = random.Random(0).choices
    rules = " ".join(choose(WORDS, k=80))
    calls = []
    for number in range(count):
        question = f"{' '.join(choose(WORDS, k=90))} {number}"
        messages = [{"role": "system", "content": rules}, {"role": "user", "content": question}]
        message = {"role": "assistant", "content": " ".join(choose(WORDS, k=140))}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        usage = {"prompt_tokens": 170, "completion_tokens": 140, "total_tokens": 310}
        reply = {"id": str(number), "object": "chat.completion", "created": 1, "model": "m"}
        content = json.dumps(reply | {"choices": [choice], "usage": usage}).encode()
        calls.append(({"messages": messages, "model": "m"}, content))
    return calls


def json_reply(content: bytes) -> httpx2.Response:
    return httpx2.Response(200, headers={"content-type": "application/json"}, content=content)


def write_files(calls: list[Call], folder: Path) -> None:
    def interaction(request: dict[str, Any], content: bytes) -> dict[str, Any]:
        def side(**fields: Any) -> dict[str, Any]:
            return {"headers": {"content-type": ["application/json"]}, **fields}

        return {
            "request": side(method="POST", uri=URL, body=json.dumps(request)),
            "response": side(
                status={"code": 200, "message": "OK"}, body={"string": content.decode()}
            ),
        }

    cassette = {"version": 1, "interactions": [interaction(*call) for call in calls]}
    (folder / "vcr.yaml").write_text(yaml.dump(cassette, Dumper=yaml.CSafeDumper))
    save_tape(read_cassette(folder / "vcr.yaml"), folder / "calls.tape.yaml")
    (folder / "reply.json").write_bytes(calls[0][1])
    if len(calls) <= LARGEST_FOR_PEERS:
        replies = (json_reply(content) for _, content in calls)
        with (
            cassetter.use_cassette(
                folder / "cassetter.yaml", record_mode="all", intercept=["httpx2"]
            ),
            httpx2.Client(transport=httpx2.MockTransport(lambda _: next(replies))) as http,
        ):
            for request, _ in calls:
                http.post(URL, json=request)


# Entering a peer loads its file. It gives a transport to inject, or None if it patches.
@contextmanager
def floor(folder: Path) -> Iterator[Any]:
    content = (folder / "reply.json").read_bytes()
    yield httpx2.MockTransport(lambda _: json_reply(content))


@contextmanager
def injected(folder: Path) -> Iterator[Any]:
    # A sample leaves most turns unused.
    with (
        suppress(agenarc.LedgerError),
        agenarc.play(folder / "calls.tape.yaml", intercept=False) as player,
    ):
        yield player.transport()


@contextmanager
def intercepted(folder: Path) -> Iterator[Any]:
    with suppress(agenarc.LedgerError), agenarc.play(folder / "calls.tape.yaml"):
        yield None


@contextmanager
def with_cassetter(folder: Path) -> Iterator[Any]:
    rules = {"match_on": ["method", "uri", "json_body"], "intercept": ["httpx2"]}
    with cassetter.use_cassette(folder / "cassetter.yaml", record_mode="none", **rules):
        yield None


@contextmanager
def with_vcrpy(folder: Path) -> Iterator[Any]:
    rules = {"match_on": ["method", "uri", "body"]}
    with vcr.use_cassette(str(folder / "vcr.yaml"), record_mode="none", **rules):
        yield None


def measure(peer: Peer, folder: Path, sample: list[Call]) -> tuple[float, float]:
    """Milliseconds of processor time to load, and for the mean call."""
    gc.collect()
    start = time.process_time()
    with peer(folder) as transport:
        load = time.process_time() - start
        http = httpx2.Client(transport=transport, trust_env=False)
        sdk = openai.OpenAI(base_url=BASE_URL, api_key="unused", max_retries=0, http_client=http)
        create = sdk.chat.completions.create
        gc.collect()
        start = time.process_time()
        replies = [create(**request) for request, _ in sample]
        calls = time.process_time() - start
    assert peer is floor or [r.id for r in replies] == [json.loads(c)["id"] for _, c in sample]
    return load * 1000, calls * 1000 / len(sample)


def compare(count: int) -> dict[Peer, tuple[float, float]]:
    calls = make_calls(count)
    spread = calls[:: -max(1, count // SAMPLE)]
    peers = [floor, injected, intercepted]
    peers += [with_cassetter, with_vcrpy] if count <= LARGEST_FOR_PEERS else []
    readings: dict[Peer, list[tuple[float, float]]] = {peer: [] for peer in peers}
    with tempfile.TemporaryDirectory() as folder:
        write_files(calls, Path(folder))
        for _ in range(ROUNDS * (5 if count < SAMPLE else 1)):
            for peer in peers:
                is_slow = peer is with_vcrpy and count > SAMPLE
                readings[peer].append(measure(peer, Path(folder), spread[:: 10 if is_slow else 1]))
    return {
        peer: (statistics.median(r[0] for r in rows), statistics.median(r[1] for r in rows))
        for peer, rows in readings.items()
    }


def main(counts: list[int]) -> None:
    results = {count: compare(count) for count in counts}
    rows = [
        (n, peer.__name__, *times) for n, peers in results.items() for peer, times in peers.items()
    ]
    print(tabulate(rows, headers=("calls", "", "load ms", "ms a call"), floatfmt=".2f"), "\n")
    targets = []
    for count, peers in results.items():
        ratio = peers[injected][1] / peers[floor][1]
        targets.append((f"injected / floor at {count:,}", ratio, "<= 1.4", verdict(ratio <= 1.4)))
    if peers := results.get(1000, {}):
        for name, peer, column, least in (
            ("cassetter / intercepted", with_cassetter, 1, 2),
            ("vcrpy / intercepted", with_vcrpy, 1, 30),
            ("loading: cassetter / tape", with_cassetter, 0, 1),
        ):
            ratio = peers[peer][column] / peers[intercepted][column]
            targets.append((f"{name} at 1,000", ratio, f">= {least}", verdict(ratio >= least)))
    print(tabulate(targets, headers=("", "ratio", "target", ""), floatfmt=".2f"))


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [10, 1000, 10_000])
