"""Lab C8: from a live provider to a regression test.

The provider is a server on loopback, whose answers are the lab's own tape.
"""

import inspect
import json
import os
import secrets
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from agenarc.lab.checks import FunctionReference, expect
from agenarc.tape import Player, Recorder, Upstream, no_proxies, read_tape, serving

QUESTION = "What is left to do today?"
PROMPT = "You run a parcel depot. Answer briefly."
SURVIVALS = ("recovered", "failed cleanly", "left the tape", "cannot tell")
WORSE_MODELS = [
    "do-nothing:all",
    "all-talk:all",
    "drop:TaskCreate",
    "repeat:TaskCreate",
    "alter:TaskCreate.subject",
    "alter:TaskCreate.description",
    "wrong-reply:step-1",
]


@dataclass(frozen=True)
class Recording:
    path: Path
    reply: str
    key: str


def converse(stage, folder, player, prompt=PROMPT):
    """One turn of a new service, in a folder of its own, whose model calls go to this player."""
    with serving(lambda _: player) as url:
        service = stage.service(folder, tape_url=url)
        session = stage.session(service, {"system_prompt": prompt}, player)
        turn = session.chat(QUESTION, check=False)
        service.kill()
    return turn


def replay(stage, recording, folder, prompt=PROMPT):
    player = Player(read_tape(recording.path), recording.path)
    return converse(stage, folder, player, prompt), player.ledger


@pytest.fixture(scope="module")
def recording(lab, stage):
    """The provider runs only inside this fixture."""
    path, key = lab.work_folder / "suite" / "depot.tape.yaml", secrets.token_hex(16)
    path.parent.mkdir(parents=True)
    with serving(lambda _: lab.player) as provider, no_proxies.held():
        recorder = Recorder(path, upstream=Upstream(f"{provider}/v1", key, "depot-1"))
        turn = converse(stage, "recorded", recorder)
        expect("the recorded turn's problem", turn.problem, None)
        recorder.close()
    return Recording(path, turn.text, key)


def test_record(lab, recording, evidence):
    """Record, without the key.

    The provider gets two calls that carry its key. The tape holds both, and not the key.
    """
    keys = [recording.key in c.request.headers.get("authorization", "") for c in lab.player.calls]
    expect("calls that reached the provider with its key", keys, [True, True])
    expect("turns on the tape", len(read_tape(recording.path).exchanges), 2)
    expect("the key on the tape", recording.key in recording.path.read_text("utf-8"), False)
    evidence("2 calls recorded, no key on the tape")


def test_rules(lab, recording, evidence):
    """The rules reach the model.

    In each recorded request, every one of the `RULES` comes after the agent's own prompt.
    """
    rules = FunctionReference("assembly.py:build", lab.folder).load().__globals__["RULES"]
    added = [call.prompt.system.partition(PROMPT)[2] for call in lab.player.calls]
    missing = sorted(rule for rule in rules if not all(rule in text for text in added))
    if len(missing) == len(rules):
        lab.require_exercise("HouseRules")
    cause = "on_system_prompt must return current_prompt, and then all of the RULES."
    expect("the rules that do not follow the prompt", missing, [], cause)
    evidence(f"{len(rules)} rules followed the agent's prompt")


def test_replay(stage, recording, evidence):
    """Replay, with no provider.

    With the provider stopped, a new service in another folder sends the same requests and stores
    the same reply.
    """
    turn, ledger = replay(stage, recording, "replayed")
    cause = f"Something in the request is new on each run.\n{ledger.report()}"
    expect("the ledger", ledger.summary, "2 calls, ledger clean", cause)
    expect("the reply", turn.text, recording.reply)
    evidence("provider stopped, the same reply, 2 calls, ledger clean")


def test_drift(stage, recording, evidence):
    """A changed prompt is caught.

    One changed word in the agent's prompt gives the same reply, but the ledger has a drift that
    shows both words.
    """
    turn, ledger = replay(stage, recording, "drifted", PROMPT.replace("briefly", "lavishly"))
    cause = "The agent's own system prompt must reach the model, or no tape can watch over it."
    expect("the ledger", ledger.summary, "2 calls, 2 drifts", cause)
    shown = [word for word in ("briefly", "lavishly") if word in ledger.drifts[0].detail]
    expect("the diff to show", shown, ["briefly", "lavishly"])
    expect("the reply", turn.text, recording.reply)
    evidence("the same reply, 2 drifts, briefly -> lavishly")


def test_sweep(lab, stage, recording, evidence):
    """No fault breaks it.

    The recording becomes a case, and `run --sweep` replays it with each fault at each call. Every
    429, 500 and timeout is recovered from, and no cell is broken.
    """
    folder, assembly = recording.path.parent, lab.assembly
    is_file = assembly.name.rpartition(":")[0].endswith(".py")
    case = {
        "version": 1,
        "target": {"service": str(assembly.folder / assembly.name) if is_file else assembly.name},
        "tape": recording.path.name,
        "agent": {"system_prompt": PROMPT},
        "steps": [{"chat": QUESTION, "expect": {"reply": {"equals": recording.reply}}}],
    }
    (folder / "depot.case.yaml").write_text(json.dumps(case, ensure_ascii=False), "utf-8")
    report = folder / "report.json"
    search_path = os.pathsep.join(filter(None, [str(assembly.folder), os.getenv("PYTHONPATH")]))
    # A case runs under the hash seed 0, which shows nothing if the recording did too.
    reseed = ["--repeat", 1] * (os.getenv("PYTHONHASHSEED") == "0")
    done = stage.command(
        *("lab", "run", folder, "--sweep", *reseed, "--json", report),
        home=lab.work_folder / "home",
        deadlines=6,
        PYTHONPATH=search_path,
    )
    expect("a report", report.exists(), True, done.stderr)
    (result,) = json.loads(report.read_text("utf-8"))["checks"]
    cells = result["sweep"]
    cause = f"A new interpreter has another hash seed, so sets change order.\n{result['evidence']}"
    expect("the case to pass before any fault", bool(cells), True, cause)
    expect("cells in the sweep", len(cells), 14)
    broken = [cell for cell in cells if cell["outcome"] not in SURVIVALS]
    expect("broken cells", [f"{c['site']} {c['fault']}: {c['reason']}" for c in broken], [])
    passing = {cell["outcome"] for cell in cells if cell["fault"] in ("429", "500", "timeout")}
    expect("after a passing fault", sorted(passing), ["recovered"])
    expect("the exit code", done.code, 0, done.stdout)
    counts = Counter(cell["outcome"] for cell in cells)
    evidence("14 cells, none broken", ", ".join(f"{n} {name}" for name, n in counts.items()))


def test_audit(lab, stage, evidence):
    """The case notices a worse model.

    `run --audit` plays `reminder.case.yaml` under seven worse models, and an expectation catches
    each. One that the case merely allows does not count.
    """
    case = Path(inspect.getmodule(lab.build).__file__).with_name("reminder.case.yaml")
    if not case.exists():
        pytest.skip(f"there is no {case.name} beside the assembly, which is this lab's exercise")
    report = lab.work_folder / "audit.json"
    done = stage.command(
        *("lab", "run", case, "--audit", "--json", report),
        home=lab.work_folder / "home",
        deadlines=6,
    )
    expect("a report", report.exists(), True, done.stderr)
    result = json.loads(report.read_text("utf-8"))["checks"][0]
    mutants = {f"{one['mutant']}:{one['site']}": one["outcome"] for one in result.get("audit", [])}
    problem = result["actual"] if result["verdict"] != "passed" else None
    if result.get("failed_trial") != "audit":
        expect("the case's failure with its own tape", problem, None, result.get("expected", ""))
    expect(
        "the mutants", list(mutants), WORSE_MODELS, "Leave the case's tape and step as they were."
    )
    uncaught = [name for name, outcome in mutants.items() if outcome != "caught"]
    cause = f"To see what would catch them: agenarc lab run {shlex.quote(str(case))} --audit"
    expect("the worse models that would pass", uncaught, [], cause)
    evidence("7 worse models, all caught")
