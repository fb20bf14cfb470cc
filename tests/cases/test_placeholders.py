import json
import unicodedata

import pytest

from agenarc.cases import load_cases
from agenarc.cases.placeholders import fill, why_vacuous
from agenarc.errors import FileError
from tests.cases.conftest import chat, say

NAMES = [
    *("Banned (EN)", "__metadata:banned", "banned/word", "2nd banned", "a.b", "a-b", "a[0]"),
    *("禁止", "كلمة", "#", "what?", 'the "word"', "price {EUR}", "a, b; c", "two\nlines", "50%"),
]


def load(tmp_path, *given, files=(), **keys):
    for name, text in dict(files).items():
        (tmp_path / name).write_text(text, "utf-8")
    case = {"target": {"python": "a:b"}, "steps": given or [chat(reply="a")], **keys}
    (path := tmp_path / "a.case.yaml").write_text(json.dumps(case, ensure_ascii=False), "utf-8")
    return load_cases(path)


def filled(tmp_path, text, table):
    cases = load(tmp_path, chat(text, reply="a"), rows="r.csv", files={"r.csv": table})
    return [fill(text, case.row) for case in cases]


def quoted(*cells):
    return ",".join('"{}"'.format(cell.replace('"', '""')) for cell in cells) + "\n"


@pytest.mark.parametrize("name", NAMES)
def test_any_column_name_works(tmp_path, name):
    table = "Table 1\n" + quoted("other", name) + "x,TEA50\n"
    assert filled(tmp_path, f"<{{{{{name}}}}}>", table) == ["<TEA50>"]


def test_names_that_look_alike(tmp_path):
    composed, apart = "café", unicodedata.normalize("NFD", "café")
    assert filled(tmp_path, "{{a}}{{A}}", "A,a\nbig,small") == ["smallbig"]
    assert filled(tmp_path, "{{a}}", "a,A\nsmall,big") == ["small"]
    assert filled(tmp_path, "{{café}} {{a b}}", f'{apart},"A\nb"\nx,y') == ["x y"]
    both = f"{{{{{composed}}}}}{{{{{apart}}}}}"
    assert filled(tmp_path, both, f"{apart},{composed}\nx,y") == ["yx"]
    assert fill("{{café}}", {apart: 1}) == 1
    with pytest.raises(FileError, match="has no value"):
        filled(tmp_path, "{{Ab}}", "ab,AB\nx,y")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{{meta.tags[-1]}}", "b"),
        ("{{meta.tags}}", ["a", "b"]),
        ("{{meta.the key.n}}", 1),
        ("{{meta.items[*].n}}", [1, 2]),
        ("{{meta.none}}", None),
        ("{{meta.own}}", "a column"),
        ('{"n":{{meta.items[0].n}}}', '{"n":1}'),
        ("{{{meta.tags[0]}}} \\{{meta}}", "{a} {{meta}}"),
    ],
)
def test_a_place_inside_a_cell(tmp_path, text, value):
    meta = {"tags": ["a", "b"], "the key": {"n": 1}, "items": [{"n": 1}, {"n": 2}], "none": None}
    table = "Meta,meta.own\n" + quoted(json.dumps(meta), "a column")
    assert filled(tmp_path, text, table) == [value]
    assert fill(text, {"meta": meta, "meta.own": "a column"}) == value


def test_rows_that_differ_inside_a_cell_are_recorded_apart(tmp_path):
    cases = load(tmp_path, chat("{{a.b}}", reply="a"), rows=[{"a": {"b": n}} for n in (1, 2)])
    assert len({case.tape_path(recording=True) for case in cases}) == 2


@pytest.mark.parametrize("text", ["{{7*7}}", "{{}}", "{{a}", "{{ a", "{{a.c}}", "{{a.b[*].c}}"])
@pytest.mark.parametrize(
    "keys",
    [
        {"steps": [chat("HERE", reply="a")]},
        {"expect": {"reply": {"not": {"contains": "HERE"}}}},
        {"expect": {"files": {"HERE": {"equals": None}}}},
        {"env": {"A": "HERE"}},
        {"env": {"A": "HERE"}, "setup": "a:b"},
        {"title": "HERE"},
        {"fails_when": "HERE"},
        {"tape": {"turns": [say("HERE")]}},
        {"files": {"a.tape.yaml": json.dumps({"turns": [say("{{work}}"), say("HERE")]})}},
    ],
)
def test_what_cannot_be_filled_does_not_load(tmp_path, keys, text):
    with pytest.raises(FileError, match="For plain braces"):
        load(
            tmp_path,
            rows=[{"a": {"b": [{"d": 1}]}}],
            **json.loads(json.dumps(keys).replace("HERE", text)),
        )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env": {"{{a}}": "b"}}, "not filled here"),
        ({"setup": "hooks:{{a}}"}, "not filled here"),
        ({"steps": [chat(reply="a") | {"capture": {"b": "{{a}}"}}]}, "not filled here"),
        ({"title": "{{api_key}}"}, "would show a secret"),
        ({"steps": [chat("{{work}}", reply="a")]}, "write {{row.work}}"),
        ({"files": {"a.tape.yaml": "turns: [say: '{{work}}']"}}, "write {{row.work}}"),
    ],
)
def test_what_would_be_misread_does_not_load(tmp_path, keys, message):
    with pytest.raises(FileError) as caught:
        load(tmp_path, rows=[{"a": "a", "api_key": "b", "work": "Hamlet"}], **keys)
    assert message in str(caught.value)


@pytest.mark.parametrize("empty", ["", " ", None, []])
@pytest.mark.parametrize(
    ("expectation", "is_vacuous"),
    [
        ({"reply": {"not": "{{a}}"}}, True),
        ({"reply": {"matches": "^{{a}}"}}, True),
        ({"reply": {"contains": ["b", "Answer: {{a}}"]}}, True),
        ({"tools": {"never": [{"name": "b", "args": {"c": "{{a}}"}}]}}, True),
        ({"files": {"{{a}}": {"equals": None}}}, True),
        ({"rubric": "{{a}}"}, True),
        ({"reply": "{{a}}"}, False),
        ({"json": {"contains": {"note": "{{a}}"}}}, False),
    ],
)
def test_an_empty_value_may_only_be_equalled(expectation, is_vacuous, empty):
    assert bool(why_vacuous(expectation, {"a": empty})) == is_vacuous
    assert why_vacuous(expectation, {"a": 0}) is None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("q,n\na,1\nb,2\nTotal,3", "4: looks like a row of totals"),
        ("id,q,n\na,x,1\nSubtotal:,,1\nb,y,2", "3: looks like a row of totals"),
        ("q;n\na;1,5\nb;2\nSumme;3,5", "totals"),
        ("q,n\na,1\nb,2\n合计,3", "totals"),
        ("q,n\na,1\nb,2\n,3", "totals"),
        ("q,n\na,1\nb,2\nTotal (2 rows),3", "totals"),
        ("id,q,n\na,x,1 kg\nTOTAL,all of them,1 kg", "totals"),
        ("id,q,n\n1,x,1\n2,y,2\n,Total,3 items", "totals"),
        ("q,n\na,1\nb,2\nAll,3", "totals"),
        ("q,n,note\na,1,x\nb,2,y\nTotal,3,checked\nc,4,z", "4: looks like a row of totals"),
        ("q,n\ncity,km/h\na,1\nb,2", "units"),
        ("q,n\nname,in kg\na,1\nb,2", "units"),
        ("q,n\n,kg\na,1\nb,2", "2: looks like a row of units"),
        ("q,n\n,furlongs\na,1\nb,2", "units"),
        ("q,n\n(text),(EUR)\na,1", "units"),
        ("q,n\na,1\nq,n\nb,2", "3: looks like the header again"),
    ],
)
def test_a_row_for_the_reader_is_no_case(tmp_path, table, message):
    with pytest.raises(FileError, match=message):
        filled(tmp_path, "{{q}}", table)


@pytest.mark.parametrize(
    "table",
    [
        "q,n\nTotal of 1 and 4?,5\nWhat is the total,7",
        "q,n\nsum,1\nproduct,2",
        "id,q,n\na,x,1\nb,Total,1",
        "q,n\nHow many moons?,none\nAnd suns?,1",
        "q,n\n,hello\na,b",
        "q\n-\ntotal",
    ],
)
def test_a_case_that_resembles_one_is_kept(tmp_path, table):
    assert len(filled(tmp_path, "{{q}}", table)) == 2


def test_a_case_in_a_yml_file_finds_its_tape(tmp_path):
    load(tmp_path)
    (case,) = load_cases((tmp_path / "a.case.yaml").rename(tmp_path / "a.case.yml"))
    assert case.tape_path() == tmp_path / "a.tape.yaml"
    (stored := tmp_path / "a.case.yml.tape.yaml").write_text("turns: []")
    assert case.tape_path() == stored


def test_a_wait_for_a_maximum_does_not_load(tmp_path):
    with pytest.raises(FileError, match=r"write calls: \{min: N\}"):
        load(tmp_path, chat(), {"until": {"calls": 2}})


def test_a_tape_file_that_names_nothing_of_the_case_keeps_its_braces(tmp_path):
    rows = [{"country": "Peru"}]
    tape = json.dumps({"turns": [say('In Jinja, {{ user }}. In an f-string, {{"a": 1')]})
    (case,) = load(tmp_path, rows=rows, files={"a.tape.yaml": tape})
    assert case.filled_tape(case.row) is None
    with pytest.raises(FileError, match="Did you mean 'country'"):
        load(tmp_path, rows=rows, files={"a.tape.yaml": "turns: [say: 'In {{contry}}']"})


@pytest.mark.server
def test_placeholders_in_a_run(suite):
    rows = [{"id": "found", "Banned (EN)": "TEA50"}, {"id": "absent", "Banned (EN)": "PIE"}]
    rows.append({"id": "empty", "Banned (EN)": ""})
    suite.add("banned", "echo", chat("TEA50", reply={"not": "{{Banned (EN)}}"}), rows=rows)
    suite.write("file.tape.yaml", json.dumps({"turns": [say("\\{{a}} is {{row.work}}")]}))
    step = chat(reply="\\{{a}} is Hamlet")
    suite.add("file", "shop", step, rows=[{"work": "Hamlet", "n": 3}], title="On {{n}}")
    done = suite.assert_verdicts({"banned::found": "TEA50", "banned::empty": "is empty"})
    assert done.checks["banned::empty"]["ending"] == "cannot check"
    assert done.checks["file::1"]["title"] == "On 3 [1]"
    suite.write("hooks.py", "def set_up(): return {'item': 'tea'}")
    never = {"never": [{"name": "lookup", "args": {"item": "{{itme}}"}}]}
    suite.add("hook", "shop", chat(tools=never), turns=[say("Hi")], setup="hooks:set_up")
    done = suite.run(target="hook.case.yaml")
    assert (done.returncode, "Did you mean 'item'?" in done.output) == (2, True)
