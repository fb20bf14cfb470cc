"""The graph engine's speed, beside its peers and beside itself at ten times the size.

    pip install burr langgraph
    python benchmarks/engine.py [--published PATH]

PATH is the `agenarc` command of a separate environment that has `agenarc==0.7.1`, a different
project with the same import name. Rounds interleave the contenders, and each figure is a median.
Every run's result is checked. Model calls go to a loopback server that this script starts.
"""

import argparse
import asyncio
import gc
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

from slow_model import REPLY as VALUE
from slow_model import slow_model
from timing import compile_package, verdict

from agenarc.runtime import Runtime, open_flow

Contender = Callable[[], None]


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    """The median seconds of each. A first round warms them up and is not counted."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            gc.collect()
            start = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def report(label: str, ours: float, theirs: float, limit: float, unit: str) -> None:
    ratio = ours / theirs
    met = verdict(ratio <= limit)
    print(f"{label:52}{ours:8.1f} /{theirs:8.1f} {unit} = {ratio:6.3f}  (<= {limit}) {met}")


def write_flow(folder: Path, size: int, shape: str, kind: str = "Log", **config: Any) -> Path:
    """A Trigger and `size` nodes, each fed by the one before (chain) or by the Trigger (fan)."""
    nodes = [{"id": "start", "type": "Trigger", "label": ""}]
    edges = []
    for i in range(size):
        nodes.append({"id": f"n{i}", "type": kind, "label": "", "config": config})
        source, port = (f"n{i - 1}", "message") if i and shape == "chain" else ("start", "payload")
        into = "message" if kind == "Log" else "messages"
        edges.append({"source": source, "sourcePort": port, "target": f"n{i}", "targetPort": into})
    path = folder / f"{shape}-{kind}-{size}.agrc"
    path.mkdir(exist_ok=True)
    (path / "flow.json").write_text(
        json.dumps({"version": "1.0.0", "nodes": nodes, "edges": edges})
    )
    return path


class Engine:
    """AgenArc with its default settings, so every run is saved to SQLite on disk."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._loop = cleanup.enter_context(asyncio.Runner())
        self._runtime = Runtime()
        cleanup.callback(lambda: self._loop.run(self._runtime.aclose()))

    def running(self, path: Path, expected: Any = VALUE, payload: Any = VALUE) -> Contender:
        plan = self._cleanup.enter_context(open_flow(path))
        return lambda: self._run(plan, expected, payload)

    def loading_and_running(self, path: Path) -> Contender:
        def contender() -> None:
            with open_flow(path) as plan:
                self._run(plan)

        return contender

    def _run(self, plan: Any, expected: Any = VALUE, payload: Any = VALUE) -> None:
        async def run() -> None:
            result = await self._runtime.run(plan, {"payload": payload})
            assert len(result.order) == len(plan.steps), result.error
            assert expected in result.outputs[result.order[-1]].values()

        self._loop.run(run())


def burr_chain(size: int) -> Contender:
    from burr.core import ApplicationBuilder, State, action

    @action(reads=["value"], writes=["value"])
    def forward(state: State) -> State:
        return state.update(value=state["value"])

    names = [f"n{i}" for i in range(size)]
    app = (
        ApplicationBuilder()
        .with_actions(**dict.fromkeys(names, forward))
        .with_transitions(*((names[i], names[i + 1]) for i in range(size - 1)))
        .with_state(value=VALUE)
        .with_entrypoint(names[0])
        .build()
    )

    def contender() -> None:
        app.reset_to_entrypoint()
        before = -1 if app.sequence_id is None else app.sequence_id
        *_, state = app.run(halt_after=names[-1:])
        assert (state["value"], app.sequence_id - before) == (VALUE, size)

    return contender


def langgraph_chain(size: int) -> Contender:
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        value: str

    builder = StateGraph(State)
    for i in range(size):
        builder.add_node(f"n{i}", lambda state: {"value": state["value"]})
        builder.add_edge(f"n{i - 1}" if i else START, f"n{i}")
    graph = builder.compile()

    def contender() -> None:
        assert graph.invoke({"value": VALUE}, {"recursion_limit": size + 1}) == {"value": VALUE}

    return contender


def beside_peers(engine: Engine, folder: Path) -> None:
    size = 1000
    contenders = {
        "agenarc": engine.running(write_flow(folder, size, "chain")),
        "burr": burr_chain(size),
        "langgraph": langgraph_chain(size),
    }
    each = {name: seconds / size * 1e6 for name, seconds in race(contenders, 9).items()}
    for peer, limit in (("burr", 0.5), ("langgraph", 0.1)):
        label = f"chain of 1,000, per node / {peer} {version(peer)}"
        report(label, each["agenarc"], each[peer], limit, "us")


def growth(engine: Engine, folder: Path) -> None:
    for label, make in (("run", engine.running), ("load and run", engine.loading_and_running)):
        for shape in ("chain", "fan"):
            times = race({str(n): make(write_flow(folder, n, shape)) for n in (1000, 10_000)}, 11)
            large, small = times["10000"] * 1e3, times["1000"] * 1e3
            report(f"{shape} of 10,000 / of 1,000, {label}", large, small, 12, "ms")


def overlap(engine: Engine, folder: Path) -> None:
    flows = {
        n: write_flow(folder, n, "fan", "LLM_Task", provider="slow", model="m") for n in (1, 16)
    }
    times = race({str(n): engine.running(path) for n, path in flows.items()}, 5)
    report("16 model calls of 1 s / one", times["16"] * 1e3, times["1"] * 1e3, 2, "ms")


def mapping(engine: Engine, folder: Path) -> None:
    child = write_flow(folder, 1, "chain", "LLM_Task", provider="slow", model="m")
    config = {"bundle": str(child), "concurrency": 25, "output": "response"}
    items = [{"name": "items", "type": "array", "default": [VALUE] * 50}]
    nodes = [{"id": "each", "type": "Map", "label": "", "config": config, "inputs": items}]
    path = folder / "map.json"
    path.write_text(json.dumps({"version": "1.0.0", "nodes": nodes, "edges": []}))
    times = race({"map": engine.running(path, [VALUE] * 50), "one": engine.running(child)}, 5)
    label = "Map over 50 calls of 1 s, 25 at once / one call"
    report(label, times["map"] * 1e3, times["one"] * 1e3, 3, "ms")


def start_up(published: str, folder: Path) -> None:
    arguments = ["run", str(write_flow(folder, 1, "chain")), "--input", f'{{"payload": "{VALUE}"}}']

    def command(program: str, expected: str) -> Contender:
        def contender() -> None:
            done = subprocess.run([program, *arguments], capture_output=True, text=True, check=True)
            assert expected in done.stdout

        return contender

    # An installer does this, but an editable install may not have.
    compile_package()
    ours = command(str(Path(sys.executable).with_name("agenarc")), VALUE)
    times = race({"ours": ours, "published": command(published, "SUCCESS")}, 21)
    label = "two-node `run`, whole process / agenarc 0.7.1"
    report(label, times["ours"] * 1e3, times["published"] * 1e3, 1.5, "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the graph engine.")
    parser.add_argument("--published", help="the agenarc command of release 0.7.1")
    published = parser.parse_args().published
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} CPUs")
    with TemporaryDirectory() as name, ExitStack() as cleanup:
        folder = Path(name)
        os.environ["HOME"] = os.environ["USERPROFILE"] = name
        os.environ.pop("AGENARC_CHECKPOINT_DIR", None)
        if published:
            start_up(published, folder)
        else:
            print("Start-up is not measured: --published was not given.")
        os.environ["AGENARC_SLOW_BASE_URL"] = cleanup.enter_context(slow_model(1))
        engine = Engine(cleanup)
        for measure in (growth, overlap, mapping, beside_peers):
            measure(engine, folder)


if __name__ == "__main__":
    main()
