import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from select import select

import pytest

from agenarc.config import config_path, get_config
from agenarc.runtime import check_flow
from tests.engine.drawing import (
    EXAMPLES,
    ROOT,
    START,
    check_transcripts,
    count,
    llm,
    log,
    node,
    script,
)

FIRST = EXAMPLES / "my_first_agent.agrc"
HELLO = '{"payload":"Hello!"}'


@pytest.fixture
def type_in(monkeypatch):
    return lambda *lines: monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines) + "\n"))


@pytest.mark.parametrize(
    ("name", "payload", "answer"),
    [
        ("my_first_agent", "Hello!", "Hello! How can I help?"),
        ("tool_loop", "What do 300 g of sencha cost?", "300 g of sencha cost 28.50 euros"),
        ("translator", "Good morning", "Bonjour\nGuten Morgen"),
    ],
)
def test_each_example_runs_on_its_tape(cli, name, payload, answer):
    path, tape = EXAMPLES / f"{name}.agrc", EXAMPLES / f"{name}.tape.yaml"
    done = cli("run", path, "--input", json.dumps({"payload": payload}), "--tape", tape)
    assert (done.code, done.err, done.out.count(answer)) == (0, "", 1)
    assert check_flow(path) == []


def test_the_first_example_runs_on_a_provider_or_says_how_to_get_one(
    cli, start_provider, monkeypatch
):
    done = cli("run", FIRST, "--input", HELLO)
    assert (done.code, "agenarc init" in done.err, "--tape" in done.err) == (2, True, True)
    start_provider("local")
    monkeypatch.setenv("AGENARC_LOCAL_MODEL", "tiny")
    assert cli("run", FIRST, "--input", HELLO).out == "re: Hello!\n"


def test_the_answer_is_written_as_it_streams(cli, monkeypatch):
    from agenarc.cli._flow.display import Display

    finish = Display.finish
    monkeypatch.setattr(Display, "finish", lambda *a: (print("|", end=""), finish(*a)))
    done = cli("run", FIRST, "-i", HELLO, "--tape", EXAMPLES / "my_first_agent.tape.yaml")
    assert done.out == "Hello! How can I help?|\n"


def test_a_key_that_is_split_across_a_stream_is_not_printed(cli, tape, provider):
    pieces = ["It is ", provider.key[:4], provider.key[4:9], provider.key[9:], " indeed"]
    done = cli("run", FIRST, "-i", HELLO, "--tape", tape({"say": pieces}))
    assert done.out == "It is [REDACTED] indeed\n"


def test_only_the_answer_is_streamed(bundle, cli, tape):
    nodes = [START, llm("draft", stream=True), llm("final", stream=True), log("mid"), log("end")]
    edges = (
        "start.payload > draft.messages, draft.response > mid.message,"
        "mid.message > final.messages, final.response > end.message"
    )
    turns = tape({"say": "a rough draft"}, {"say": "the final text"})
    done = cli("run", bundle(nodes, edges), "-i", HELLO, "--tape", turns)
    assert (done.out, done.err) == ("the final text\n", "[AGENARC] a rough draft\n")


@pytest.mark.parametrize(
    ("nodes", "answer"),
    [
        ([log("a", defaults={"message": "one"}), log("b", defaults={"data": [0]})], [0]),
        ([log("a", defaults={"message": 0, "data": 1})], 0),
        (
            [script("s", "({2, 1}, b'x', float('nan'), {(1, 2): 3})")],
            {
                "s": {
                    "result": [[1, 2], "b'x'", "nan", {"(1, 2)": 3}],
                    "success": True,
                    "error": None,
                }
            },
        ),
    ],
)
def test_f12_run_prints_the_answer(bundle, cli, nodes, answer):
    assert json.loads(cli("run", bundle(nodes)).out) == answer


@pytest.mark.parametrize("flags", [[], ["-v"], ["--json"]])
def test_f12_a_failed_run_exits_1_with_its_cause(bundle, cli, flags):
    done = cli("run", bundle([script("boom", "1 / 0")]), *flags)
    assert (done.code, "error: node 'boom' failed: ZeroDivisionError" in done.err) == (1, True)


@pytest.mark.parametrize("text", ["Hello!", '"Hello!"', "{'payload': 1}", "[" * 9999])
def test_bad_input_shows_the_right_form(cli, text):
    done = cli("run", FIRST, "--input", text)
    assert (done.code, '{"payload": "Hello!"}' in done.err) == (2, True)


def test_the_shell_carries_a_conversation(cli, type_in, provider, monkeypatch):
    monkeypatch.setenv("AGENARC_MAIN_MODEL", "tiny")
    provider.answer = lambda body: 400 if "bad" in str(body) else str(len(body["messages"]))
    type_in("one", "", "bad", "two", ":reset", "three", ":rest", "quit", "never")
    done = cli("shell", FIRST)
    assert done.out.split() == ["2", "4", "2"]
    assert (done.code, "Did you mean ':reset'" in done.err) == (2, True)


def test_f18_f21_the_shell_keeps_counting_past_a_hundred_turns(bundle, cli, type_in):
    route = node("route", "Router", default="on")
    nodes = [START, route, count("n", checkpoint=True), log("end")]
    path = bundle(nodes, "start > route, route.on > n.input, n.result > end.message")
    type_in(*["x"] * 105)
    assert cli("shell", path).out.split() == [str(n) for n in range(1, 106)]


def test_shell_commands(bundle, cli, type_in):
    echo = [START, log("end", defaults={"message": "{{payload.a}} {{_session_first_run}}"})]
    other = bundle([log("other", defaults={"message": "other"})])
    type_in(
        '{"a": 1}',
        ":mode sync",
        ":results",
        '{"a": 2}',
        ":load nope",
        ":info",
        f":load {other}",
        "x",
    )
    done = cli("shell", bundle(echo))
    assert done.out.startswith("1 True\n2 False\n")
    assert ("[Log] end" in done.out, done.out.endswith("other\n")) == (True, True)
    assert ("end: COMPLETED" in done.err, "no such bundle" in done.err) == (True, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_shell_edits_lines_and_remembers_them(bundle, home):
    path = bundle([START, log("end", defaults={"message": "<{{payload}}>"})])

    def session(keys):
        ours, theirs = os.openpty()
        command = [sys.executable, "-m", "agenarc", "shell", path]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        with os.fdopen(ours, "r+b", buffering=0) as terminal, ExitStack() as on_leaving:
            on_leaving.callback(process.kill)
            for typed in (keys, b"\x04"):
                seen = b""
                while b"agenarc> " not in seen.rpartition(b"\n")[2] or b"\n" not in seen:
                    assert select([terminal], [], [], 60)[0], seen
                    seen += terminal.read(1000)
                terminal.write(typed)
            assert process.wait(20) == 0
        return seen

    assert b"<abc>" in session(b"bc\x01a\n")  # Ctrl-A goes to the start of the line.
    assert b"<abcd>" in session(b"\x10d\n")  # Ctrl-P brings back the line before.
    assert (home / ".agenarc/history").stat().st_mode & 0o077 == 0


def test_info_says_when_a_bundle_runs_with_the_users_rights(bundle, cli):
    bundle([script("dev", "1", script_trust_level="developer")], name="p/sub/c.agrc")
    manifest = {"name": "shop", "author": "The shop"}
    path = bundle(
        [START, node("c", "SubGraph", bundle="c.agrc")],
        "start.payload > c",
        name="p",
        manifest=manifest,
    )
    out = cli("info", path).out
    for text in (
        "Name: shop",
        "[SubGraph] c",
        "outputs: result",
        "start.payload -> c",
        "your rights",
    ):
        assert text in out
    assert "your rights" not in cli("info", FIRST).out


def test_f25_pack_is_reproducible_and_leaves_out_what_is_private(tmp_path, cli):
    source = shutil.copytree(EXAMPLES / "translator.agrc", tmp_path / "t.agrc")
    assert cli("pack", source).code == 0
    first = (tmp_path / "t.packed.agrc").read_bytes()
    for name in (".env", "sub/translate.agrc/.env.local", "scripts/__pycache__/x.pyc", ".git/HEAD"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("private")
    os.utime(source / "flow.json", (1e9, 1e9))
    for _ in range(2):
        cli("pack", source, source / "out")
    assert (source / "out.agrc").read_bytes() == first
    with zipfile.ZipFile(io.BytesIO(first)) as archive:
        assert len(archive.namelist()) == len(set(archive.namelist())) == 5
    tape = EXAMPLES / "translator.tape.yaml"
    done = cli(
        "run", tmp_path / "t.packed.agrc", "-i", '{"payload": "Good morning"}', "--tape", tape
    )
    assert done.out == "Bonjour\nGuten Morgen\n"


def test_pack_embeds_children_from_anywhere_at_any_depth(bundle, tmp_path, cli):
    deep = bundle([script("s", "'deep'")], name="lib/deep.agrc")
    bundle([node("c", "SubGraph", bundle=str(deep))], name="lib/a/same.agrc")
    bundle([script("s", "'b'")], name="lib/b/same.agrc")
    children = [node(name, "SubGraph", bundle=f"../lib/{name}/same.agrc") for name in "ab"]
    assert cli("pack", bundle(children, name="app")).code == 0
    shutil.rmtree(tmp_path / "lib")
    answer = json.loads(cli("run", tmp_path / "app.agrc").out)
    assert [answer[name]["result"] for name in "ab"] == ["deep", "b"]


def test_f25_pack_refuses_what_would_lose_or_leak_data(bundle, tmp_path, cli):
    path = bundle([START])
    (precious := tmp_path / "notes.agrc").write_text("notes")
    assert cli("pack", tmp_path / "missing").code == 2
    assert (cli("pack", path, precious).code, precious.read_text()) == (2, "notes")
    (path / "link").symlink_to(precious)
    done = cli("pack", path)
    assert (done.code, "leaves the bundle" in done.err) == (2, True)


def test_init_without_prompts(cli, start_provider, type_in, tmp_path):
    server = start_provider()
    options = ["--provider", "local", "--base-url", server.url, "--model", "tiny"]
    type_in("typed-key-0123456789")
    done = cli("init", *options, "--api-key", "-", "--check", "--example", tmp_path / "a.agrc")
    assert (done.code, "typed-key" in done.out) == (0, False)
    assert config_path().stat().st_mode & 0o777 == 0o600
    assert cli("run", tmp_path / "a.agrc", "-i", HELLO).out == "re: Hello!\n"
    assert [h["authorization"] for h in server.headers] == ["Bearer typed-key-0123456789"] * 2
    assert "--force" in cli("init", *options).err


def test_init_keeps_what_is_there(cli, start_provider):
    server = start_provider()
    config_path().parent.mkdir()
    config_path().write_text(before := "# mine\nplugins: {qq: {token: abc}}\n")
    options = ["--provider", "local", "--base-url", server.url, "--model", "tiny"]
    server.answer = lambda body: 401
    assert (cli("init", *options, "--check").code, config_path().read_text()) == (1, before)
    assert cli("init", *options).code == 0
    assert get_config().get("plugins.qq.token") == "abc"
    assert config_path().with_suffix(".yaml.bak").read_text() == before
    assert config_path().stat().st_mode & 0o777 == 0o600


def test_init_asks_its_questions(cli, start_provider, type_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    type_in("local", start_provider().url, "", "tiny", "y", "y")
    assert cli("init").code == 0
    assert cli("run", "my_agent.agrc", "-i", HELLO).out == "re: Hello!\n"
    type_in()
    assert "--provider" in cli("init").err


@pytest.mark.parametrize("page", ["reference/flows.md", "guides/running-flows.md"])
def test_the_manuals_transcripts_are_true(cli, tmp_path, monkeypatch, page):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / page).read_text()
    for name, content in re.findall(r"`([\w./]+\.json)`:\n\n```json\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    assert check_transcripts(cli, text)


def test_the_manuals_python_runs_and_keeps_off_the_disk(monkeypatch, home):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs/guides/running-flows.md").read_text()
    (source,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(source, {})
    assert list(home.iterdir()) == []


def test_the_cli_package_runs_as_a_module():
    output = subprocess.check_output([sys.executable, "-m", "agenarc.cli", "--version"], text=True)
    assert output.startswith("agenarc ")
