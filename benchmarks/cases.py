"""Suites of cases, beside inspect_ai and beside themselves at ten times the size.

    python -m venv peer && peer/bin/pip install inspect-ai
    python benchmarks/cases.py peer/bin/python

Every figure is for a whole command, which has to pass.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from tabulate import tabulate
from timing import median_seconds, verdict

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
FURTHER_SERVICE_CASES = 20
ONE_CALL = {
    "version": "1.0.0",
    "nodes": [
        {"id": kind, "type": kind, "label": kind}
        for kind in ("Trigger", "Prompt_Builder", "LLM_Task", "Log")
    ],
    "edges": [
        dict(zip(("source", "sourcePort", "target", "targetPort"), edge.split(), strict=True))
        for edge in (
            "Trigger payload Prompt_Builder user",
            "Prompt_Builder messages LLM_Task messages",
            "LLM_Task response Log message",
        )
    ],
}
AGENT = """
from openai import OpenAI

def run(text):
    messages = [{"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
BARE = """
import httpx2
from openai import OpenAI

def run():
    choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": "Hi"}}
    reply = {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice]}
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply))
    http = httpx2.Client(transport=transport)
    client = OpenAI(api_key="none", base_url="http://provider.invalid/v1", http_client=http)
    answer = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "?"}])
    assert answer.choices[0].message.content == "Hi"

run()
"""
# What it costs to keep cases apart, with no harness at all.
BARE_FORKS = f"""{BARE}
import gc, os

gc.freeze()
for _ in range(1000):
    if not os.fork():
        run()
        os._exit(0)
    assert os.wait()[1] == 0
"""
INSPECT = """
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

def answer(*request):
    output = ModelOutput.from_content("mockllm", "Hello")
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # needs no tokenizer
    return output

samples = [Sample(input=f"Question {n}", target="Hello") for n in range(1000)]
task = Task(dataset=samples, solver=generate(), scorer=includes())
(log,) = eval(task, model="mockllm/model", model_args={"custom_outputs": answer}, display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1
"""


def suite(name: str, target: dict[str, str], cases: int, own_files: bool = False) -> list[str]:
    """One file with rows, or a file for each case."""
    Path(name).mkdir()
    for number in range(cases if own_files else 1):
        question = f"Question {number if own_files else '{{n}}'}"
        case = {
            "target": target,
            "tape": {"turns": [{"when": {"user": question}, "say": "Hello"}]},
            "steps": [{"chat": question, "expect": {"reply": {"contains": "Hello"}}}],
        } | ({} if own_files else {"rows": [{"n": n} for n in range(cases)]})
        Path(name, f"{number}.case.yaml").write_text(json.dumps(case))
    return [sys.executable, "-m", "agenarc", "lab", "run", name, "--json", "report.json"]


def peak_megabytes(command: list[str]) -> float:
    """Of the command and its children together."""
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1e6


def main(peer_python: Path) -> None:
    flow, service = {"flow": "../flow.json"}, {"service": "../shop.py:build"}
    agent = {"python": "agent:run"}
    Path("flow.json").write_text(json.dumps(ONE_CALL))
    shutil.copy(EXAMPLES / "suites/service/shop.py", ".")
    Path("agent.py").write_text(AGENT)
    commands = {
        "inspect": [str(peer_python), "-c", INSPECT],
        "rows": suite("rows", flow, 1000),
        "files": suite("files", flow, 1000, own_files=True),
        "agent rows": suite("agent-rows", agent, 1000),
        "agent files": suite("agent-files", agent, 1000, own_files=True),
        "forks": [sys.executable, "-c", BARE_FORKS],
        "10k": suite("10k", flow, 10_000),
        "import": [sys.executable, "-c", "import agentscope.app"],
        "one": suite("one", service, 1),
        "many": suite("many", service, 1 + FURTHER_SERVICE_CASES),
    }
    short = {"case": suite("case", agent, 1), "bare": [sys.executable, "-c", BARE]}
    seconds = median_seconds(short, rounds=9) | median_seconds(commands, rounds=3)
    seconds["further"] = (seconds["many"] - seconds["one"]) / FURTHER_SERVICE_CASES
    rows = []
    for measure, ours, theirs, target in (
        ("one Python case / the call over a bare transport", "case", "bare", 1.5),
        ("1,000 flow cases as rows / inspect_ai", "rows", "inspect", 0.25),
        ("1,000 flow cases as files / inspect_ai", "files", "inspect", 0.25),
        ("1,000 rows of a Python agent / inspect_ai", "agent rows", "inspect", 0.33),
        ("1,000 files of a Python agent / inspect_ai", "agent files", "inspect", 0.75),
        ("1,000 bare calls, each in a fork / inspect_ai", "forks", "inspect", None),
        ("10,000 / 1,000", "10k", "rows", 12),
        ("a further service case / import agentscope.app", "further", "import", 0.1),
    ):
        ratio = seconds[ours] / seconds[theirs]
        said = verdict(ratio <= target) if target else ""
        rows.append((measure, seconds[ours], seconds[theirs], ratio, target, said))
    print(tabulate(rows, ("measure", "seconds", "against", "ratio", "target", ""), floatfmt=".3f"))
    megabytes = peak_megabytes(commands["10k"])
    print(f"Memory for 10,000: {megabytes:.0f} MB, target 1,000: {verdict(megabytes < 1000)}")


if __name__ == "__main__":
    peer = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as folder, chdir(folder):
        main(peer)
