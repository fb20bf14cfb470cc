"""What each target, script, plugin, report and the importer cost, on small and large inputs.

    python benchmarks/features.py [targets] [nodes] [importing] [reports]

It needs the extra `dev`, Node and g++. Every run has to pass, or to give the right answer.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from cases import AGENT, EXAMPLES, ONE_CALL, suite
from engine import Engine, race
from report import run_of
from tabulate import tabulate
from timing import median_seconds

from agenarc.reports.html import HtmlReport
from agenarc.reports.json import JsonReport
from agenarc.reports.junit import JUnitReport
from agenarc.reports.markdown import MarkdownReport

AGENARC = [sys.executable, "-m", "agenarc"]
APP = """
from fastapi import FastAPI
from agent import run

app = FastAPI()

@app.post("/chat")
def chat(body: dict):
    return {"reply": run(body["message"])}
"""
COMMAND = """
import json, os, sys, urllib.request

body = json.dumps({"model": "m", "messages": [{"role": "user", "content": sys.stdin.read()}]})
url, headers = os.environ["OPENAI_BASE_URL"], {"content-type": "application/json"}
request = urllib.request.Request(f"{url}/chat/completions", body.encode(), headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""
TARGETS: dict[str, tuple[dict[str, Any], int]] = {
    "flow": ({"flow": "../flow.json"}, 300),
    "python": ({"python": "agent:run"}, 100),
    "python, shared": ({"python": "agent:run", "reload": False}, 300),
    "asgi": ({"asgi": "app:app", "chat": "/chat"}, 100),
    "command": ({"command": ["python", "../command.py"]}, 20),
    "service": ({"service": "../shop.py:build"}, 10),
}
"""Each target, and how many further cases its long suite has."""

Rows = Iterator[tuple[Any, ...]]


def targets() -> Rows:
    yield "target", "one case, s", "each further case, ms"
    files = {"flow.json": json.dumps(ONE_CALL), "agent.py": AGENT, "app.py": APP}
    for name, text in (files | {"command.py": COMMAND}).items():
        Path(name).write_text(text)
    shutil.copy(EXAMPLES / "suites/service/shop.py", ".")
    for name, (target, further) in TARGETS.items():
        sizes = {"one": 1, "many": 1 + further}
        commands = {key: suite(f"{name}-{key}", target, size) for key, size in sizes.items()}
        seconds = median_seconds(commands, rounds=3)
        yield name, seconds["one"], (seconds["many"] - seconds["one"]) / further * 1000


def script_flow(trust: str) -> Path:
    script = {"script": "len(text)", "script_trust_level": trust}
    nodes = [
        {"id": "start", "type": "Trigger", "label": ""},
        {"id": "work", "type": "Script_Node", "label": "", "config": script},
    ]
    edge = {"source": "start", "sourcePort": "payload", "target": "work", "targetPort": "text"}
    path = Path(f"{trust}.json")
    path.write_text(json.dumps({"version": "1.0.0", "nodes": nodes, "edges": [edge]}))
    return path


def nodes() -> Rows:
    yield "a run of a flow with", "20 bytes, ms", "200 KB, ms"
    plugins = Path(shutil.copytree(EXAMPLES / "plugins", "plugins"))
    headers = subprocess.check_output([*AGENARC, "plugins", "--include-dir"], text=True).strip()
    build = ["g++", "-O2", "-shared", "-fPIC", "-I", headers, "primes.cpp", "-o", "libprimes.so"]
    subprocess.run(build, cwd=plugins / "cpp.agrc/plugins/primes", check=True)
    answers = {
        **{script_flow(trust): len for trust in ("locked", "trusted", "developer")},
        plugins / "python.agrc": lambda text: "word word word",
        plugins / "stdio.agrc": lambda text: "-".join(text.split()),
        plugins / "http.agrc": lambda text: hashlib.sha256(text.encode()).hexdigest(),
    }
    texts = ("word " * 4, "word " * 40_000)
    with ExitStack() as cleanup:
        engine = Engine(cleanup)
        for path, answer in answers.items():
            runs = {text: engine.running(path, answer(text), text) for text in texts}
            yield path.stem, *(seconds * 1000 for seconds in race(runs, 15).values())
        primes = {"few": engine.running(plugins / "cpp.agrc", 4, 10)}
        yield "cpp", race(primes, 15)["few"] * 1000


def transcript(number: int, exchanges: int) -> str:
    messages: list[dict[str, Any]] = []
    for turn in range(exchanges):
        function = {"name": "price", "arguments": json.dumps({"item": f"{number}-{turn}"})}
        messages += [
            {"role": "user", "content": f"What does item {number}-{turn} cost?"},
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": str(turn)},
            {"role": "assistant", "content": f"It costs {turn}. " + "lorem ipsum " * 15},
        ]
    return json.dumps({"id": f"chat-{number}", "messages": messages})


def importing() -> Rows:
    yield "lab import: conversations", "exchanges in each", "s"
    for count, exchanges in ((1, 3), (100, 3), (1000, 3), (1, 100), (1, 1000)):
        Path("chats.jsonl").write_text("\n".join(transcript(n, exchanges) for n in range(count)))
        yield count, exchanges, race({"import": partial(import_chats, count)}, 3)["import"]


def import_chats(count: int) -> None:
    folder = mkdtemp(dir=".")
    command = [*AGENARC, "lab", "import", "chats.jsonl", "-o", folder, "--target", "agent:run"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert len(list(Path(folder).glob("*.case.yaml"))) == count


def reports() -> Rows:
    yield "report", "100 results, ms", "10,000 results, ms"
    runs = [run_of(results, takes=1, steps=1) for results in (100, 10_000)]
    for report in (JsonReport, JUnitReport, MarkdownReport, HtmlReport):
        renderings = {str(len(run.cases)): partial(report().render, run) for run in runs}
        yield report.__name__, *(seconds * 1000 for seconds in race(renderings, 3).values())


def main(names: list[str]) -> None:
    parts = {part.__name__: part for part in (targets, nodes, importing, reports)}
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["HOME"] = os.environ["USERPROFILE"] = folder
        for name in names or parts:
            headers, *rows = parts[name]()
            print(tabulate(rows, headers, floatfmt=".2f"), "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
