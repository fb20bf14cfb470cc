"""Version 2 of the file: shown replies, hand edits, steady diffs, the store, and upgrading."""

import difflib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import play
from agenarc.errors import FileError
from agenarc.tape import (
    ErrorReport,
    Exchange,
    Reply,
    Request,
    Sent,
    Tape,
    ToolCall,
    Usage,
    encode_reply,
    read_tape,
    save_tape,
)
from agenarc.tape.file.format import MergeConflict, parse_tape, standalone_text, tape_text
from agenarc.tape.file.store import StoredValueLost, unused_values
from agenarc.tape.recording.lock import TapeLock
from agenarc.tape.wire import decode_reply, json_response
from tests.support import ROOT, agenarc_in_process, system, user
from tests.tape.sdks import DIALECTS, converse, sdk_for

HOST = "http://provider.invalid"
HERE = Path("a.tape.yaml")
RELEASED = ROOT / "tests/released/samples"
PATHS = {
    "openai-chat": ("/v1/chat/completions",) * 2,
    "openai-responses": ("/v1/responses",) * 2,
    "anthropic": ("/v1/messages",) * 2,
    "anthropic-bedrock": ("/model/m/invoke", "/model/m/invoke-with-response-stream"),
    "anthropic-vertex": ("/models/m:rawPredict", "/models/m:streamRawPredict"),
    "bedrock-converse": ("/model/m/converse", "/model/m/converse-stream"),
    "dashscope": ("/api/v1/services/aigc/text-generation/generation",) * 2,
    "gemini": (
        "/v1beta/models/m:generateContent",
        "/v1beta/models/m:streamGenerateContent?alt=sse",
    ),
    "ollama-chat": ("/api/chat",) * 2,
    "ollama-generate": ("/api/generate",) * 2,
}
RULES = "You answer questions for a tea shop.\n" + "Be brief and kind to everybody. " * 20 + "Go."
CALL = ToolCall("call_1", "price", '{"tea": "sencha"}')
ANSWER = Reply(("It costs ", "9.50 ", "euros."), "Look it up.", (CALL,), Usage(7, 5), "tool_calls")


def turn_of(dialect, stream, reply, error=None, **body):
    body = {"model": "m", "max_tokens": 9, "messages": [user("Hi")], "stream": stream} | body
    body |= {
        "anthropic-bedrock": {"anthropic_version": "1"},
        "anthropic-vertex": {"anthropic_version": "1"},
        "dashscope": {"input": {"messages": [user("Hi")]}},
        "gemini": {"contents": []},
        "openai-chat": {"stream_options": {"include_usage": True}} if stream else {},
        "ollama-generate": {"prompt": "Hi"},
    }.get(dialect, {})
    if dialect == "bedrock-converse":
        body = {"messages": [user([{"text": "Hi"}])]}
    headers = {"x-dashscope-sse": "enable"} if stream else {}
    request = Request("POST", HOST + PATHS[dialect][stream], headers, json.dumps(body).encode())
    assert request.dialect.name == dialect
    return Exchange(Sent.of(request), encode_reply(reply, request, error))


def saying(text, *messages, **body):
    reply = Reply((text[:3], text[3:]), finish="stop", id="r")
    return turn_of("openai-chat", True, reply, messages=list(messages), **body)


def edited(turn, old, new):
    text = tape_text(Tape([turn]))
    assert old in text
    return parse_tape(text.replace(old, new, 1), HERE).turns[0]


def changed_lines(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line[1:].strip() for line in lines if line[0] == "+" and line[:3] != "+++"]


ODD = ["~", "~|", "~*", "~{say 1}", ", ", " \n", "\n", "\t", "\r\n", '"', "'", "\\", ": ", " #"]
TEXT = st.lists(
    st.text(max_size=4) | st.sampled_from([*ODD, "é", "😀", "<", "/", "no"]), max_size=4
)
TEXT = TEXT.map("".join)
ARGUMENTS = st.dictionaries(TEXT, TEXT | st.integers(), max_size=2).map(json.dumps)
REPLIES = st.builds(
    Reply,
    chunks=st.lists(TEXT, max_size=4).map(tuple),
    thinking=TEXT,
    calls=st.lists(st.builds(ToolCall, st.just("c"), st.just("f"), ARGUMENTS), max_size=2).map(
        tuple
    ),
    usage=st.builds(Usage, st.integers(1, 99), st.integers(0, 99)),
    finish=st.sampled_from(["stop", "length", None]),
)
SPELLINGS = st.sampled_from([(), (b"\\u00e9", "é".encode()), (b"<", b"\\u003c"), (b'":', b'": ')])


@settings(max_examples=120)
@given(st.sampled_from(sorted(PATHS)), st.booleans(), REPLIES, SPELLINGS, st.data())
def test_any_reply_comes_back_equal(dialect, stream, reply, spelling, data):
    turn = turn_of(dialect, stream, reply)
    whole = turn.response.content
    if spelling and "amazon" not in turn.response.headers["content-type"]:
        whole = whole.replace(*spelling)
    content = whole[: data.draw(st.none() | st.integers(0, len(whole)))]
    cuts = sorted(data.draw(st.lists(st.integers(0, len(content)), max_size=3)))
    chunks = [content[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    response = replace(turn.response, chunks=chunks)

    text = tape_text(Tape([replace(turn, response=response)]))
    back = parse_tape(text, HERE)
    assert replace(back.turns[0].response, chunks=[]) == replace(response, chunks=[])
    assert back.turns[0].response.content == content
    assert tape_text(back) == text
    assert not any(line.endswith((" ", "\t")) for line in text.split("\n"))
    if content == whole and reply.finish:
        assert "\n    wire: " in text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", PATHS)
def test_a_reply_is_shown_once_and_plays_as_edited(dialect, stream):
    turn = turn_of(dialect, stream, ANSWER)
    text, new = tape_text(Tape([turn])), 'It is "free" today, 😀 and for ever.'
    assert "\n    say: It costs 9.50 euros.\n" in text
    assert "\n    usage: 7 in, 5 out\n" in text
    assert text.count("euros") == 1
    for wanted in (new, "No.", "0.50"):
        played = edited(turn, "It costs 9.50 euros.", wanted).response
        assert decode_reply(played, turn.sent.dialect).text == wanted
        assert b"euros" not in played.content
    if dialect != "ollama-generate":  # it has no tools
        played = decode_reply(edited(turn, "sencha", "earl grey").response, turn.sent.dialect)
        assert played.calls[0].args == {"tea": "earl grey"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_sdk_reads_an_edited_stream(dialect):
    reply = replace(ANSWER, id="r")
    played = edited(
        turn_of(dialect, True, reply), "9.50 euros", "much less than you think"
    ).response
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=played.headers, content=played.content)
    )
    text, _ = converse(dialect, sdk_for(dialect, transport), True)
    assert text == "It costs much less than you think."


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("usage: 7 in", "usage: 8 in", "`usage` cannot play"),
        ("    usage: 7 in, 5 out\n", "", "`usage` cannot play"),
        ("finish: tool_calls", "finish: length", "`finish` cannot play"),
        ("name: price", "name: cost", "`call` cannot play"),
        ("    finish:", "    refuse: Never.\n    finish:", "`refuse` cannot play"),
        ("    finish:", "    - {name: more}\n    finish:", "`call` cannot play"),
        ("    finish:", "    text: x\n    finish:", "`text` has no place beside `wire`"),
        ("    finish:", "    status: 500\n    finish:", "`status` has no place beside `wire`"),
        ("    wire:", "    status: 200\n    text:", "cannot play without the `wire`"),
        ("~|0 ", "~|77 ", "no longer fits its `wire`"),
        ("~n", "~{pad 99999999999}", "no longer fits its `wire`"),
    ],
)
def test_an_edit_that_cannot_play_is_an_error(old, new, cause):
    with pytest.raises(FileError, match=r"turns\[0\]") as caught:
        edited(turn_of("openai-chat", True, ANSWER), old, new)
    assert cause in str(caught.value)


def test_each_line_of_a_reply_can_be_found_with_grep():
    lines = ["It's: 😀", '\tsay "hi" \\o/', "Two spaces  ", "a " * 200 + "end", "# 你好"]
    for text in (*lines, "\n".join(lines), 'It\'s: "both"'):
        written = tape_text(Tape([saying(text, user("Hi"))]))
        assert all(line.strip() in written for line in text.split("\n"))


def test_other_choices_and_an_error_in_a_stream_are_shown():
    two = replace(ANSWER, alternatives=(Reply(("Second one.",), finish="stop"),))
    played = edited(turn_of("openai-chat", True, two, n=2), "say: Second one.", "say: Other")
    assert decode_reply(played.response, played.sent.dialect).alternatives[0].text == "Other"
    for dialect in ("anthropic", "openai-responses", "bedrock-converse", "ollama-chat"):
        broken = turn_of(dialect, True, ANSWER, ErrorReport(529, "Too busy"))
        assert "\n    error: Too busy\n" in tape_text(Tape([broken]))


def test_a_reply_that_cannot_be_shown_stays_raw():
    turn = turn_of("openai-chat", False, Reply(("half a pair: \ud83d",), finish="stop"))
    text = tape_text(Tape([turn]))
    assert "wire:" not in text
    assert parse_tape(text, HERE).turns == [turn]


def conversation(rules=RULES, second="The second answer. " * 9):
    history, turns = [system(rules)], []
    for number in range(6):
        answer = second if number == 1 else f"Answer {number}. " * 15
        history.append(user(f"Question {number}"))
        turns.append(saying(answer.strip(), *history))
        history.append({"role": "assistant", "content": answer.strip()})
    return turns


def test_one_change_leaves_the_other_lines_alone(tape_path):
    def written(turns):
        old = read_tape(tape_path) if tape_path.exists() else Tape()
        save_tape(replace(old, turns=turns), tape_path)
        assert read_tape(tape_path).turns == turns
        return tape_path.read_text()

    def keys(turns):
        before = written(conversation())
        return [line.partition(":")[0] for line in changed_lines(before, written(turns))]

    assert keys(conversation(second="Changed. " * 19)) == ["say", "wire", "content"]
    assert keys(conversation(rules=RULES + " Please.")) == ["system"]
    planner = saying("A plan.", system("You plan. " * 60), user("Plan"))
    before = written(conversation())
    assert set(before.splitlines()) <= set(written([planner, *conversation()]).splitlines())


def suite(folder, rules=RULES):
    asked = Sent("POST", f"{HOST}/v1/embeddings", "body", {"input": ["A page. " * 90]})
    embedding = Exchange(asked, json_response(200, {"data": [{"embedding": [0.125] * 256}]}))
    tools = [{"type": "function", "function": {"name": "f", "description": "Finds. " * 90}}]
    names = ["a", "b", "c", "many.rows/one", "many.rows/two"]
    tapes = {
        folder / f"{name}.tape.yaml": Tape(
            [embedding, saying(f"To {name}", system(rules), user(name), tools=tools)]
        )
        for name in names
    }
    with ThreadPoolExecutor(len(tapes)) as pool:
        list(pool.map(save_tape, tapes.values(), tapes))
    return tapes


def test_large_values_are_stored_once(tmp_path):
    tapes = suite(tmp_path)
    everything = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    for value in ("for a tea shop", "Finds. " * 89, "A page. " * 89, "[0.125,"):
        assert everything.count(value) == 1
    for path in (tmp_path / "_shared").iterdir():
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert all(read_tape(path).turns == tape.turns for path, tape in tapes.items())


@pytest.mark.parametrize("indent", [None, 2])
def test_a_prompt_that_replies_repeat_is_stored_too(tape_path, indent):
    tools = [{"type": "function", "name": "f", "description": "Finds. " * 90}]
    turn = turn_of("openai-responses", False, ANSWER, instructions=RULES, tools=tools)
    body = json.loads(turn.response.content) | {"instructions": RULES, "tools": tools}
    chunks = [json.dumps(body, indent=indent).encode()]
    turns = [replace(turn, response=replace(turn.response, chunks=chunks))] * 2
    save_tape(Tape(turns), tape_path)
    text = tape_path.read_text()
    assert "Be brief" not in text
    assert "Finds." not in text
    assert unused_values(tape_path.parent) == []
    assert read_tape(tape_path).turns == turns
    assert parse_tape(standalone_text(tape_path), HERE).turns == turns
    assert (
        b"It is free"
        in parse_tape(text.replace("It costs", "It is free"), tape_path).turns[0].response.content
    )
    save_tape(read_tape(tape_path), tape_path)
    assert tape_path.read_text() == text


def test_two_branches_merge_and_only_what_no_tape_names_is_unused(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    added = suite(theirs)[theirs / "a.tape.yaml"]
    suite(ours)
    suite(ours, RULES + " Please.")
    (unused,) = unused_values(tmp_path)
    assert "Please" not in unused.read_text()
    shutil.copytree(theirs / "_shared", ours / "_shared", dirs_exist_ok=True)
    new = shutil.copy(theirs / "a.tape.yaml", ours / "new.tape.yaml")
    assert read_tape(new).turns == added.turns  # it still says which prompt it was recorded for
    assert unused_values(tmp_path) == []
    assert unused_values(tmp_path, without=[new]) == [unused]


def test_a_tape_that_lost_a_value_says_which(tmp_path):
    tapes = suite(tmp_path / "suite")
    path = next(iter(tapes))
    alone = shutil.copy(path, tmp_path)
    done = agenarc_in_process("tape", "check", alone)
    assert done.returncode == 2
    assert f"it needs {tmp_path / '_shared'}" in done.stderr
    Path(alone).write_text(standalone_text(path))
    assert read_tape(Path(alone)).turns == tapes[path].turns

    (prompt,) = (tmp_path / "suite/_shared").glob("system-*")
    good = prompt.read_text()
    for damaged in (good.replace("tea", "coffee"), "", "<<<<<<< HEAD\n" + good, "- a\n"):
        prompt.write_text(damaged)
        with pytest.raises(StoredValueLost, match=f"{prompt.name}, which was changed"):
            read_tape(path)
    save_tape(tapes[path], path)
    assert prompt.read_text() == good


def test_a_reference_reads_nothing_outside_the_store(tmp_path):
    path = next(iter(suite(tmp_path)))
    (prompt,) = (tmp_path / "_shared").glob("system-*")
    outside, text = prompt.rename(tmp_path / prompt.name), path.read_text()
    for name in (f"../{outside.name}", outside, f"..\\{outside.name}"):
        with pytest.raises(FileError, match="must name a file of _shared/"):
            parse_tape(text.replace(outside.name, str(name)), path)
    prompt.symlink_to(outside)
    with pytest.raises(StoredValueLost, match="not a plain file"):
        read_tape(path)


def test_a_tape_is_read_through_a_function_for_its_files(tmp_path):
    path, tape = next(iter(suite(tmp_path / "gone").items()))
    files = {f: f.read_text().replace("\n", "\r\n") for f in tmp_path.rglob("*.yaml")}
    shutil.rmtree(tmp_path / "gone")
    assert parse_tape(files[path], path, files.__getitem__).turns == tape.turns


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_merge_conflict_is_named(tape_path, newline):
    text = "turns:\n<<<<<<< HEAD\n- say: a\n=======\n- say: b\n>>>>>>> theirs\n"
    tape_path.write_text(text, newline=newline)
    with pytest.raises(MergeConflict, match=r":2: holds the markers of a merge conflict"):
        read_tape(tape_path)
    quoted = saying(text, user(text))
    assert parse_tape(tape_text(Tape([quoted])), HERE).turns == [quoted]


def test_show_gives_the_time_the_proof_and_the_marks(tape_path):
    turn = replace(saying("Hello", user("Hi")), stale="model", started=0.5, seconds=2, spare=True)
    at = datetime.fromisoformat("2026-03-01T09:30:00+01:00")
    save_tape(
        Tape([turn], recorded_at=at, zone="Europe/Paris", varies=[], redact=["C-[0-9]"]), tape_path
    )
    assert agenarc_in_process("tape", "show", tape_path).stdout.splitlines()[1:] == [
        "recorded 2026-03-01 09:30:00+01:00 in Europe/Paris",
        "proven; varies: nothing",
        "redacts C-[0-9]",
        '   1  user "Hi"  [recorded for another model]',
        '      -> say "Hello"  [at 0.5 s, took 2 s, spare]',
    ]


def test_upgrading_released_tapes_changes_nothing_that_plays(tmp_path):
    folder = shutil.copytree(RELEASED / "tapes", tmp_path / "tapes")
    (folder / "bad.tape.yaml").write_text("turns: 7")
    done = agenarc_in_process("tape", "upgrade", folder)
    assert (done.returncode, done.stderr.count("error:")) == (2, 1)
    for path in (RELEASED / "tapes").glob("*.tape.yaml"):
        old, new = read_tape(path), read_tape(folder / path.name)
        assert replace(new, digest="") == replace(old, digest="")
        is_rewritten = (folder / path.name).read_text().startswith("version: 2")
        assert is_rewritten == ("request:" in path.read_text())
    assert "upgraded" not in agenarc_in_process("tape", "upgrade", folder).stdout


def test_a_tape_that_is_being_recorded_is_not_upgraded(tape_path):
    shutil.copy(RELEASED / "tapes/openai_chat.tape.yaml", tape_path)
    with TapeLock(tape_path):
        assert "is being recorded" in agenarc_in_process("tape", "upgrade", tape_path).stderr
    assert tape_path.read_text().startswith("version: 1")


BY_HAND = """\
# The shop's tape.
ignore: [seed]  # it is random
turns:
  # First the script.
  - {when: {user: ping}, say: 'pong', times: any}  # a health check
RECORDED
  # Then a fault.
  - request:
      url: http://shop.invalid/  # it is down
    response: {status: 503}
"""


def test_upgrading_keeps_what_was_written_by_hand(tape_path):
    body = json.dumps(json.dumps({"choices": [{"message": {"content": "Hello\n\n"}}]}))
    recorded = f"""\
  - request:
      url: {HOST}/v1/chat/completions
      body: {{model: m, messages: [{{role: user, content: Hi}}]}}
    response:
      status: 200
      text: {body}"""
    tape_path.write_text(BY_HAND.replace("RECORDED", recorded))
    agenarc_in_process("tape", "upgrade", tape_path).check_returncode()
    above, below = BY_HAND.replace("ignore:", "version: 2\nignore:").split("RECORDED")
    text = tape_path.read_text()
    assert text.startswith(above)
    assert text.endswith(below)
    assert "say: |+\n        Hello\n" in text

    scripted, in_braces = (
        "turns: [say: no]  # all\n",
        "turns: [{request: {url: a}, response: {status: 200}}]",
    )
    for text in (scripted, in_braces, BY_HAND.replace("RECORDED", "")):
        tape_path.write_text(text)
        agenarc_in_process("tape", "upgrade", tape_path).check_returncode()
        assert tape_path.read_text() == text


def test_an_upgrade_that_stops_at_any_step_leaves_a_tape_that_opens(tape_path, monkeypatch):
    turns = conversation()
    raw = tape_text(Tape(turns)).replace("version: 2", "version: 1")
    put_in_place, opened = os.replace, []

    def watched(source, target):
        opened.append(read_tape(tape_path).turns == turns)
        put_in_place(source, target)
        opened.append(read_tape(tape_path).turns == turns)

    tape_path.write_text(raw.replace("- role: user", "- role: 'user'"))
    monkeypatch.setattr(os, "replace", watched)
    agenarc_in_process("tape", "upgrade", tape_path).check_returncode()
    assert opened == [True] * 4


def test_the_stored_sample_of_version_2_replays():
    """Never write the files of `version_2/` again: they stand for the tapes that users have."""
    folder = Path(__file__).with_name("version_2")
    expected = json.loads((folder / "traffic.json").read_text("utf-8"))
    with play(folder / "sample.tape.yaml", intercept=False) as player:
        for url, body, content in expected:
            response = httpx2.Client(transport=player.transport()).post(url, json=body)
            assert response.content == content.encode("latin-1")
