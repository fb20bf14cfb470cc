import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc import AgenArcError, play
from agenarc._base.documents import MAX_FILE_BYTES, fits_yaml, format_yaml, parse_yaml, tighten
from tests.support import ROOT, agenarc_in_process, ask, chat, openai_client, read_yaml
from tests.tape.sdks import offering

AS_TYPED = ["no", "12:30", "你好，世界", "1.10", "007", "True", "1e3", "2026-01-01", "0x1F", "42"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_plays_as_typed(tmp_path, encoding, newline):
    turns = "".join(f"- when: {{user: {text}}}\n  say: {text}\n" for text in AS_TYPED)
    tape = tmp_path / "typed.tape.yaml"
    tape.write_text(f"version: 1\nturns:\n{turns}- say: |\n    a\n    b\n", encoding, None, newline)
    with play(tape, intercept=False) as player:
        answers = [ask(openai_client(player), text) for text in [*AS_TYPED, "last"]]
    assert answers == [*AS_TYPED, "a\nb\n"]


def test_arguments_keep_their_types(write_tape):
    tape = write_tape("call: [{name: a, args: {n: 7, zip: 01234, ok: no, on: true, at: 12:30}}]")
    with play(tape, intercept=False) as player:
        call = (
            chat(openai_client(player), "Hi", tools=offering("a")).choices[0].message.tool_calls[0]
        )
    expected = {"n": 7, "zip": "01234", "ok": "no", "on": True, "at": "12:30"}
    assert json.loads(call.function.arguments) == expected


def test_anchors_and_merges_work(write_tape):
    with play(write_tape("&a {say: hi}", "{<<: *a, times: 2}"), intercept=False) as player:
        assert [ask(openai_client(player), "?") for _ in range(3)] == ["hi"] * 3


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(30)
)
ALIAS_LADDER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))
MALFORMED = {
    "unknown key": ("turns:\n- say: a\n- sya: b", ":3: turns[1]: unknown key 'sya'. Did you mean"),
    "unknown condition": ("turns:\n- {when: {usr: a}, say: b}", "Did you mean 'user'?"),
    "empty condition": ("turns:\n- {when: {user: }, say: b}", "a condition has no text"),
    "repeated key": ("turns:\n- say: a\n  say: b", ":3: the key 'say' is given twice"),
    "empty file": ("", "the key 'turns' is missing"),
    "not a mapping": ("- say: a", "expected keys and values"),
    "unquoted colon": ("turns:\n- say: Note: this", "Put quotes around text"),
    "unquoted hash": ("turns:\n- say: Order #7 shipped", "would cut this text short"),
    "tabs": ("turns:\n\t- say: a", "not tabs"),
    "no reply": ("turns:\n- when: {user: a}", "a turn needs say, think, call or error"),
    "reply and error": ("turns:\n- {say: a, error: timeout}", "not both"),
    "bad status": ("turns:\n- error: 200", "expected a status from 400 to 599"),
    "newer version": ("version: 3\nturns: []", "Upgrade AgenArc"),
    "two documents": ("turns: []\n---\nturns: []", "several documents"),
    "python tag": ("turns: !!python/object:os.system x", "is not supported"),
    "NUL": ("turns:\n- say: a\0b", ":2: holds a control character"),
    "deep blocks": ("- " * 200_000 + "x", "nested deeper than the limit"),
    "deep brackets": ("[" * 200_000, "nested deeper than the limit"),
    "deep aliases": (ALIAS_LADDER, "nested deeper than the limit"),
    "alias bomb": (ALIAS_BOMB, "aliases expand to over the limit"),
    "own alias": ("turns: &a [*a]", "refers to nothing above"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_tape_names_its_cause(tmp_path, name):
    text, cause = MALFORMED[name]
    tape = tmp_path / "bad.tape.yaml"
    tape.write_text(text)
    with pytest.raises(AgenArcError) as caught, play(tape, intercept=False):
        pass
    assert str(caught.value).startswith(str(tape))
    assert cause in str(caught.value)
    assert caught.value.exit_code == 2


def test_check_reports_every_bad_tape_of_a_folder(tmp_path, write_tape):
    write_tape("say: a", name="good")
    write_tape("{say: a, times: any}", "say: b", name="shadowed")
    (tmp_path / "utf16.tape.yaml").write_text("turns: []", "utf-16")
    with (tmp_path / "huge.tape.yaml").open("w") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    done = agenarc_in_process("tape", "check", tmp_path, tmp_path / "absent.tape.yaml")
    assert done.returncode == 2
    assert "good.tape.yaml: ok, 1 turn" in done.stdout
    for cause in ("turn 2 can never play", "Save it as UTF-8", "over the limit", "no such file"):
        assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_check_does_not_pass_a_folder_without_tapes(tmp_path):
    assert agenarc_in_process("tape", "check", tmp_path).returncode == 2


def test_show_lists_turns_and_keeps_text_as_text(write_tape):
    tape = write_tape("{when: {user: a}, call: [{name: f, args: {x: 1}}]}", 'say: "\\e[2J[b]"')
    assert agenarc_in_process("tape", "show", tape).stdout.splitlines()[1:] == [
        '   1  user has "a"',
        '      -> call f({"x": 1})',
        "   2  in order",
        '      -> say "\\u001b[2J[b]"',
    ]


def test_the_published_schema_is_current_and_fits_the_tapes():
    published = json.loads((ROOT / "schemas/tape.schema.json").read_text())
    assert published == json.loads(agenarc_in_process("tape", "schema").stdout)
    validator = jsonschema.Draft202012Validator(published)
    for tape in (ROOT / "tapes").rglob("*.tape.yaml"):
        validator.validate(read_yaml(tape))
    assert not validator.is_valid({"turns": [{"sya": "x"}]})


TRICKY = st.sampled_from([*AS_TYPED, "null", "", "~", ".5", "-1", " a\n", "a #b", "<<", "a\u2028b"])
TRICKY |= st.lists(st.sampled_from([*"\t\n '\":#\\😀\ue000a", "000041"]), max_size=6).map("".join)
TEXT = st.text() | TRICKY
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=10,
)


LARGE = "#" * 2**15 + "\n"  # a large file is read in another way


@given(JSON.filter(fits_yaml))
def test_written_yaml_reads_back_the_same(data):
    for text in (format_yaml({"a": data}), LARGE + format_yaml({"a": tighten(data)})):
        assert json.dumps(parse_yaml(text, ROOT)) == json.dumps({"a": data})


STARTS = ["a: ", "b: ", "a:", "c:", "- ", "- a: ", "- b:", "- - ", "-", ""]
VALUES = ["x", "1", "", "no", "a: b", "a #b", "a # b", "'q'", "'a''b'", '"\\n"', "{a: 1}", "[", "]"]
VALUES += [
    "|",
    "|+",
    "|2-",
    ">",
    "# c",
    "&n x",
    "*n",
    "!t x",
    "x ",
    "\tx",
    "x:",
    "~",
    "---",
    "\x01",
]
LINES = st.tuples(*map(st.sampled_from, (["", "", "  ", "  ", " ", "    "], STARTS, VALUES)))


@given(st.lists(LINES.map("".join), max_size=4))
def test_a_large_file_reads_as_a_small_one(lines):
    def outcome(text):
        try:
            return repr(parse_yaml(text, ROOT))
        except AgenArcError as error:
            return str(error)

    text = "".join(f"{line}\n" for line in ["top:", *lines])
    assert outcome(LARGE + text) == outcome("#\n" + text)
