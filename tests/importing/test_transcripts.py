"""Lists of messages, and all that an import does whichever kind of file it reads."""

import json
import re
from itertools import count

import pytest
import yaml

from agenarc.cases import import_cases, load_cases
from tests.importing.conftest import Desk, assistant, failures_in
from tests.support import ROOT, calling, result, system, user

SENCHA = '{"tea": "sencha", "price": 9.5}'
ASKING = calling("c1", name="price", arguments='{"tea": "sencha"}')
TALK = [system("Sell tea."), user("Sencha?"), ASKING, result("c1", SENCHA), assistant("9.50.")]
TURNS = [
    {"call": [{"name": "price", "args": {"tea": "sencha"}}]},
    {"results": [SENCHA], "say": "9.50."},
]
STEP = {
    "chat": "Sencha?",
    "expect": {"tools": [{"name": "price", "args": {"tea": "sencha"}}], "reply": "9.50."},
}
AWKWARD = [
    *("{{name}}", "{{", "\\{{a}}", "\\\\{{", "{{{a}}}", "{{{{work}}}}", "${HOME}", "a }} b"),
    *("no", "null", "~", "1e3", "010", "12:30", "2024-05-15", "- a", "a: b", "# c", "!!set", "*a"),
    *(" a ", "a\n", "\n a\n\n", "a \nb\t", "a\r\nb", "---\na", "\x1b[31m\x00", "a\x85\u2028茶🍵"),
    *('{"contains": "x"}', "[1]"),
]
KEY = "tk9Zq81LmW0pXc47Rv"


def lines(*records, end="\n"):
    return "".join(json.dumps(record) + end for record in records).encode()


def record(name, *messages, **fields):
    return {"id": name, "messages": messages, **fields}


def noting(name, text, args):
    """The text is what the user says, what the tool is given and answers, and the reply."""
    call = calling("c1", name="note", arguments=json.dumps(args))
    return record(name, user(text), call, result("c1", text), assistant(text))


def pricing(tea, price, question="Price?"):
    call = calling("c1", name="price", arguments=json.dumps({"tea": tea}))
    answer = json.dumps({"tea": tea, "price": price}) if price else "Error: no such tea"
    return [user(question), call, result("c1", answer), assistant(f"It is {price}.")]


RESPONSES = [
    user([{"type": "input_text", "text": "Sencha?"}]),
    {"type": "function_call", "call_id": "c1", "name": "price", "arguments": '{"tea":"sencha"}'},
    {"type": "function_call_output", "call_id": "c1", "output": SENCHA},
    assistant([{"type": "output_text", "text": "9.50."}]),
]
BLOCKS = [
    user("Sencha?"),
    assistant([{"type": "tool_use", "id": "c1", "name": "price", "input": {"tea": "sencha"}}]),
    user([{"type": "tool_result", "tool_use_id": "c1", "content": SENCHA}]),
    assistant([{"type": "text", "text": "9.50."}]),
]
LOOSE = [
    {"role": "Human", "content": ["Sencha?"]},
    {"role": "ai", "tool_calls": [{"id": "c1", "name": "price", "args": {"tea": "sencha"}}]},
    result("c1", json.loads(SENCHA)),
    {"role": "ai", "content": "9.50."},
]
FUNCTIONS = [
    user("Sencha?"),
    {"role": "assistant", "function_call": ASKING["tool_calls"][0]["function"]},
    {"role": "function", "name": "price", "content": SENCHA},
    assistant("9.50."),
]
FORMS = {
    "a list": TALK,
    "a list of lists": [TALK],
    "a record": {"messages": TALK},
    "under any key": {"data": [{"log": {"history": TALK}}]},
    "as JSON text": [{"conversation": json.dumps(TALK)}],
    "a message a line": lines(*TALK),
    "saved on Windows": b"\xef\xbb\xbf" + lines({"messages": TALK}, end="\r\n\r\n"),
    "prompt and completion": {"prompt": TALK[:2], "completion": TALK[2:]},
    "a logged call": {"messages": TALK[:-1], "response": {"choices": [{"message": TALK[-1]}]}},
    "a request beside its response": {
        "request": {"messages": TALK[:-1]},
        "response": {"choices": [{"message": TALK[-1]}]},
    },
    "the Responses API": RESPONSES,
    "Anthropic's blocks": BLOCKS,
    "loose": LOOSE,
    "functions": FUNCTIONS,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_transcript_gives_the_same_case(desk, form):
    desk.take_in(FORMS[form])
    assert desk.turns() == TURNS
    target = {"python": "tea_agent:chat"}
    assert desk.case() == {"version": 1, "target": target, "steps": [STEP], "expect": {"calls": 2}}


def test_the_guide_shows_what_is_written(desk):
    guide = (ROOT / "docs/guides/importing.md").read_text("utf-8")
    log, case, tape, template = re.findall(r"```(?:json|yaml)\n(.*?)```", guide, re.S)
    desk.take_in(log.encode(), target="shop.agent:answer")
    assert desk.case("tea") == yaml.safe_load(case)
    assert desk.turns("tea") == yaml.safe_load(tape)["turns"]
    (desk.folder / "task.yaml").write_text(template)
    desk.take_in(log.encode(), "--template", "task.yaml", "--column", "due=id", "--force")
    assert load_cases(desk.cases / "tea.case.yaml")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Many imports, and one run of them all."""
    desk = Desk(tmp_path_factory.mktemp("played"))
    both = calling("c1", name="price", arguments='{"tea": "assam"}')
    both["tool_calls"] += calling("c2", name="price", arguments='{"tea": "sencha"}')["tool_calls"]
    assam = result("c1", '{"tea": "assam", "price": 7}')
    texts = [noting("", text, {"text": text})["messages"] for text in AWKWARD]
    records = [
        record("plain", *pricing("sencha", 9.5), user("Thanks"), assistant("Bye"), user("Bye")),
        record("tool-failed", *pricing("cola", None)),
        record("price-changed", *pricing("assam", 6)),
        record("parallel", user("Both?"), both, result("c2", SENCHA), assam, assistant("16.50")),
        record("texts", *(message for messages in texts for message in messages)),
        noting("operators", "a", {"text": "a", "not": 1, "a.b": {"min": 3}, "{{k}}": None}),
        noting("nested", "a", {"text": "a", "range": {"min": 3}, "all": [{"not": 1}], "x": None}),
        noting("secret", f"My key is {KEY}.", {"text": f"My key is {KEY}."}),
        noting("redacted", "I am ann@example.com.", {"text": "I am ann@example.com."}),
    ]
    desk.cases.mkdir()
    (desk.cases / "agenarc.yaml").write_text("redact: ['\\w+@example\\.com']")
    desk.take_in(records, SHOP_API_KEY=KEY)
    desk.take_in([record("any-result", *pricing("assam", 6))], "--any-results")
    takes = [
        {"task": "same", "messages": pricing("sencha", 9.5), "note": "{{no}}"},
        {"task": "apart", "messages": pricing("sencha", 9.5, "{{a}}?"), "note": "no"},
        {"task": "same", "messages": pricing("assam", 7), "note": "{{no}}"},
        {"task": "apart", "messages": [*pricing("sencha", 9.5), *TALK[1:]], "note": "no"},
        {"task": "same", "messages": pricing("assam", 7), "note": "{{no}}"},
    ]
    desk.take_in(takes, "--group-by", "task", "--column", "note")
    return desk, desk.results(SHOP_API_KEY=KEY)


def test_imported_cases_pass_until_a_tool_answers_otherwise(played):
    _, results = played
    assert len(results) == 12
    assert list(failures_in(results)) == ["price-changed"], failures_in(results)
    assert results["price-changed"]["ending"] == "left the tape"


def test_imported_text_stays_text(played):
    desk, results = played
    replies = [line["text"] for line in results["texts"]["transcript"] if line["role"] == "reply"]
    assert replies == AWKWARD
    assert [turn["say"] for turn in desk.turns("texts") if "say" in turn] == AWKWARD
    assert results["task-same"]["row"] == {"note": "{{no}}"}


def test_a_tool_that_failed_is_expected_to(played):
    (step,) = played[0].case("tool-failed")["steps"]
    assert step["expect"]["tools"] == [{"name": "price", "args": {"tea": "cola"}, "failed": True}]


def test_takes_share_a_case_that_expects_what_held_in_all(played):
    desk, results = played
    assert [len(results[name]["takes"]) for name in ("task-same", "task-apart")] == [3, 2]
    assert desk.turns("task-same.takes/2")[0]["call"][0]["args"] == {"tea": "assam"}
    assert desk.case("task-same")["steps"] == [
        {"chat": "Price?", "expect": {"tools": {"any_order": ["price"]}}}
    ]


def test_users_who_said_different_things_are_played_from_the_tapes(played):
    desk, results = played
    assert list(desk.case("task-apart")["steps"][0]) == ["simulate"]
    said = [
        [line["text"] for line in take["transcript"] if line["role"] == "user (simulated)"][:-1]
        for take in results["task-apart"]["takes"]
    ]
    assert said == [["{{a}}?"], ["Price?", "Sencha?"]]


def test_no_secret_or_redacted_value_is_written(played):
    desk, _ = played
    written = "".join(desk.files().values())
    assert [text for text in (KEY, "ann@") if text in written] == []
    assert desk.turns("secret")[1]["say"] == "My key is __secret.SHOP_API_KEY__."
    assert desk.command("tape", "check", "cases", SHOP_API_KEY=KEY).returncode == 0


def test_a_secret_is_hidden_wherever_it_turns_up(desk):
    token = json.dumps({"access_token": KEY})
    messages = [user(f"Use {KEY}"), ASKING, result("c1", token), assistant(f"Used {KEY}")]
    shaped = "sk-" + "proj-Zx81QwErTy55UiOpAs09DfGhJk"
    log = [record(KEY, *messages, user(shaped), assistant("No."), note=f"of {KEY}")]
    said = desk.take_in(log, "--column", "note")
    everything = (said + json.dumps(desk.files())).lower()
    assert [text for text in (KEY, shaped) if text.lower() in everything] == []
    assert "Secrets or redacted data were replaced" in said


def test_ids_become_names_that_are_safe_and_apart(desk):
    ids = ["../../up", "A", "a", "a-2", "con", "_shared", "x::y[z]", "???", "茶" * 300, 7, "-k"]
    desk.take_in([record(name, *TALK) for name in ids])
    names = [name.removesuffix(".case.yaml") for name in desk.files() if ".case." in name]
    plain = {"up", "a", "a-2", "a-2-2", "case-con", "case-_shared", "x-y-z", "case", "7", "k"}
    (long,) = set(names) - plain
    assert (len(names), len(long.encode()) < 200) == (len(ids), True)
    assert {path.name for path in desk.folder.iterdir()} == {"cases", "log.json", "tea_agent.py"}


@pytest.mark.parametrize(
    "there",
    [
        "b.case.yaml",
        "b.case.yml",
        "b.tape.yaml",
        "b.takes/2.tape.yaml",
        "b.rows/1.tape.yaml",
        "b.variants/small.tape.yaml",
    ],
)
def test_nothing_is_written_if_a_file_is_in_the_way(desk, there):
    (desk.cases / there).parent.mkdir(parents=True)
    (desk.cases / there).write_text("mine")
    assert f"{there}: already exists" in desk.refusal([record("a", *TALK), record("b", *TALK)])


def test_forcing_an_import_leaves_no_old_take_to_play_and_loses_nothing(desk, home):
    desk.take_in([record("a", *TALK), record("a", *pricing("assam", 7))], "--group-by", "id")
    old = set(desk.files().values())
    said = desk.take_in([record("a", *TALK)], "--group-by", "id", "--force")
    assert list(desk.files()) == ["id-a.case.yaml", "id-a.tape.yaml"]
    copies = list(home.rglob("*.yaml"))
    assert ({path.read_text("utf-8") for path in copies}, len(old)) == (old, 3)
    assert str(copies[0].parent) in said


def test_it_says_what_it_left_out_and_what_the_file_lacked(desk):
    picture = user([{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {}}])
    log = [
        record("a", assistant("Welcome!"), picture, assistant("Sencha."), user("Thanks")),
        record("b", user("Hello?")),
        record("c", user("Hi"), {"role": "narrator", "content": "Later"}),
        {"id": "d"},
    ]
    said = desk.take_in(log)
    assert said.startswith("Wrote 1 case and 1 tape")
    for part in (
        "has an answer. (record 2)",
        "the role 'narrator'. (record 3)",
        "no list of messages. (record 4)",
        "left out: image_url. (a)",
        "before the user's first message is left out. (a)",
        "last message has no answer",
        "No token counts",
    ):
        assert part in said
    assert "# No token counts" in desk.files()["a.tape.yaml"]


def test_a_template_takes_the_place_of_the_proposals(desk):
    (desk.folder / "t.yaml").write_text("target: {python: 'a:b'}\nexpect: {reply: '{{due}}'}")
    log = [record("a", *TALK, task={"answer": "9.50."})]
    desk.take_in(log, "--template", "t.yaml", "--column", "due=task.answer", target=None)
    assert desk.case() == {
        "version": 1,
        "target": {"python": "a:b"},
        "rows": [{"due": "9.50."}],
        "steps": [{"chat": "Sencha?"}],
        "expect": {"reply": "{{due}}"},
    }


@pytest.mark.parametrize(("last", "steps"), [("Bye. STOP", 1), ("And assam?", 2)])
def test_a_last_message_is_sent_unless_it_has_the_stop_word(desk, last, steps):
    desk.take_in([*TALK, user(last)], "--stop-word", "STOP")
    assert [step["chat"] for step in desk.case()["steps"]] == ["Sencha?", last][:steps]


def test_a_case_without_a_target_cannot_pass(desk):
    assert "will not load until" in desk.take_in(TALK, target=None)
    done = desk.command("lab", "run", "cases")
    assert (done.returncode, "target" in done.output) == (2, True)


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("tea_agent.py:chat", {"python": "../tea_agent.py:chat"}),
        ("{command: [node, a.js]}", {"command": ["node", "a.js"]}),
    ],
)
def test_a_target_is_written_as_the_cases_see_it(desk, written, target):
    desk.take_in(TALK, target=written)
    assert desk.case()["target"] == target


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (b"", [], "holds no conversation"),
        ({"a": [1]}, [], "holds no conversation"),
        (lines(TALK, TALK) + b'{"messages": [', [], "log.json:3:"),
        (b"role,content\nuser,hi", [], "log.json:1:"),
        (json.dumps(TALK).encode("utf-16"), [], "Save it as UTF-8"),
        (b"[" * 500 + b"]" * 500, [], "nested"),
        (b"[" * 100_000, [], "nested"),
        ([user("Hello?")], [], "No message of a user has an answer"),
        ([record("a", *TALK, task=1)], ["--group-by", "tsak"], "Did you mean 'task'"),
        ([record("a", *TALK, task=None)], ["--group-by", "task"], "record 1 has no 'task'"),
        ([record("a", *TALK[1::3])] * 1001, ["--group-by", "id"], "over 1,000"),
        ([user("Hi"), calling("c1", name=None)], [], "A tool call has no name"),
        ([record("a", *TALK)], ["--column", "a.x", "--column", "b.x"], "Two columns"),
        (
            [record("a", *TALK, n=1), record("a", *TALK, n=2)],
            ["--group-by", "id", "--column", "n"],
            "'n' differs between record 1 and record 2",
        ),
    ],
    ids=map(str, count()),
)
def test_a_file_that_cannot_be_imported_says_why(desk, data, options, reason):
    assert reason in desk.refusal(data, *options)


def test_python_gets_what_was_written(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(lines(TALK, [user("Hello?")]))
    imported = import_cases(tmp_path / "log.jsonl", tmp_path, target="a:b")
    assert (imported.cases, imported.takes) == ([tmp_path / "log-1.case.yaml"], 1)
    assert list(imported.left_out.values()) == [["record 2"]]
