"""What replay costs through the openai SDK, beside a bare transport, cassetter and vcrpy.

python benchmarks/replay.py

No socket is used, and every reply is checked against its request.
"""

import gc
import json
import statistics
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
from made_up_calls import BASE_URL, URL, Call, json_reply, make_calls, write_tape
from tabulate import tabulate
from timing import verdict

import agenarc

TURNS = 1000
ROUNDS = 5

Peer = Callable[[Path], AbstractContextManager[Any]]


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
    write_tape(calls, folder / "calls.tape.yaml")
    (folder / "reply.json").write_bytes(calls[0][1])
    replies = (json_reply(content) for _, content in calls)
    with (
        cassetter.use_cassette(folder / "cassetter.yaml", record_mode="all", intercept=["httpx2"]),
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


@contextmanager
def only_libyaml(folder: Path) -> Iterator[Any]:
    """The least that loading takes with PyYAML: it reads the events, and builds nothing."""
    for _ in iter(yaml.CBaseLoader((folder / "calls.tape.yaml").read_text()).get_event, None):
        pass
    with floor(folder) as transport:
        yield transport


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
    is_right = [reply.id for reply in replies] == [json.loads(c)["id"] for _, c in sample]
    assert is_right or peer in (floor, only_libyaml)
    return load * 1000, calls * 1000 / len(sample)


def main() -> None:
    calls = make_calls(TURNS)
    peers = [floor, injected, intercepted, only_libyaml, with_cassetter, with_vcrpy]
    readings: dict[Peer, list[tuple[float, float]]] = {peer: [] for peer in peers}
    with tempfile.TemporaryDirectory() as folder:
        write_files(calls, Path(folder))
        for number in range(ROUNDS):
            for peer in peers if number < 2 else peers[:-1]:
                sample = calls[:: -200 if peer is with_vcrpy else -10]
                readings[peer].append(measure(peer, Path(folder), sample))
    load, call = (
        {peer: statistics.median(row[column] for row in rows) for peer, rows in readings.items()}
        for column in (0, 1)
    )
    rows = [(peer.__name__, load[peer], call[peer]) for peer in peers]
    print(
        tabulate(rows, headers=(f"{TURNS:,} turns", "load ms", "ms a call"), floatfmt=".2f"), "\n"
    )
    targets = [
        (name, ratio, f"<= {most:.3g}", verdict(ratio <= most))
        for name, ratio, most in (
            ("injected / floor", call[injected] / call[floor], 1.15),
            ("intercepted / cassetter", call[intercepted] / call[with_cassetter], 1 / 2),
            ("intercepted / vcrpy", call[intercepted] / call[with_vcrpy], 1 / 30),
            ("loading: tape / cassetter", load[intercepted] / load[with_cassetter], 0.5),
        )
    ]
    targets.append(
        ("loading: libyaml / cassetter", load[only_libyaml] / load[with_cassetter], "", "")
    )
    print(tabulate(targets, headers=("", "ratio", "target", ""), floatfmt=".3f"))


if __name__ == "__main__":
    main()
