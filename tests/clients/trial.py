"""Takes an agent through `agenarc lab record` and `lab run`, and says what held."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.clients import provider
from tests.clients.roster import AGENTS
from tests.upstream import Upstream

COLUMNS = ("Records", "Replays", "Finds drift", "Checks tools", "Sweeps")
QUESTION = "Buy tea."
FAULTS = ("429", "500", "timeout", "cut")
KEYS = dict.fromkeys(
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DASHSCOPE_API_KEY"], "made-up-key-for-the-provider"
)
# These stay set on replay, so that no SDK goes looking for credentials of its own.
CLOUD = {
    "GEMINI_API_KEY": "made-up-key-for-gemini",
    "AWS_ACCESS_KEY_ID": "made-up-access-key",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-key",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


@dataclass
class Trial:
    """What was measured for one client."""

    objections: dict[str, str]
    """Why not, for each column that says no."""
    hits: int
    """The requests that reached the provider after the recording."""
    cases: dict[str, dict]
    """The report's entry for each replayed case."""
    output: str

    @property
    def cells(self):
        return Counter(cell["outcome"] for cell in self.cases.get("same", {}).get("sweep", ()))


def variables(url, home):
    """The whole environment of a run. Every address in it is the provider's, on replay too."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url,
        "OLLAMA_HOST": url,
        "DASHSCOPE_HTTP_BASE_URL": f"{url}/api/v1",
        "HTTPS_PROXY": url,  # it opens no tunnels, so a new kind of telemetry gets nowhere
        **CLOUD,
        **NO_TELEMETRY,
    }


def write_case(folder, name, target, **keys):
    case = {
        "version": 1,
        "target": target,
        "steps": [{"chat": QUESTION}],
        "deadline": 120,
        **keys,
    }
    (folder / f"{name}.case.yaml").write_text(json.dumps(case), "utf-8")


def lab(python, folder, env, *args):
    return subprocess.run(
        [python, "-m", "agenarc", "lab", *args],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=1200,
    )


def lab_run(python, folder, env, *options):
    """Gives the report's entry for each case, by its name, and what the command printed."""
    report = folder / "report.json"
    output = lab(python, folder, env, "run", ".", "--json", report, *options).stdout
    cases = json.loads(report.read_bytes())["checks"] if report.exists() else []
    return {Path(case["id"]).name.partition(".")[0]: case for case in cases}, output


def why_not_replayed(case):
    broken = any(cell["outcome"] == "broken" for cell in case["sweep"])
    if case["verdict"] != "passed" and not broken:  # a sweep starts only after a pass
        return "it does not pass"
    if (case["calls"], case.get("tokens")) != (provider.CALLS, provider.CALLS * provider.TOKENS):
        return "its calls or tokens are not the provider's"
    return None


def why_no_drift(case):
    said = json.dumps(case["failures"])
    if case["verdict"] != "failed" or "drift" not in said.lower():
        return "a changed prompt is not reported as drift"
    return None if "[-tea" in said and "{+coffee" in said else "the changed word is not shown"


def why_tools_unchecked(case):
    failed = [failure["expected"] for failure in case["failures"]]
    if case["verdict"] != "failed" or not any("never: [get_order]" in text for text in failed):
        return "`never` does not fail on a tool that ran"
    return None if len(failed) == 1 else "a true expectation fails"


def why_not_swept(case):
    outcomes = {(cell["site"], cell["fault"]): cell["outcome"] for cell in case["sweep"]}
    wanted = {(f"call-{n + 1}", fault) for n in range(provider.CALLS) for fault in FAULTS}
    with_tools = {(f"call-{n}", "bad-args") for n in range(1, provider.CALLS)}
    if not wanted | with_tools <= outcomes.keys():
        return "cells are missing"
    # These agents retry or raise, so any other outcome shows a fault unlike a real one.
    if odd := {outcomes[cell] for cell in wanted} - {"recovered", "failed cleanly"}:
        return f"a cell ends as {min(odd)}"
    return None


def outcome_without_agenarc(client, python, folder, number):
    """Runs the agent by itself, and says how it takes a malformed tool call in that reply."""
    with Upstream() as upstream:
        upstream.answer = lambda asked: provider.answer(asked, len(upstream.requests) == number)
        done = subprocess.run(
            client.command(python),
            cwd=folder,
            env=variables(upstream.url, folder / "home") | KEYS,
            input=QUESTION,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
    if len(upstream.requests) != number:
        return "went on" if len(upstream.requests) > number else "never met it"
    if done.returncode:
        return "raised " + done.stderr.splitlines()[-1].partition(":")[0]
    return "answered" if done.stdout.strip() else "said nothing"


def why_wrongly_broken(case, client, python, folder):
    """A broken `bad-args` cell is a true finding only if the agent does the same by itself."""
    for cell in case["sweep"]:
        if (cell["fault"], cell["outcome"]) == ("bad-args", "broken"):
            number = int(cell["site"].removeprefix("call-"))
            alone = outcome_without_agenarc(client, python, folder, number)
            sign = {"said nothing": "empty reply", "raised TypeError": "It crashed: TypeError"}
            if alone not in sign or sign[alone] not in cell["reason"]:
                return f"{cell['site']}:bad-args is broken, but by itself the agent {alone}"
    return None


JUDGES = {
    "Replays": ("same", why_not_replayed),
    "Finds drift": ("drift", why_no_drift),
    "Checks tools": ("tools", why_tools_unchecked),
    "Sweeps": ("same", why_not_swept),
}
TOOL_RULES = {
    "in_order": [
        {"name": "create_order", "args": {"item": "tea"}},
        {"name": "get_order", "result": {"contains": "status: shipped"}},
    ],
    "never": ["get_order"],
}


def try_client(client, folder, python=sys.executable):
    """Records the client's agent, and replays it as it is, changed, and under faults."""
    for file in (AGENTS / "shop.py", client.file):
        shutil.copy(file, folder)
    tape = folder / "same.tape.yaml"
    common = {"tape": tape.name, "expect": {"reply": provider.ANSWER}}
    with Upstream() as upstream:
        upstream.answer = provider.answer
        env = variables(upstream.url, folder / "home")
        (folder / "home").mkdir()
        write_case(folder, "same", client.target, **common)
        recorded = lab(python, folder, env | KEYS, "record", ".")
        paid = len(upstream.requests)
        write_case(folder, "drift", client.target, **common, env={"SHOP_GOODS": "coffee"})
        write_case(folder, "tools", client.target, tape=tape.name, expect={"tools": TOOL_RULES})
        cases, output = lab_run(python, folder, env, "--sweep")
        hits = len(upstream.requests) - paid

    objections = {
        column: judge(cases[name]) if name in cases else "it cannot run"
        for column, (name, judge) in JUDGES.items()
    }
    if recorded.returncode or paid != provider.CALLS or not tape.exists():
        objections = dict.fromkeys(COLUMNS, "no tape of the whole run")
    elif "made-up-" in tape.read_text("utf-8"):
        objections["Records"] = "a key is on the tape"
    if not objections["Sweeps"]:
        objections["Sweeps"] = why_wrongly_broken(cases["same"], client, python, folder)
    if hits:
        objections["Replays"] = "it calls the provider"
    objections = {column: why for column, why in objections.items() if why}
    return Trial(objections, hits, cases, recorded.stdout + output)


def try_hard_coded(command, folder):
    """Replays a command that has the provider's address in it. Gives its fate, and the hits."""
    with Upstream() as upstream:
        upstream.answer = provider.answer
        env = variables(upstream.url, folder)
        command = [*command, f"{upstream.url}/v1/chat/completions"]
        subprocess.run(command, env=env, check=True, capture_output=True, timeout=60)
        assert upstream.requests.pop(), "without a tape, it reaches the provider"
        tape = {"turns": [{"say": "From the tape."}]}
        expect = {"reply": {"contains": "From the tape."}}
        write_case(folder, "child", {"command": command}, tape=tape, expect=expect)
        cases, output = lab_run(sys.executable, folder, env)
        hits = len(upstream.requests)
    if hits:
        return "calls the provider", hits
    if cases["child"]["verdict"] == "passed":
        return "played from the tape", hits
    assert f"127.0.0.1:{upstream.server_port}" in output, output
    return "refused, and the case fails", hits
