"""Runs the airline's agent, tools and grading with no harness, on a transport that only answers.

    python benchmarks/tau_bench/bare.py RUNS.json [--forks]

`speed.py` writes that file, and times this. It prints the number of runs that pass. With
`--forks`, each run has a process of its own, as a case does: the least that isolation costs.
"""

import gc
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import airline_data
import httpx2
from airline import Agent
from airline_data import Database
from airline_tools import use
from openai import OpenAI


def client_that_says(answers: Iterator[str]) -> OpenAI:
    def answer(_: httpx2.Request) -> httpx2.Response:
        return httpx2.Response(
            200, text=next(answers), headers={"content-type": "application/json"}
        )

    http = httpx2.Client(transport=httpx2.MockTransport(answer))
    return OpenAI(api_key="none", base_url="http://provider.invalid/v1", http_client=http)


def passes(run: dict[str, Any]) -> bool:
    agent, said = Agent(run["policy"], client_that_says(iter(run["answers"]))), ""
    try:
        for message in run["messages"]:
            said += f"{agent.reply(message) or ''}\n".lower().replace(",", "")
    except RuntimeError:  # the limit of model calls
        return False
    right = Database()
    for action in run["actions"]:
        use(right, action["name"], json.dumps(action["kwargs"]))
    return agent.changes() == right.changes() and all(o.lower() in said for o in run["outputs"])


def passes_in_fork(run: dict[str, Any]) -> bool:
    if not (pid := os.fork()):
        os._exit(2 * passes(run))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 2


if __name__ == "__main__":
    first, *others = json.loads(Path(sys.argv[1]).read_bytes())
    passed = passes(first)
    if forks := "--forks" in sys.argv:  # the SDK stays warm, and the agent's own caches do not
        airline_data.all_flights.cache_clear()
        airline_data.content_of.cache_clear()
        gc.freeze()
    print(passed + sum(map(passes_in_fork if forks else passes, others)))
