"""Times the airline's suite beside the same agent and tools with no harness, and with `-j 2`.

    python benchmarks/tau_bench/speed.py [TASK...]

Every figure is for a whole command, which has to pass as many runs as were published.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from suite import HERE, PublishedRun, published_runs, write_suite
from tabulate import tabulate

ROUNDS = 3
TARGETS = {("serial", "bare"): 1.15, ("-j 2", "serial"): 0.65}


def for_bare_transport(run: PublishedRun) -> dict[str, Any]:
    """Gives what the customer says, and the body of each of the model's answers."""
    history, task = run["traj"], run["info"]["task"]
    answered = history[: max(n for n, one in enumerate(history) if one["role"] == "assistant")]
    answers = [_body_of(message) for message in history if message["role"] == "assistant"]
    messages = [message["content"] for message in answered if message["role"] == "user"]
    if (
        len(answers) == 30
        and history[-1]["role"] == "user"
        and "STOP" not in history[-1]["content"]
    ):
        messages.append(history[-1]["content"])  # it meets the limit of model calls
    own = {"policy": history[0]["content"], "messages": messages, "answers": answers}
    return own | {"actions": task["actions"], "outputs": task["outputs"]}


def _body_of(message: dict[str, Any]) -> str:
    said = {key: message[key] for key in ("role", "content", "tool_calls") if message.get(key)}
    finish = "tool_calls" if "tool_calls" in said else "stop"
    choice = {"index": 0, "message": {"content": None} | said, "finish_reason": finish}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    about = {"id": "bare", "object": "chat.completion", "created": 0, "model": "gpt-4o"}
    return json.dumps(about | {"choices": [choice], "usage": usage})


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    start = time.perf_counter()
    ran = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    return time.perf_counter() - start, ran.stdout


def _passes_in(said: str, runs: int) -> int | None:
    """Reads the bare program's count, or the suite's pass^1."""
    if score := re.search(r"^pass\^k \(all pass\) +([\d.]+)", said, re.MULTILINE):
        return round(float(score[1]) * runs)
    return int(said) if said.strip().isdigit() else None


def main(runs: list[PublishedRun], folder: Path) -> None:
    write_suite(runs, folder / "airline")
    (folder / "runs.json").write_text(json.dumps(list(map(for_bare_transport, runs))))
    serial = [sys.executable, "-m", "agenarc", "lab", "run", "airline"]
    bare = [sys.executable, str(HERE.absolute() / "bare.py"), "runs.json"]
    commands = {"bare": bare, "bare, in forks": [*bare, "--forks"]}
    commands |= {"serial": serial, "-j 2": [*serial, "-j", "2"]}
    passing = sum(run["reward"] == 1 for run in runs)
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            took, said = timed(command, folder)
            if passing != _passes_in(said, len(runs)):
                sys.exit(f"'{name}' did not pass {passing} runs. It ended with:\n{said[-500:]}")
            seconds[name].append(took)
    median = {name: statistics.median(times) for name, times in seconds.items()}
    rows: list[list[object]] = [
        ["bare", median["bare"]],
        [
            "bare, in forks",
            median["bare, in forks"],
            "bare",
            median["bare, in forks"] / median["bare"],
        ],
    ]
    for (name, against), target in TARGETS.items():
        ratio = median[name] / median[against]
        verdict = "met" if ratio <= target else "MISSED"
        rows.append([name, median[name], against, ratio, target, verdict])
    print(tabulate(rows, ("", "seconds", "against", "ratio", "target", ""), floatfmt=".2f"))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(published_runs(list(map(int, sys.argv[1:]))), Path(scratch))
