"""What release 1.0.0 stored still opens.

That release wrote everything in `samples/` but the agent, the flows, the cases and the one
scripted tape. Only its provider's address and its folder were replaced afterwards. Never write
these files again: for a new format, add new samples.
"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from hashlib import sha256

import httpx2
import openai
import pytest

from agenarc import LedgerError, play, record
from agenarc.config import get_config
from tests.plugins.in_loop import served
from tests.support import NOWHERE, agenarc_in_process

SHOP = {"SHOP_KEY": "shop-number-4711-north", "SHOP_API_KEY": "made-up-payment-value-1"}
OTHER_SHOP = {"SHOP_KEY": "shop-number-0815-south", "SHOP_API_KEY": "made-up-payment-value-2"}


@pytest.fixture
def shop(monkeypatch):
    for name, value in SHOP.items():
        monkeypatch.setenv(name, value)


def place(sample, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(sample, destination)


@pytest.mark.parametrize("dialect", ["openai_chat", "openai_responses", "anthropic_messages"])
def test_a_packed_conversation_replays_with_a_new_time_and_id(agent, samples, upstream, dialect):
    tape = samples / f"tapes/{dialect}.tape.yaml"
    assert all(key in tape.read_text() for key in ("$shared", "$turn", "now:"))
    with play(tape):
        assert getattr(agent, dialect)() == ({"tea": "sencha"}, "It costs 9.50.", "Welcome.")
    assert upstream.requests == []


def test_plain_http_replays(agent):
    with (
        play("tapes/http.tape.yaml", intercept=False) as player,
        httpx2.Client(transport=player.transport()) as client,
    ):
        assert agent.plain_http(client, NOWHERE) == ["sencha", '{"id": 7}', b"\x00\xfe", 202]


def test_recorded_faults_replay_in_order(agent):
    with play("tapes/faults.tape.yaml"):
        with pytest.raises(openai.RateLimitError, match="Slow down"):
            agent.answer("Hello")
        with pytest.raises(openai.APIConnectionError):
            agent.answer("Hello")
        assert agent.answer("Hello") == "At last."


def test_taped_values_come_back_with_their_types(agent):
    with play("tapes/taped.tape.yaml"):
        replayed = {name: agent.fetch(name, shelf={}) for name in agent.VALUES}
        with pytest.raises(agent.SoldOut, match="No oolong"):
            agent.fetch("oolong", shelf={"oolong": 1})
    assert replayed == agent.VALUES
    assert list(map(type, replayed["collections"])) == [tuple, set, frozenset, dict]


def test_a_journal_spares_the_calls_that_were_paid_for(agent, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with record("tapes/stopped.tape.yaml", missing=True):
        assert agent.answer("Paid for") == "Re: Paid for"
        assert agent.fetch("bytes", shelf={}) == b"\xff\x00"
        assert agent.answer("New") == "Re: New"
    assert len(upstream.requests) == 1


def test_an_accepted_turn_plays_and_stays_marked(agent, cli):
    with play("tapes/accepted.tape.yaml"):
        assert agent.answer("Hello", "Be warm.") == "Re: Hello"
    assert "older prompt" in cli("tape", "show", "tapes/accepted.tape.yaml")


def test_the_drift_of_a_last_run_can_be_accepted(agent, samples, home, cli):
    tape = samples / "tapes/drifted.tape.yaml"
    with pytest.raises(LedgerError, match="drift"), play(shutil.copy(tape, "copy.tape.yaml")):
        agent.answer("Hello", "Be warm.")
    name = sha256(bytes(tape)).hexdigest()
    place("stores/last-run.json", home / f".agenarc/last-runs/{name}.json")
    cli("tape", "accept", tape)
    with play(tape):
        assert agent.answer("Hello", "Be warm.") == "Re: Hello"


@pytest.mark.parametrize("variables", [{}, SHOP, OTHER_SHOP], ids=["unset", "same", "other"])
def test_a_flows_tape_replays_whatever_its_variables_hold(samples, cli, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    options = ["--input", '{"payload": "Hello"}', "--tape", "greeter.tape.yaml"]
    assert cli("run", "greeter.agrc", *options) == "Good morning.\n"


def test_rows_and_rubrics_replay_and_a_report_serves_as_the_baseline(samples):
    case = samples / "evals/origins.case.yaml"
    case.write_text(case.read_text().replace("India", "China"))
    options = ["--baseline", "stores/report.json", "--json", "new.json"]
    done = agenarc_in_process("lab", "run", "evals", *options, cwd=samples)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"(?i)fixed.*\s+.*origins.case.yaml::assam", done.stdout)

    old, new = (json.loads((samples / name).read_text()) for name in options[1::2])
    assert [check["id"] for check in new["checks"]] == [check["id"] for check in old["checks"]]
    assert old.keys() <= new.keys()
    first = old["checks"][0]  # its replies report no usage, which that release showed as 0
    first |= {"tokens": None, "evidence": first["evidence"].replace("0 tokens", "tokens unknown")}
    assert first.items() <= new["checks"][0].items()


def test_an_interrupted_run_resumes_at_its_place_on_the_tape(restore, home, shop, cli):
    restore("runs.sql", home / ".agenarc/checkpoints/runs.sqlite3")
    (run,) = json.loads(cli("runs", "--json"))
    assert run["status"] == "interrupted"
    assert cli("resume", run["run_id"][:8]) == "second reply\n"


def test_memory_is_read(restore, home, cli):
    assert cli("run", "keeper.agrc") == "None\n"
    shutil.rmtree(home / ".agenarc")
    restore("memory.sql", home / ".agenarc/storage/memory.sqlite3")
    assert cli("run", "keeper.agrc") == "{'tins': (1, b'x', {2}), 3: [None, 2.5, 'Grüße']}\n"


@pytest.mark.server
def test_a_killed_service_goes_on_with_its_queue(samples, restore, home, shop, upstream):
    """Event 1 had finished, event 2 was between its two model calls, and event 3 was waiting."""
    name = sha256(bytes(samples / "counter.agrc")).hexdigest()[:12]
    restore("service.sql", home / f".agenarc/services/counter-{name}/service.sqlite3")
    restore("service-runs.sql", home / f".agenarc/services/counter-{name}/runs.sqlite3")
    config = (samples / "stores/config.yaml").read_text().replace(NOWHERE, upstream.url)
    (home / ".agenarc/config.yaml").write_text(config)
    command = [sys.executable, "-m", "agenarc", "serve", "counter.agrc", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = service.stdout.readline().split()[-1]
            with httpx2.Client(base_url=url, params={"wait": 120}, timeout=150) as client:
                answers = [client.get(f"/events/{n}").json()["answer"] for n in (1, 2, 3)]
                again = client.post("/webhook", content="1", headers={"Idempotency-Key": "order-1"})
        finally:
            service.terminate()
    heard = ("Re: one", "Re: two", "Re: three")
    assert answers == [f"Re: {heard[:n]}, variables restored: True" for n in (1, 2, 3)]
    assert again.json()["id"] == 1
    assert len(upstream.requests) == 3


@pytest.mark.server
def test_each_user_of_a_service_without_sessions_keeps_what_was_theirs(samples, restore, home):
    """Events 1 and 2 had finished, ann's 3 was in its model call, and 4 and 5 were waiting."""
    restore("chats-service.sql", home / "state/service.sqlite3")
    restore("chats-runs.sql", home / "state/runs.sqlite3")
    restore("chats-memory.sql", home / ".agenarc/storage/memory.sqlite3")

    async def go_on():
        async with served(samples / "chats.agrc", home / "state") as client:
            answers = [(await client.outcome(number))["answer"] for number in range(1, 6)]
            again = await client.say("bob", "two", **{"idempotency-key": "two"})
        async with served(samples / "chats.agrc", home / "state") as client:
            later = [(await client.say(user, "six"))["answer"] for user in ("bob", "cy")]
            return answers + later, again["id"], client.service.store.context("user_id=bob")

    answers, repeated, bobs = asyncio.run(go_on())
    assert answers == [
        "['one'], last None, turn 1",
        "['two'], last None, turn 1",
        "['one', 'three'], last one, turn 2",
        "['two', 'four'], last two, turn 2",
        "['one', 'three', 'five'], last three, turn 3",
        "['two', 'four', 'six'], last four, turn 3",
        "['six'], last None, turn 1",
    ]
    assert repeated == 2
    assert not re.search("ann|one|three", str(bobs.values).replace("None", ""))


def test_the_config_that_init_wrote_is_read(samples, home):
    place("stores/config.yaml", home / ".agenarc/config.yaml")
    provider = get_config().provider("local")
    assert (provider.base_url, provider.model) == (f"{NOWHERE}/v1", "small")
    assert provider.api_key == "made-up-key"


def test_a_config_with_every_documented_key_is_read(samples, home, cli):
    (home / ".agenarc").mkdir()
    (home / ".agenarc/config.yaml").write_text(
        "default_provider: local\n"
        "providers:\n"
        "  deepseek: {api_key: made-up, default_model: deepseek-chat}\n"
        f"  local: {{base_url: '{NOWHERE}', default_model: m, temperature: 0.2,"
        " protocol: anthropic}\n"
        "plugins: {heartbeat: {seconds: 5}}\n"
        f"agent: {{checkpoint_dir: '{samples / 'saved'}'}}\n"
    )
    provider = get_config().provider("local")
    assert (provider.protocol, provider.temperature) == ("anthropic", 0.2)
    assert get_config().get("plugins.heartbeat.seconds") == 5
    cli("run", "keeper.agrc")
    assert (samples / "saved/runs.sqlite3").exists()


def test_lab_progress_is_shown(samples, home, cli):
    place("stores/g1.json", home / ".agenarc/progress/g1.json")
    passed = [line.split()[0] for line in cli("lab", "list").splitlines() if "passed" in line]
    assert passed[0] == "g1"
    assert "g2" not in passed
