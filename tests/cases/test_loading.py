import json

import pytest
from jsonschema import Draft202012Validator

from agenarc.cases import load_cases
from agenarc.errors import FileError
from tests.cases.conftest import chat
from tests.support import ROOT, read_yaml

PYTHON = "target: {python: 'agents:echo'}\n"


def step(expect):
    return f"{PYTHON}steps:\n  - chat: hi\n    expect: {expect}\n"


def load(tmp_path, text):
    (path := tmp_path / "a.case.yaml").write_text(text, "utf-8")
    return load_cases(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (step("{stat: {a: 1}}"), "4: steps[0].expect: unknown key 'stat'. Did you mean 'state'?"),
        (step("{reply: {contians: a}}"), "Did you mean 'contains'?"),
        (step("{json: {a: {contain: a}}}"), "Did you mean 'contains'?"),
        (step("{tools: {in_ordr: [a]}}"), "Did you mean 'in_order'?"),
        (step("{tools: [{name: a, arg: {}}]}"), "Did you mean 'args'?"),
        (f"{PYTHON}steps: [{{chat: hi}}]", "the case expects nothing"),
        (step("{}"), "this expects nothing"),
        (step("{reply: }"), "reply has no value"),
        (step("{reply: {contains: ''}}"), "could never fail"),
        (step("{reply: {matches: '('}}"), "not a regular expression"),
        (step("{json: {schema: {type: 3}}}"), "not a JSON Schema"),
        (step("{json: {schema: {items: {requird: [a]}}}}"), "Did you mean 'required'?"),
        (step("{json: {'a[': 1}}"), "not a JMESPath expression"),
        (step("{status: idle}"), "4: steps[0].expect.status: this is for a flow or service"),
        (step("{path: [a]}"), "this is for a flow target"),
        (step("{http: 200}"), "only a request step"),
        (step("{state: {a: 1}}"), "the target's `state`"),
        (step("{reply: '{{nme}}'}") + "rows: [{name: a}]", "Did you mean 'name'?"),
        (step("{reply: a}") + "  - confirm: true", "this is for a flow or service target"),
        (step("{reply: a}") + "  - {chat: a, restart: true}", "exactly one of"),
        (step("{reply: a}") + "rows: []", "nothing would run"),
        (step("{reply: a}") + "rows: [{id: a}, {id: a}]", "given twice"),
        (step("{reply: a}") + "version: 2", "version"),
        (step("{reply: a}") + "tape: {turns: [{sey: a}]}", "Did you mean 'say'?"),
        (
            step("{reply: a}").replace("python", "pyhton"),
            "1: target: unknown key 'pyhton'. Did you",
        ),
        (step("{reply: a}").replace("}", ", flow: a}", 1), "needs exactly one of"),
        (step("{reply: a}").replace("}", ", stat: a}", 1), "Did you mean 'state'?"),
        (step("{reply: a}").replace("python", "flow"), "target.flow: there is no agents:echo"),
        (
            step("{reply: a}").replace("{python", "{output: a, service"),
            "target.output: this is for",
        ),
        (step("{tools: [a]}").replace("chat: hi", "request: {path: 'http://a'}"), "step has none"),
        (step("{reply: a}") + "expect: {error: a}", "belongs to the step that fails"),
        (step("{reply: a}") + "copy: [absent]", "there is no absent"),
    ],
)
def test_a_bad_case_names_its_place_and_cause(tmp_path, text, message):
    with pytest.raises(FileError) as caught:
        load(tmp_path, text)
    assert message in str(caught.value)


def test_text_that_looks_like_a_number_stays_as_typed(tmp_path):
    (case,) = load(tmp_path, step("{reply: {contains: 1.50}}") + "env: {PORT: 080}")
    assert (case.spec.steps[0].expect["reply"].root, case.spec.env) == (
        {"contains": "1.50"},
        {"PORT": "080"},
    )


def rows_of(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    text = step("{reply: '{{question}} {{answer}}'}") + f"rows: {name}"
    return [case.row for case in load(tmp_path, text)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer\n"Ça, va?",oui\n2+2,4\n'),
        ("a.csv", '\ufeffquestion,answer\r\n"Ça, va?",oui\r\n,\r\n\r\n2+2,4'),
        ("a.csv", "Question ; Answer;;\r\nÇa, va?;oui;;\r\n;;;\r\n2+2;4;;\r\n"),
        ("a.csv", "sep=;\nquestion;answer\nÇa, va?;oui\n2+2;4\n"),
        ("a.tsv", "question\tanswer\nÇa, va?\toui\n2+2\t4\n"),
        (
            "a.jsonl",
            '\ufeff{"question": "Ça, va?", "answer": "oui"}\r\n\r\n'
            '{"question": "2+2", "answer": "4"}',
        ),
    ],
)
def test_rows_as_people_save_them(tmp_path, name, content):
    expected = [{"question": "Ça, va?", "answer": "oui"}, {"question": "2+2", "answer": "4"}]
    assert rows_of(tmp_path, name, content) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "question,answer\nÇa,oui".encode("cp1252"), "a.csv:2: is not UTF-8"),
        ("a.csv", "question,answer\na,b,c", "a.csv:2: has 3 cells"),
        ("a.csv", 'question,answer\n"a,b', "Check the quotes"),
        ("a.csv", "question,answer,answer\na,b,c", "given twice"),
        ("a.csv", "question,anwser\na,b", "Did you mean 'anwser'?"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"question": "a", "answer": 1}\n[1]', "a.jsonl:2"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_bad_rows_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(FileError) as caught:
        rows_of(tmp_path, name, content)
    assert message in str(caught.value)


def test_what_cannot_run_exits_2_and_leaves_no_old_report(suite):
    assert "There is no case in '.'" in suite.run().stderr
    suite.add("good", "echo", chat(reply="hi"))
    assert suite.run().returncode == 0
    for options, target, message in [
        ((), "god.case.yaml", "Did you mean 'good.case.yaml'?"),
        ((), "agents.py", "is not a case"),
        ((), "good.case.yaml::7", "There is no case"),
        (("--shard", "3/2"), ".", "--shard is I/N"),
        (("--app", "a:b"), ".", "--app applies to labs"),
        (("--sweep",), "c1", "--sweep applies to cases"),
        (("--report", "jnit=a"), ".", "Did you mean 'junit'?"),
        (("--baseline", "agents.py"), ".", "is not a JSON report"),
    ]:
        done = suite.run(*options, target=target)
        assert (done.returncode, message in done.stderr) == (2, True), done.output
        assert not hasattr(done, "report")
    suite.add("absent", "ehco", chat(reply="hi"))
    done = suite.run()
    assert (done.returncode, done.checks["good"]["verdict"]) == (2, "passed")
    assert "Did you mean 'echo'?" in done.stdout
    suite.write("broken.case.yaml", step("{rply: a}"))
    for options in ((), ("-j2",)):
        done = suite.run(*options)
        assert (done.returncode, "broken.case.yaml:4" in done.stderr) == (2, True), done.output


def test_the_published_schema_is_current_and_tells_good_cases_from_bad(suite):
    published = json.loads((ROOT / "schemas/case.schema.json").read_text())
    assert json.loads(suite.lab("schema").stdout) == published
    fits = Draft202012Validator(published).is_valid
    examples = list(map(read_yaml, ROOT.glob("examples/suites/*/*.case.yaml")))
    assert examples
    assert all(map(fits, examples))
    for expect, is_good in (
        ({"tools": ["a"]}, True),
        ({"tols": ["a"]}, False),
        ({"tools": 1}, False),
    ):
        assert fits(examples[0] | {"expect": expect}) == is_good
