"""The Tests panel, through the server's calls."""

from typing import get_args

import pytest

from agenarc.reports import CaseResult, Cell, Survival
from agenarc.visualization.findings import sweep_of
from agenarc.visualization.testing import _start_of
from tests.ide.driving import Asked, Refused, scripted_bundle, snapshot
from tests.upstream import saying

pytestmark = pytest.mark.server

HELLO = "tests/hello.case.yaml"


def test_a_changed_prompt_is_accepted_and_recorded_again_in_place(connect, example, provider):
    bundle = example()
    client = connect(bundle)
    for text in ("Hello!", "What did I say?", "What did I say then?"):
        client.say(text)
    assert client("save_case")["case"] == HELLO
    (case := bundle / HELLO).write_text("# Checked.\n" + case.read_text())
    (prompt := bundle / "prompts/system.pt").write_text("Be curt.")
    assert client.test() == {HELLO: "failed"}
    (failure,) = client("test_details", id=HELLO)["replay"]["failures"]
    assert any(span["side"] == "new" and "curt" in span["text"] for span in failure["spans"])

    prompt.write_text("Be rude.")
    with pytest.raises(Refused, match="Run them first"):
        client("start_tests", task="accept", ids=None)
    prompt.write_text("Be curt.")
    assert client.test("accept") == {HELLO: "passed"}
    assert client.outcome["text"].startswith("Accepted 3 turns")

    with pytest.raises(Asked, match="Record live"):
        client("start_tests", task="record", ids=[HELLO])
    assert provider.requests == []
    provider.answers(saying('Say "{{hi}}"\nnow'), saying("You said hello."), saying("no"))
    assert client.test("record", [HELLO], answers=["all"]) == {HELLO: "failed"}
    assert client.cases()[HELLO]["replay"]["canExpect"]
    assert client.test("expect", [HELLO]) == {HELLO: "passed"}
    assert len(provider.requests) == 3
    assert case.read_text().startswith("# Checked.\n")
    assert sorted(path.name for path in bundle.glob("tests/*.yaml")) == [
        case.name,
        "hello.tape.yaml",
    ]


def test_saving_the_same_messages_again_asks_whether_to_replace_the_test(connect, example):
    bundle = example()
    client = connect(bundle)
    client.say("Hello!")
    client("save_case")
    (bundle / "prompts/system.pt").write_text("Be curt.")
    client("reset")
    client.say("Hello!")
    before = snapshot(bundle)
    with pytest.raises(Asked, match="Replace the test"):
        client("save_case")
    assert snapshot(bundle) == before
    assert client("save_case", answers=["replace"])["case"] == HELLO
    assert "Be curt." in (bundle / "tests/hello.tape.yaml").read_text()
    client("reset")
    client.say("Hello!")
    assert client("save_case", answers=["both"])["case"] == "tests/hello-2.case.yaml"


def test_each_row_and_variant_has_a_verdict_until_its_files_change(connect, tmp_path):
    bundle = scripted_bundle(tmp_path / "a.agrc", "input.upper()")
    (tests := bundle / "tests").mkdir()
    (rows := tmp_path / "rows.csv").write_text("id,say,want\na,x,X\nb,y,Z\n")
    steps = "steps: [{chat: '{{say}}', expect: {reply: '{{want}}'}}]"
    (tests / "rows.case.yaml").write_text(
        f"target: {{flow: ..}}\nrows: ../../rows.csv\nvariants: {{v: {{}}, w: {{}}}}\n{steps}\n"
    )
    (bundle / "rows.case.yaml").write_text(
        "target: {flow: .}\nsteps: [{chat: a, expect: {reply: A}}]\n"
    )
    (bundle / "rows.takes").mkdir()
    for take in ("rows.tape.yaml", "rows.takes/2.tape.yaml"):
        (bundle / take).write_text("version: 1\nturns: []\n")
    (tests / "broken.case.yaml").write_text("target: {flow: ..}\nstep: []\n")
    client = connect(bundle)
    problems = {file["name"]: file["problem"] for file in client("tests")["files"]}
    assert "step" in problems["tests/broken.case.yaml"]
    assert len(client.cases()) == 5

    chosen = ["rows.case.yaml", "tests/rows.case.yaml::a[w]", "tests/rows.case.yaml::b[v]"]
    assert client.test(ids=chosen) == dict(zip(chosen, ["passed", "passed", "failed"], strict=True))

    takes = client("test_details", id=chosen[0])["replay"]["takes"]
    assert [take["verdict"] for take in takes] == ["passed", "passed"]

    def current():
        return [client.cases()[case]["replay"]["isCurrent"] for case in chosen[:2]]

    (bundle / "flow.layout.json").write_text("{}")
    (tests / "broken.case.yaml").unlink()
    assert current() == [True, True]
    rows.write_text(rows.read_text().replace("x,X", "q,X"))
    assert current() == [True, False]
    scripted_bundle(bundle, "input.lower()")
    assert current() == [False, False]
    scripted_bundle(bundle, "input.upper()")
    assert current() == [True, False]

    client("start_tests", task="run", ids=None)
    client("stop_tests")
    assert "stopped" in client("tests")["outcome"]["text"]


def test_a_verdict_rests_on_hidden_files_and_on_what_lies_outside_the_bundle(connect, tmp_path):
    (library := tmp_path / "project/library").mkdir(parents=True)
    script = (
        f"import sys\nsys.path.append({str(library)!r})\nimport greeting\nresult = greeting.TEXT"
    )
    bundle = scripted_bundle(library.parent / "a.agrc", script, script_trust_level="developer")
    (module := library / "greeting.py").write_text("TEXT = 'Hi'")
    (data := tmp_path / "elsewhere.txt").write_text("Hi")
    (bundle / "hooks.py").write_text(f"def read(*_):\n    open({str(data)!r}).close()\n")
    (bundle / "a.case.yaml").write_text(
        "target: {flow: .}\nsetup: hooks:read\nsteps: [{chat: a, expect: {reply: Hi}}]\n"
    )
    client = connect(bundle)
    assert client.test() == {"a.case.yaml": "passed"}, client("test_details", id="a.case.yaml")

    def is_current():
        return client.cases()["a.case.yaml"]["replay"]["isCurrent"]

    for bystander in (bundle / ".flow.json.swp", library / "notes.md"):
        bystander.write_text("Unrelated")
    assert is_current()
    for new in (bundle / ".prices", bundle / ".env", library.parent / "agenarc.yaml"):
        new.write_text("# New")
        assert not is_current(), new
        new.unlink()
        assert is_current()
    for file in (module, data):
        before = file.read_text()
        file.write_text("TEXT = 'Bye'")
        assert not is_current(), file
        file.write_text(before)
        assert is_current()

    # The run may see either text, so its verdict holds for neither.
    before = (flow := bundle / "flow.json").read_text()
    with client.updates() as updates:
        client("start_tests", task="run", ids=None)
        client("tests")
        flow.write_text(before + "\n")
        next(update for update in updates if not client("tests")["busy"])
    flow.write_text(before)
    assert not is_current()


def test_a_tape_is_renamed_with_its_takes(connect, tmp_path):
    bundle = scripted_bundle(tmp_path / "a.agrc", "input")
    for name in ("a.tape.yaml", "a.takes/2.tape.yaml", "a.rows/x.tape.yaml", "c.takes/2.tape.yaml"):
        (bundle / name).parent.mkdir(exist_ok=True)
        (bundle / name).write_text("version: 1\nturns: []\n")
    client, before = connect(bundle), snapshot(bundle)
    client("choose", mode="tape", tape="a.takes/2.tape.yaml")
    for unfit in ("c.tape.yaml", "a.txt", "a.takes/3.tape.yaml"):
        with pytest.raises(Refused, match=r"\.takes|\.rows"):
            client("rename", path="a.tape.yaml", to=unfit)
    assert snapshot(bundle) == before

    moved = client("rename", path="a.tape.yaml", to="tests/b.tape.yaml")
    assert moved == [["a.rows", "tests/b.rows"], ["a.takes", "tests/b.takes"]]
    assert client.session["tape"] == "tests/b.takes/2.tape.yaml"
    client("rename", path="tests/b.tape.yaml", to="a.tape.yaml")
    assert snapshot(bundle) == before


def test_a_verdict_never_goes_to_a_case_of_the_same_name_in_another_folder():
    paths = {"/b/tests/tests/z.case.yaml", "/b/tests/z.case.yaml"}
    assert _start_of(["tests/z.case.yaml", "z.case.yaml"], paths) == "/b/tests/"


@pytest.mark.parametrize("outcome", get_args(Survival))
def test_every_outcome_of_a_sweep_has_its_words(outcome):
    cell = Cell("call-2", "429", outcome, "Why.", "agenarc lab run")
    (group,) = sweep_of(CaseResult(id="a", title="a", verdict="passed", evidence="", sweep=[cell]))
    assert group["items"][0]["text"].startswith("At model call 2, the provider answers")
    assert (group["tone"] == "failed") == (outcome == "broken")
