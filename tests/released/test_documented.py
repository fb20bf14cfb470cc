"""Every import path, command and option that the docs of release 1.0.0 show still works.

Add to these lists, and never take from them.
"""

import inspect
import json
import re
import shlex
from pkgutil import resolve_name

import pytest

from agenarc import play, record
from tests.support import ROOT, run_python
from tests.upstream import saying

NAMES = {
    "agenarc": "play record taped TapeCredential Player LedgerError AgenArcError",
    "agenarc.config": "get_config",
    "agenarc.documents": "read_text write_atomically",  # for examples/euchea.agrc
    "agenarc.engine.events": """RunStarted NodeStarted AttemptFailed NodeFinished NodeGated
        TextStreamed ModelCalled Printed CheckpointSaved RunFinished""",
    "agenarc.engine.state": "ExecutionContext",
    "agenarc.lab.checks": "expect",
    "agenarc.lab.components.bubblewrap": "bubblewrap",
    "agenarc.lab.components.postgres": "postgres_database",
    "agenarc.lab.components.redis": "redis_key_space",
    "agenarc.lab.mutants": "instead_of",
    "agenarc.operators.operator": "IOperator",
    "agenarc.plugins.event_plugin": "EventPlugin",
    "agenarc.plugins.listing": "list_operators list_plugins",
    "agenarc.protocol.schema": "Port",
    "agenarc.runtime": "Runtime TapeLink open_flow",
    "agenarc.runtime.events": "event_inputs without_event",
    "agenarc.service": "Service Session Turn TurnFailed SlotError assemble TapeCredential",
    "agenarc.service.events": "subscribe",
    "agenarc.tape": "play LOOPBACK",
}

# Each function or method, and the keywords that the docs give it.
KEYWORDS = {
    "agenarc:play": "intercept allow_hosts",
    "agenarc:record": "intercept allow_hosts missing note",
    "agenarc:taped": "ignore",
    "agenarc:Player.made": "",
    "agenarc:Player.transport": "",
    "agenarc.runtime:Runtime": "in_memory",
    "agenarc.runtime:Runtime.run": "tape listener context",
    "agenarc.runtime:Runtime.event_sources": "",
    "agenarc.runtime:TapeLink.of": "",
    "agenarc.service:Service": "deadline",
    "agenarc.service:Service.request": "",
    "agenarc.service:Session.open": "agent",
    "agenarc.service:Session.chat": "check",
    "agenarc.service:Session.send": "",
    "agenarc.service:Session.wait": "",
    "agenarc.service:Session.confirm": "allow args check",
    "agenarc.service:Session.give_results": "check",
    "agenarc.service:Session.interrupt": "check",
    "agenarc.service:Session.status": "",
    "agenarc.service:Session.messages": "",
    "agenarc.service:Session.configure": "",
    "agenarc.service:Session.restart": "",
}

COMMANDS = {
    "": "--help --version",
    "info": "",
    "init": "--provider --model --api-key --check --example",
    "lab init": "",
    "lab list": "",
    "lab mutants": "",
    "lab open": "--out --no-browser",
    "lab record": "--provider --missing --tape",
    "lab run": """--app --tape --strict --deadline --sweep --cell --repeat -j --shard --tx
        --min-score --baseline --json --junit --markdown --html -v --traceback""",
    "lab schema": "",
    "lab start": "",
    "pack": "",
    "plugins": "--include-dir",
    "resume": "--rerun-in-flight --tape",
    "run": "--input --tape --record --json -v --mode",
    "runs": "",
    "serve": """--host --port --token --queue-size --max-body --state --reset --tape --record
        --mode -v""",
    "shell": "--tape --record",
    "tape accept": "--turn",
    "tape check": "",
    "tape diff": "",
    "tape export": "-o --force",
    "tape import": "-o --force",
    "tape run": "--record --missing --upstream",
    "tape schema": "",
    "tape serve": "--port --host --record --missing --upstream",
    "tape show": "",
    "validate": "--json",
    "visualize": "--tape --port --no-browser",
}

PYTEST_OPTIONS = """--tape-record --tape-record-missing --case-sweep --case-cell --case-repeat
    --case-shard --case-record --case-provider --tx -n tape_offline"""


@pytest.mark.parametrize("module", NAMES)
def test_names_import(module):
    for name in NAMES[module].split():
        assert resolve_name(f"{module}:{name}") is not None


@pytest.mark.parametrize("function", KEYWORDS)
def test_functions_take_their_keywords(function):
    parameters = inspect.signature(resolve_name(function)).parameters
    assert set(KEYWORDS[function].split()) <= parameters.keys()


def options_in(help_text):
    """The options that a help page defines, and not those that it only mentions."""
    definitions = re.findall(r"^  (-.*?)(?:  |$)", help_text, re.M)
    return set(re.findall(r"(?<![\w-])-[\w-]+", " ".join(definitions)))


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_have_their_options(cli, command):
    assert set(COMMANDS[command].split()) <= options_in(cli(*command.split(), "--help"))


def test_pytest_has_its_options_and_runs_tests_and_cases(tmp_path, write_tape):
    """The plugins are found by their entry points, as they are for a user."""
    write_tape("{tool: charge, args: {order: 7}, returns: paid}", name="shop")
    (tmp_path / "pytest.ini").write_text("[pytest]\ntape_offline = true\n")
    (tmp_path / "it.case.yaml").write_text(
        "{version: 1, target: {python: 'string:capwords'}, steps: [chat: a], expect: {reply: A}}"
    )
    (tmp_path / "test_it.py").write_text(
        "import pytest, agenarc\n"
        "@agenarc.taped\n"
        "def charge(order): ...\n"
        "@pytest.mark.tape('shop.tape.yaml', allow_hosts=[], intercept=True)\n"
        "def test_it(tape):\n"
        "    assert (charge(7), len(tape.calls)) == ('paid', 1)\n"
    )
    script = (
        "import pytest, sys; from importlib.metadata import distribution\n"
        "points = distribution('agenarc-lab').entry_points.select(group='pytest11')\n"
        "plugins = ['-pxdist', *(f'-p{point.name}' for point in points)]\n"
        "pytest.main([*plugins, '--help']); sys.exit(pytest.main([*plugins, *sys.argv[1:]]))"
    )
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    done = run_python("-c", script, "--case-shard", "1/1", cwd=tmp_path, env=env)
    assert "2 passed" in done.stdout, done.stdout + done.stderr
    settings = re.findall(r"^  (\w+) \(", done.stdout, re.M)
    assert set(PYTEST_OPTIONS.split()) <= options_in(done.stdout) | set(settings)


@pytest.mark.parametrize("mode", ["sync", "async", "parallel"])
def test_the_readmes_flow_runs(cli, monkeypatch, mode):
    monkeypatch.chdir(ROOT)
    command = """run examples/my_first_agent.agrc --input '{"payload": "Hello!"}'
        --tape examples/my_first_agent.tape.yaml"""
    assert cli(*shlex.split(command), "--mode", mode) == "Hello! How can I help?\n"
    printed = json.loads(cli(*shlex.split(command), "--json"))
    assert printed.keys() == {"status", "run_id", "outputs"}


def test_the_bundle_commands_run(samples, cli):
    cli("init", "--example", "my_agent.agrc")
    assert cli("validate", "my_agent.agrc") == "my_agent.agrc is valid.\n"
    cli("pack", "my_agent.agrc")
    assert "LLM_Task" in cli("info", "my_agent.packed.agrc")
    assert "pause" in cli("plugins", "counter.agrc")


def test_the_tape_commands_run(samples, cli):
    cli("tape", "check", "tapes/")
    cli("tape", "export", "tapes/openai_chat.tape.yaml", "-o", "cassette.yaml")
    cli("tape", "import", "cassette.yaml", "-o", "again.tape.yaml")
    assert "It costs 9.50." in cli("tape", "show", "again.tape.yaml")
    cli("tape", "diff", "again.tape.yaml", "again.tape.yaml")
    cli("tape", "diff", "tapes/accepted.tape.yaml", "tapes/drifted.tape.yaml", exits=1)
    assert "turns" in json.loads(cli("tape", "schema"))["properties"]
    assert "steps" in json.loads(cli("lab", "schema"))["properties"]


def test_a_players_documented_attributes(agent, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    upstream.answers(saying("Paris."))
    with record("new.tape.yaml"):
        agent.answer("Capital?")
    with play("new.tape.yaml") as player:
        agent.answer("Capital?")
    (call,), ledger = player.calls, player.ledger
    assert (call.body["model"], call.prompt.user, call.reply.text) == (
        "small",
        "Capital?",
        "Paris.",
    )
    assert (call.messages[-1].text, call.outcome, call.turn) == ("Capital?", "played", 1)
    assert ledger.clean
    assert not any([ledger.misses, ledger.drifts, ledger.refusals, ledger.unused])
    assert "1 call" in ledger.report()
