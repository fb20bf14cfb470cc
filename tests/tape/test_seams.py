"""Another package adds dialects and an interceptor, with one file each."""

import json
import os
from pathlib import Path

import pytest

from agenarc.tape import Message, Prompt, dialect_named
from tests.support import agenarc, run_python, system, user

OUTSIDE = Path(__file__).with_name("outside")
ENTRY_POINTS = """
[agenarc.dialects]
astro = astro_dialect:Astro
lines = lines_dialect:Lines
[agenarc.interceptors]
toyhttp = toy_interceptor:ToyInterceptor
absent.library = would_fail_to_import:Interceptor
"""


def install(folder, entry_points):
    """Gives the environment of a process that has the package."""
    about = folder / "astro-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: astro\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(entry_points)
    return {"PYTHONPATH": f"{folder}{os.pathsep}{OUTSIDE}"}


def test_outside_dialects_and_interceptors_play_record_and_drift(tmp_path):
    env = install(tmp_path, ENTRY_POINTS)
    done = run_python("-m", "pytest", "-n0", "-q", OUTSIDE / "checks.py", env=env)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_case_checks_the_tools_of_an_outside_dialect_and_sweeps_it(tmp_path):
    env = install(tmp_path, ENTRY_POINTS)
    (tmp_path / "shop.py").write_text(
        "import astro_sdk\n\ndef agent(text):\n    return astro_sdk.agent(text)\n"
    )
    for name, tools in (("good", "[refund]"), ("bad", "{never: [refund]}")):
        (tmp_path / f"{name}.case.yaml").write_text(f"""
version: 1
target: {{python: "shop:agent"}}
tape: {{turns: [{{call: [{{name: refund, args: {{order: 7}}}}]}}, {{say: Refunded}}]}}
steps: [{{chat: Refund order 7, expect: {{tools: {tools}}}}}]
""")
    done = agenarc("lab", "run", ".", "--sweep", "--json", "out.json", cwd=tmp_path, env=env)
    assert done.returncode == 1, done.stderr
    bad, good = json.loads((tmp_path / "out.json").read_text())["checks"]
    assert (bad["verdict"], bad["actual"]) == ("failed", '[refund({"order": 7}) -> "done"]')
    assert (good["verdict"], len(good["sweep"])) == ("passed", 9)
    assert good["sweep"][0]["reason"].startswith("AstroError: (429, ")


def test_a_dialect_that_says_too_little_is_named(tmp_path, write_tape):
    env = install(tmp_path, "[agenarc.dialects]\nbare = agenarc.tape:Dialect\n")
    done = run_python(
        "-c", f"import agenarc; agenarc.play({str(write_tape())!r}).__enter__()", env=env
    )
    assert "'bare'" in done.stderr
    assert "must define path_end, history_key, read_item, read_reply, write_reply" in done.stderr


CHAT = "/chat/completions", {"messages": [system("Judge"), user("Hi")], "model": "m"}, {}
MESSAGES = (
    "/v1/messages",
    {"system": "Judge", "messages": [user("Hi")], "max_tokens": 1024, "model": "m"},
    {"anthropic-version": "2023-06-01"},
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("openai-chat", CHAT), ("openai-responses", CHAT), ("anthropic", MESSAGES)],
)
def test_a_question_is_written_as_recorded_tapes_hold_it(name, expected):
    prompt = Prompt("m", (Message("system", "Judge"), Message("user", "Hi")))
    assert dialect_named(name).write_request(prompt) == expected


CARELESS = """
from agenarc.tape import Dialect, Message, Reply, Usage

class Careless(Dialect):
    path_end, history_key = "/ask", "turns"

    def read_item(self, item, place):
        return [Message("user", item["text"])]

    def read_reply(self, body):
        finish = "stop" if body["text"] == "fine" else None
        reply = Reply((body["text"],), usage=Usage(1, 1), finish=finish)
        return {"none": None, "dict": body}.get(body["text"], reply)

    def write_reply(self, reply, request):
        return {"text": reply.text}

class Listed(Careless):
    path_end = ["/ask"]
"""
CHECKING = """
import sys, agenarc
from agenarc.tape import Request
from agenarc.cases import assert_calls

for path in sys.argv[1:]:
    with agenarc.play(path) as player:
        player.respond(Request("POST", "http://a.invalid/ask", {}, b'{"turns": [{"text": "Hi"}]}'))
    for check in ({"tools": {"never": ["refund"]}}, {"calls": 1}, {"tokens": 9}):
        try:
            assert_calls(player, **check)
            print("passed")
        except agenarc.AgenArcError as error:
            print(str(error)[:12])
"""


def test_a_dialect_that_reads_no_reply_or_no_finish_earns_no_pass(tmp_path, write_tape):
    (tmp_path / "careless.py").write_text(CARELESS)
    env = install(tmp_path, "[agenarc.dialects]\ncareless = careless:Careless\n")
    tapes = [write_tape(f"say: {text}", name=text) for text in ("fine", "none", "dict", "open")]
    done = run_python("-c", CHECKING, *tapes, env=env)
    assert done.stdout.splitlines() == ["passed"] * 3 + ["cannot check"] * 9, done.stderr


def test_a_list_of_paths_is_named_as_the_mistake(tmp_path, write_tape):
    (tmp_path / "careless.py").write_text(CARELESS)
    env = install(tmp_path, "[agenarc.dialects]\nlisted = careless:Listed\n")
    done = run_python("-c", CHECKING, write_tape("say: fine"), env=env)
    assert (done.returncode, done.stdout) == (1, "")
    assert "'listed' in careless has path_end = ['/ask']" in done.stderr
