"""What a harness asks of a player: shared secrets, a say before the tape, and a way back."""

import json
from uuid import uuid4

import pytest

from agenarc import AgenArcError, LedgerError
from agenarc._base.secrets import REDACTED, Secrets
from agenarc.tape import (
    MADE_HEADER,
    Player,
    Reply,
    Request,
    accept_drift,
    encode_reply,
    open_player,
    read_tape,
)
from agenarc.tape.wire import json_response
from tests.support import system, user

SECRET = "made-up-9f8e7d6c5b4a"
A, B, C = (str(uuid4()) for _ in range(3))
BUSY = json_response(429, {})


def asking(*messages, **headers):
    body = json.dumps({"model": "m", "messages": messages}).encode()
    return Request("POST", "http://tape.invalid/v1/chat/completions", headers, body)


def record_replies(path, *pairs, secrets=None):
    recorder = open_player(path, "all", secrets=secrets)
    for request, text in pairs:
        take, response = recorder.respond(request), encode_reply(saying(text), request)
        take.begin(200, response.headers)
        take.feed(response.content)
        take.end()
    recorder.close()


def saying(text):
    return Reply((text,), finish="stop")


def said(player, request):
    player.respond(request)
    return player.calls[-1].reply and player.calls[-1].reply.text


def test_what_a_player_is_sent_reaches_the_secrets_of_the_run(write_tape):
    path, request = write_tape("say: Hi"), asking(user("Hi"), authorization=f"Bearer {SECRET}")
    secrets = Secrets()
    player = open_player(path, secrets=secrets)
    player.respond(request)
    player.close()
    assert secrets.text(SECRET) == REDACTED

    player = open_player(path)
    player.respond(request)
    assert player.secrets.text(SECRET) == REDACTED


def test_the_secrets_of_the_run_stay_off_the_tape_and_out_of_the_ledger(tape_path):
    record_replies(tape_path, (asking(user(f"Use {SECRET}")), SECRET), secrets=Secrets([SECRET]))
    assert SECRET not in tape_path.read_text()
    player = open_player(tape_path, secrets=Secrets([SECRET]))
    player.respond(asking(user("x" * 65 + SECRET)))
    assert "1 miss" in player.ledger.report()
    assert SECRET[:12] not in player.ledger.report()


@pytest.mark.parametrize(
    ("variable", "value", "stored"),
    [
        ("SHOP_KEY", SECRET, "<<tape:env:1>>"),
        ("SHOP_TOKEN", SECRET, REDACTED),
        ("SHOP_DSN", "pg://app:s3cret@db/shop", f"pg://app:{REDACTED}@db/shop"),
    ],
)
def test_a_secret_that_is_a_made_value_matches_however_the_tape_holds_it(
    tape_path, monkeypatch, variable, value, stored
):
    record_replies(tape_path, (asking(system("Old"), user(f"Use {stored}")), "Done"))
    monkeypatch.setenv(variable, value)
    for prompt, outcome in (("Old", "played"), ("New", "drift")):
        player = open_player(tape_path, secrets=Secrets([value]))
        made = {MADE_HEADER: json.dumps({"env": value})}
        player.respond(asking(system(prompt), user(f"Use {value}"), **made))
        assert player.calls[0].outcome == outcome


def test_a_tape_that_holds_what_is_now_a_secret_still_binds(tape_path):
    record_replies(tape_path, (asking(system(f"Job {A}"), user(f"Use {SECRET}")), f"Did {A}"))
    player = open_player(tape_path, secrets=Secrets([SECRET, SECRET.upper()]))
    assert said(player, asking(system(f"Job {B}"), user(f"Use {SECRET.upper()}"))) is None
    assert SECRET not in player.ledger.report()
    assert said(player, asking(system(f"Job {B}"), user(f"Use {SECRET}"))) == f"Did {B}"


def test_a_made_value_gives_away_no_secret_that_holds_it(tape_path):
    made = {MADE_HEADER: json.dumps({"env": "https://hooks.invalid"})}
    request = asking(user(f"https://hooks.invalid/{SECRET} at https://hooks.invalid"), **made)
    secrets = Secrets(["https://hooks.invalid", f"https://hooks.invalid/{SECRET}"])
    record_replies(tape_path, (request, "Done"), secrets=secrets)
    assert read_tape(tape_path).turns[0].sent.prompt.user == "__secret.key__ at <<tape:env:1>>"


def test_an_intervention_sees_a_scripted_turn_and_leaves_it_unused(write_tape):
    path, seen = write_tape("call: [{name: find, unoffered: true}]"), []

    def busy_once(call):
        seen.append((call.turn, call.reply.calls[0].id))
        return BUSY if len(seen) == 1 else None

    player = Player(read_tape(path), path, intervene=busy_once)
    assert [player.respond(asking(user("Hi"))).status for _ in range(2)] == [429, 200]
    assert seen == [(1, "call_1_1_1")] * 2
    assert [call.turn for call in player.calls] == [None, 1]
    player.close()


def test_an_intervention_binds_nothing_and_leaves_nothing_to_accept(tape_path):
    record_replies(tape_path, (asking(system(f"Job {A}"), user("Hi")), f"Did {A}"))
    seen = []

    def busy_once(call):
        seen.append(call.reply.text)
        return BUSY if len(seen) == 1 else None

    player = Player(read_tape(tape_path), tape_path, intervene=busy_once)
    player.respond(asking(system(f"Job {B}"), user("Hi")))
    assert said(player, asking(system(f"Task {C}"), user("Hi"))) == f"Did {C}"
    assert seen == [f"Did {B}", f"Did {C}"]
    with pytest.raises(LedgerError, match="1 drift"):
        player.close()
    assert accept_drift(tape_path) == []


def test_rewinding_gives_back_the_later_turns_and_their_bindings(tape_path):
    first = asking(user("Hi"))
    record_replies(tape_path, (first, "One"), (asking(system(f"Job {A}"), user("Go")), A))
    player = open_player(tape_path)
    assert [said(player, r) for r in (first, asking(system(f"Job {B}"), user("Go")))] == ["One", B]
    player.rewind(1)
    assert list(player.ledger.unused) == [2]
    assert said(player, asking(system(f"Job {C}"), user("Go"))) == C
    assert len(player.calls) == 2
    player.close()


def test_a_recording_cannot_be_rewound(tape_path):
    with pytest.raises(AgenArcError, match="cannot be taken back"):
        open_player(tape_path, "all").rewind(0)


def test_fingerprints_differ_only_where_the_runs_do(write_tape):
    path = write_tape("say: Hi")

    def fingerprint(job, word):
        player = open_player(path)
        player.respond(asking(user(f"Job {job}")))
        return player.fingerprint({"reply": f"{word} {job}"})

    assert fingerprint(A, "Did") == fingerprint(B, "Did") != fingerprint(A, "Lost")
    assert fingerprint(A, "Did")["reply"] == "Did <uuid 1>"
