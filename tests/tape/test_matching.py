import json
import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from uuid import UUID, uuid4

import httpx2
import openai
import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import LedgerError, play, record
from agenarc.tape.file.format import read_tape, write_tape
from agenarc.tape.wire import json_response
from tests.support import (
    agenarc_in_process,
    ask,
    calling,
    chat,
    openai_client,
    result,
    system,
    user,
)
from tests.upstream import calling_tools, echo, saying


def made_up(digits):
    """Gives a UUID that begins with these digits, and that no file spells out."""
    return str(UUID(digits + uuid4().hex[20:]))


RECORDED_AT = datetime(2026, 3, 1, 12, tzinfo=UTC)
# The second groups of A and B hold only digits, and C's does not.
A, B = made_up("0cbd810c446643c9a735"), made_up("08d4f6c64024412f9a69")
C, D = made_up("9b9cb590959e4854b6eb"), made_up("5f1e7a52c3d04b7e8e14")


class Deck:
    """Records one function's calls on one day, and replays another's on the next."""

    def __init__(self, upstream, path):
        self.upstream, self.path = upstream, path

    def record(self, talk, **options):
        with (
            time_machine.travel(RECORDED_AT),
            record(self.path, intercept=False, **options) as recorder,
        ):
            return talk(openai_client(recorder, self.upstream.url))

    def replay(self, talk, days=1):
        self.said = None
        with (
            time_machine.travel(RECORDED_AT + timedelta(days)),
            suppress(LedgerError),
            play(self.path, intercept=False) as player,
            suppress(openai.BadRequestError),
        ):
            self.said = talk(openai_client(player))
        self.ledger = player.ledger
        return [call.outcome for call in player.calls]

    def add(self, setting):
        self.path.write_text(self.path.read_text().replace("turns:", f"{setting}\nturns:", 1))


@pytest.fixture
def deck(upstream, tape_path):
    return Deck(upstream, tape_path)


def asking(*messages, **settings):
    return lambda client: ask(client, *messages, **settings)


def with_result(text, call_id="1", arguments="{}"):
    return asking("Hi", calling(call_id, arguments=arguments), result(call_id, text))


def tool(name, description="Does it."):
    return {"type": "function", "function": {"name": name, "description": description}}


def image(data):
    return user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}])


RUN_DETAILS = {"prompt_cache_key": "k", "stream_options": {"include_usage": True}}
PAIRS = {
    "unmatched fields": (asking("Hi"), asking("Hi", **RUN_DETAILS), "played"),
    "1 and 1.0": (asking("Hi", temperature=1), asking("Hi", temperature=1.0), "played"),
    "JSON in results": (with_result('{"a": 1, "b": 2}'), with_result('{"b":2,"a":1}'), "played"),
    "JSON in arguments": (
        with_result("x", "1", '{"a": 7}'),
        with_result("x", "1", '{"a":7}'),
        "played",
    ),
    "R9 renamed call": (with_result("x", "call_1"), with_result("x", "call_9"), "played"),
    "R11 results in another order": (
        asking(calling("a", "b"), result("a", "1"), result("b", "2")),
        asking(calling("x", "y"), result("y", "2"), result("x", "1")),
        "played",
    ),
    "UUID in system text": (asking(system(A), "Hi"), asking(system(B), "Hi"), "played"),
    "UUIDs as keys": (
        with_result(json.dumps({min(A, B): 1, max(A, B): 2})),
        with_result(json.dumps({max(C, D): 1, min(C, D): 2})),
        "played",
    ),
    "swapped results": (
        asking(calling("a", "b"), result("a", "1"), result("b", "2")),
        asking(calling("a", "b"), result("b", "1"), result("a", "2")),
        "drift",
    ),
    "two UUIDs become one": (with_result(f"{A} {B}"), with_result(f"{C} {C}"), "drift"),
    "one UUID becomes two": (with_result(f"{A} {A}"), with_result(f"{B} {C}"), "drift"),
    "checksum": (with_result("a" * 32), with_result("b" * 32), "drift"),
    "an old date": (with_result("2020-01-01"), with_result("2020-01-02"), "drift"),
    "today becomes an old date": (with_result("2026-03-01"), with_result("2020-01-02"), "drift"),
    "an old date becomes today": (with_result("2020-01-02"), with_result("2026-03-02"), "drift"),
    "text and number": (with_result('{"a": "1"}'), with_result('{"a": 1}'), "drift"),
    "model": (asking("Hi"), asking("Hi", model="other"), "drift"),
    "added system prompt": (asking("Hi"), asking(system("Be kind."), "Hi"), "drift"),
    "moved system prompt": (asking(system("s"), "Hi"), asking("Hi", system("s")), "drift"),
    "unknown field": (asking("Hi"), asking("Hi", extra_body={"new": 1}), "drift"),
    "tool list": (
        asking("Hi", tools=[tool("a")]),
        asking("Hi", tools=[tool("a"), tool("b")]),
        "drift",
    ),
    "tool text": (asking("Hi", tools=[tool("a")]), asking("Hi", tools=[tool("a", "New")]), "drift"),
    "typed UUID": (asking(f"Order {A}"), asking(f"Order {B}"), "miss"),
    "typed and in system text": (asking(system(A), A), asking(system(B), A), "miss"),
    "media": (asking(image("AAAA")), asking(image("BBBB")), "miss"),
    "arguments": (with_result("x", "1", '{"a": 7}'), with_result("x", "1", '{"a": 8}'), "miss"),
    "another conversation": (
        asking("Hi", extra_body={"previous_response_id": "a"}),
        asking("Hi", extra_body={"previous_response_id": "b"}),
        "miss",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_what_matches_drifts_and_misses(deck, name):
    recorded, replayed, outcome = PAIRS[name]
    deck.record(recorded)
    assert deck.replay(replayed) == [outcome]
    assert deck.ledger.clean == (outcome == "played")
    assert outcome == "played" or re.search(r"\[-.*-\]|\{\+.*\+\}", deck.ledger.report())


def test_r1_a_changed_question_fails_and_names_the_message(deck):
    deck.record(lambda client: [ask(client, text) for text in ("Hello", "Capital of France?")])
    assert deck.replay(asking("Capital of Peru?")) == ["miss"]
    detail = deck.ledger.misses[0].detail
    assert "Nearest is turn 2:\nmessages[0] (user): Capital of [-France-]{+Peru+}?" in detail
    assert "volatile" not in detail
    assert list(deck.ledger.unused) == [1, 2]


def test_r6_equal_requests_play_in_recorded_order_and_run_out(deck):
    deck.upstream.answers(saying("3"), saying("5"))
    deck.record(lambda client: [ask(client, "roll") for _ in range(2)])
    assert deck.replay(lambda client: [ask(client, "roll") for _ in range(3)])[2] == "miss"
    assert [call.reply.text for call in deck.ledger.calls[:2]] == ["3", "5"]
    assert "used up" in deck.ledger.report()


@settings(max_examples=25)
@given(st.data(), st.lists(st.text(max_size=8), min_size=1, max_size=6, unique=True), st.booleans())
def test_any_order_of_distinct_requests_gets_the_right_replies(deck, data, texts, binds):
    def talk(order):
        return lambda client: {t: ask(client, system(str(uuid4()) * binds), t) for t in order}

    deck.path.unlink(missing_ok=True)
    deck.record(talk(texts))
    deck.replay(talk(data.draw(st.permutations(texts))))
    assert deck.ledger.clean
    assert deck.said == {text: f"Re: {text}" for text in texts}


CLOCKS = {
    "date": lambda now: now.date().isoformat(),
    "ISO": lambda now: now.isoformat(),
    "naive": lambda now: str(now.replace(tzinfo=None)),
    "RFC 2822": format_datetime,
    "epoch": lambda now: json.dumps({"at": now.timestamp()}),
    "milliseconds": lambda now: str(int(now.timestamp() * 1000)),
    "repr": lambda now: repr({"at": now, "on": now.date()}),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_the_present_is_bound_in_any_role_and_written_back(deck, clock):
    def talk(client):
        text = f"It is {CLOCKS[clock](datetime.now(UTC))}."
        return ask(client, text) == f"Re: {text}"

    deck.record(talk)
    assert deck.replay(talk, days=400) == ["played"]
    assert deck.said is True


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_tape_without_a_clock_binds_the_present_in_its_own_form(deck, clock):
    def talk(form):
        return lambda client: ask(client, f"It is {CLOCKS[form](datetime.now(UTC))}.")

    deck.record(talk(clock))
    write_tape(replace(read_tape(deck.path), recorded_at=None, zone=None), deck.path)
    assert deck.replay(talk(clock), days=400) == ["played"]
    assert deck.replay(talk("ISO" if clock == "naive" else "naive"), days=400) == ["miss"]


def test_r8_today_may_change_but_a_booking_date_may_not(deck):
    def booking(day):
        return lambda client: ask(
            client, system(f"Today: {datetime.now(UTC).date()}"), f"Book {day}"
        )

    deck.record(booking("2024-07-02"))
    assert deck.replay(booking("2024-07-02")) == ["played"]
    assert deck.replay(booking("2024-07-03")) == ["miss"]


def test_two_times_may_fall_together_on_a_faster_replay(deck):
    deck.record(with_result("2026-03-01T12:00:01 2026-03-01T12:00:09"))
    tape = read_tape(deck.path)
    write_tape(replace(tape, turns=[replace(tape.turns[0], started=9.0)]), deck.path)
    assert deck.replay(with_result("2026-03-01T12:00:01 2026-03-01T12:00:01")) == ["played"]
    write_tape(replace(tape, recorded_at=None, zone=None), deck.path)
    assert deck.replay(with_result("2026-03-02T12:00:01 2026-03-02T12:00:01")) == ["played"]


@pytest.mark.parametrize("stream", [False, True])
def test_r9_a_fresh_uuid_reaches_the_next_tool_also_across_chunks(deck, stream):
    def talk(client):
        order = str(uuid4())
        history = [user("Buy"), calling("1"), result("1", json.dumps({"order": order}))]
        if stream:
            deltas = [c.choices[0].delta for c in chat(client, *history, stream=True)]
            arguments = "".join(d.tool_calls[0].function.arguments for d in deltas if d.tool_calls)
        else:
            arguments = chat(client, *history).choices[0].message.tool_calls[0].function.arguments
        ask(client, *history, calling("2", arguments=arguments), result("2", "shipped"))
        return json.loads(arguments) == {"id": order}

    def model(request):
        text = request.prompt.tool_results[0].text
        return (
            saying("Done")
            if text == "shipped"
            else calling_tools(get={"id": json.loads(text)["order"]})
        )

    deck.upstream.answer = model
    deck.record(talk)
    assert deck.replay(talk) == ["played", "played"]
    assert deck.said is True


def test_a_made_folder_stays_off_the_tape_and_is_written_back(upstream, tape_path):
    upstream.answer = lambda request: calling_tools(read={"path": request.prompt.user + "\\a.txt"})
    for mode, folder in ((record, "C:\\first"), (play, "D:\\second")):
        with mode(tape_path, intercept=False) as player:
            player.made("folder", folder)
            chat(openai_client(player, upstream.url), folder)
        assert player.calls[0].reply.calls[0].args == {"path": f"{folder}\\a.txt"}
    assert "first" not in tape_path.read_text()


@pytest.mark.parametrize(
    "texts",
    [
        ("Ticket req_8f3a91bc", "Ticket req_00aa17de", "Ticket req_12345678"),
        ("It took 12 ms", "It took 340 ms", "It took 7 ms"),
        (f"Order {A}", f"Order {B}", f"Order {C}"),
    ],
)
def test_a_miss_prints_the_volatile_entry_that_mends_it(deck, texts):
    deck.record(asking(texts[0]))
    assert deck.replay(asking(texts[1])) == ["miss"]
    deck.add(re.search(r"volatile: \[.*\]", deck.ledger.report())[0])
    for text in texts:
        assert deck.replay(asking(text)) == ["played"]
        assert deck.said == f"Re: {text}"


def test_a_group_named_any_is_not_bound(deck):
    deck.record(with_result("5 ms, 5 ms"))
    deck.add(r"volatile: ['(?P<any>\d+) ms']")
    assert deck.replay(with_result("6 ms, 7 ms")) == ["played"]


def test_ignored_paths(deck):
    deck.record(asking(user("Hi") | {"name": "a"}, seed=1))
    deck.add("ignore: [seed, 'messages[*].name']")
    assert deck.replay(asking(user("Hi") | {"name": "b"}, seed=2)) == ["played"]
    assert deck.replay(asking(user("Ho") | {"name": "b"}, seed=2)) == ["miss"]


def test_a_changed_stream_setting_is_drift_and_is_re_encoded(deck):
    def streamed(client):
        return "".join(c.choices[0].delta.content or "" for c in chat(client, "Hi", stream=True))

    for recorded, replayed in ((asking("Hi"), streamed), (streamed, asking("Hi"))):
        deck.record(recorded)
        assert (deck.replay(replayed), deck.said) == (["drift"], "Re: Hi")
        agenarc_in_process("tape", "accept", deck.path).check_returncode()
        assert (deck.replay(replayed), deck.said) == (["played"], "Re: Hi")


def test_plain_http_matches_its_host_and_a_used_up_get_repeats(upstream, tape_path):
    upstream.answers(*(json_response(200, state) for state in ("pending", "done", "made")))
    with record(tape_path, intercept=False) as recorder:
        http = httpx2.Client(transport=recorder.transport(), base_url=upstream.url)
        http.get("/job?a=1&b=2"), http.get("/job?a=1&b=2"), http.post("/job")
    with pytest.raises(LedgerError, match="2 misses"), play(tape_path, intercept=False) as player:
        http = httpx2.Client(transport=player.transport(), base_url=upstream.url)
        elsewhere = http.get("http://other.invalid/job?a=1&b=2").status_code
        states = [http.get("/job?b=2&a=1").json() for _ in range(3)]
        posts = [http.post("/job").status_code for _ in range(2)]
    assert (elsewhere, states, posts) == (400, ["pending", "done", "done"], [200, 400])


def test_results_without_ids_are_paired_with_their_calls_by_name(upstream, tape_path):
    calls = {"role": "model", "parts": [{"functionCall": {"name": name}} for name in "ab"]}
    upstream.answers(json_response(200, {}))
    for mode, order in ((record, "ab"), (play, "ba")):
        parts = [{"functionResponse": {"name": name, "response": {name: 1}}} for name in order]
        body = {"contents": [calls, {"role": "user", "parts": parts}]}
        with mode(tape_path):
            httpx2.post(f"{upstream.url}/v1beta/models/g:generateContent", json=body)


def conversation(rules, first="Hi"):
    def talk(client):
        history = [system(f"{rules} Run {uuid4()} at {datetime.now(UTC).date()}."), user(first)]
        history.append(
            {"role": "assistant", "content": ask(client.with_options(max_retries=1), *history)}
        )
        return ask(client, *history, "More")

    return talk


def test_r3_drift_plays_on_fails_and_can_be_accepted_offline(deck, tmp_path):
    def model(request):
        deck.upstream.answer = lambda request: saying(request.prompt.system[-60:])
        return json_response(429, {}, {"retry-after-ms": "1"})

    deck.upstream.answer = model
    deck.record(conversation("Be kind."))
    changed = conversation("Be kind.\nBe brief.")
    other = Deck(deck.upstream, tmp_path / "other.tape.yaml")
    other.path.write_text(deck.path.read_text())
    assert deck.replay(changed) == other.replay(changed) == ["drift", "drift"]
    assert "Be kind.{+\\nBe brief.+} Run" in deck.ledger.report()
    assert f"agenarc tape accept {deck.path}" in deck.ledger.report()

    (done := agenarc_in_process("tape", "accept", tmp_path)).check_returncode()
    accepted = done.stdout
    assert accepted.count("Be brief") == 1
    assert "Accepted 4 turns in 2 tapes" in accepted
    assert deck.replay(changed, days=9) == ["played"] * 3
    assert "2026-03-01" in deck.said
    assert deck.ledger.clean
    assert "older prompt" in deck.ledger.report()
    assert "older prompt" in agenarc_in_process("tape", "show", deck.path).stdout
    assert agenarc_in_process("tape", "accept", deck.path).returncode == 2

    deck.record(changed)
    assert "older prompt" not in agenarc_in_process("tape", "show", deck.path).stdout


def test_a_miss_is_accepted_only_by_naming_its_turn(deck):
    deck.record(conversation("Be kind."))
    reworded = conversation("Be kind.", first="Hello")
    assert deck.replay(reworded) == ["miss"]
    assert "--turn N" in agenarc_in_process("tape", "accept", deck.path).stderr
    assert (
        "not a recorded turn" in agenarc_in_process("tape", "accept", deck.path, "--turn", 9).stderr
    )
    agenarc_in_process("tape", "accept", deck.path, "--turn", 1).check_returncode()
    assert deck.replay(reworded) == ["played", "played"]


def test_diff_compares_by_conversation(deck, tmp_path):
    def talk(rules, *texts):
        return lambda client: [ask(client, system(f"{rules} {uuid4()}"), text) for text in texts]

    same, changed = (Deck(deck.upstream, tmp_path / f"{name}.tape.yaml") for name in "ab")
    deck.record(talk("Be kind.", "one", "two"))
    same.record(talk("Be kind.", "two", "one"))
    deck.upstream.answer = lambda r: saying("Re: uno") if r.prompt.user == "one" else echo(r)
    changed.record(talk("Be brief.", "three", "one"))
    assert agenarc_in_process("tape", "diff", deck.path, same.path).returncode == 0
    done = agenarc_in_process("tape", "diff", deck.path, changed.path)
    assert done.returncode == 1
    for line in (
        '+ turn 1: user "three"',
        "[-kind-]{+brief+}",
        "[-one-]{+uno+}",
        '- turn 2: user "two"',
    ):
        assert line in done.stdout


def test_an_old_process_does_not_widen_the_present(upstream, tape_path, monkeypatch):
    def talk(player, minutes_ago):
        then = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        ask(openai_client(player, upstream.url), f"Since {then.isoformat()}")

    with record(tape_path, intercept=False) as recorder:
        talk(recorder, 0)
    real = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 3600)
    with pytest.raises(LedgerError, match="1 miss"), play(tape_path, intercept=False) as player:
        talk(player, 10)
