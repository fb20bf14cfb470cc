"""What a tape hides is still compared, still of use to the agent, and never checked as text."""

import base64
import json
from contextlib import nullcontext
from dataclasses import replace

import pytest

from agenarc import AgenArcError, LedgerError
from agenarc.cases import assert_matches
from agenarc.tape import Request, read_tape
from agenarc.tape.dialects.neutral import Reply, ToolCall
from agenarc.tape.file.format import write_tape
from agenarc.tape.wire import decode_reply, encode_reply
from tests.tape.plain_agent import ask, fetch, run, send, system, with_result, written

__all__ = ["run"]

ONE, OTHER = "k7Qm2xVb9LpT4zRw8NcY3d", "Zr5Hn8wKq1Fy6TbJ0sXe4u"
CARD, OTHER_CARD = 4111111111111111, 5500005555555559


@pytest.fixture
def with_variable(run, monkeypatch):
    def passes(name, value, agent, mode=None):
        said = ""
        with monkeypatch.context() as patched:
            patched.setenv(name, value)
            try:
                run(lambda player: agent(player, value), mode)
            except LedgerError as error:
                said = str(error)
        assert not any(secret in said for secret in (ONE, OTHER))
        return not said

    return passes


def in_the_prompt(player, value):
    assert ask(player, system(f"You serve {value}."), "Hi", says=[value]) == value or value != ONE


AS_AN_ID = {
    "prompt": in_the_prompt,
    "path": lambda player, value: fetch(player, f"tenants/{value}/orders"),
    "result": lambda player, value: ask(player, "Hi", *with_result(f"tenant key: {value}")),
    "header too": lambda player, value: ask(player, value, headers={"x-tenant-key": value}),
    "model's word": lambda player, value: ask(
        player, value, {"role": "assistant", "content": f"Your key is {value}"}, "Thanks"
    ),
}


@pytest.mark.parametrize("name", ["TENANT_KEY", "SHOP_KEY"])
@pytest.mark.parametrize("use", AS_AN_ID)
def test_a_key_that_is_no_credential_is_hidden_and_compared(with_variable, tape_path, name, use):
    assert with_variable(name, ONE, AS_AN_ID[use], "all")
    assert with_variable(name, ONE, AS_AN_ID[use])
    assert not with_variable(name, OTHER, AS_AN_ID[use])
    assert with_variable(name, "not-needed", AS_AN_ID[use]) == (name == "SHOP_KEY")
    assert ONE not in written(tape_path)


def test_a_changed_id_is_explained(run, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", ONE)
    run(lambda player: in_the_prompt(player, ONE), "all")
    monkeypatch.setenv("SHOP_KEY", OTHER)
    with pytest.raises(LedgerError, match="SHOP_KEY has another value"):
        run(lambda player: in_the_prompt(player, OTHER))


def test_a_tenant_in_a_tools_listing_is_compared(run):
    run(lambda player: ask(player, "Hi", *with_result(f"TENANT_KEY={ONE}")), "all")
    run(lambda player: ask(player, "Hi", *with_result(f"TENANT_KEY={ONE}")))
    with pytest.raises(LedgerError):
        run(lambda player: ask(player, "Hi", *with_result(f"TENANT_KEY={OTHER}")))


AS_A_CREDENTIAL = {
    "header": lambda player, value: ask(player, "Go", headers={"authorization": f"Bearer {value}"}),
    "parameter": lambda player, value: fetch(player, f"orders?key={value}"),
    "field": lambda player, value: fetch(player, "login", body={"api_key": value}),
    "words": lambda player, value: ask(player, "Hi", *with_result(f"Invalid key '{value}'")),
}


@pytest.mark.parametrize("use", AS_A_CREDENTIAL)
def test_a_key_that_is_a_credential_anywhere_may_be_anothers(with_variable, use):
    def agent(player, value):
        in_the_prompt(player, value)
        AS_A_CREDENTIAL[use](player, value)

    assert with_variable("SHOP_KEY", ONE, agent, "all")
    assert all(with_variable("SHOP_KEY", value, agent) for value in (ONE, OTHER))


def test_a_key_whose_name_says_so_may_be_anothers(with_variable):
    assert with_variable("SHOP_API_KEY", ONE, in_the_prompt, "all")
    assert with_variable("SHOP_API_KEY", OTHER, in_the_prompt)


@pytest.fixture
def redacting(tape_path):
    tape_path.with_name("agenarc.yaml").write_text("redact: ['\\d{16}', '\\b\\d{10}\\b']")


def charge(player, told, card, path="/v1/messages", stream=False):
    """Asks a model that passes the card to a tool as a number, and gives that argument."""
    use = {"type": "tool_use", "id": "t1", "name": "find", "input": {"card": told}}
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": f"Pay {told}"}]
    body = {"model": "m", "max_tokens": 9, "messages": messages, "stream": stream}
    request = Request("POST", f"https://provider.invalid{path}", {}, json.dumps(body).encode())
    call = ToolCall("t2", "charge", json.dumps({"card": card}))
    answer = encode_reply(Reply(calls=(call,), finish="tool_calls"), request)
    reply = decode_reply(send(player, request, answer), request.dialect)
    return reply and reply.calls[0].args["card"]


FORMS = [("/v1/messages", False), ("/v1/messages", True), ("/v1/chat/completions", False)]


@pytest.mark.parametrize("lead", ["", "a", "ab"])
@pytest.mark.parametrize("kind", ["secret", "made"])
def test_a_placeholder_in_a_base64_stream_is_written_back(run, monkeypatch, kind, lead):
    def agent(player, value):
        monkeypatch.setenv("SHOP_API_KEY", value) if kind == "secret" else player.made(
            "folder", value
        )
        messages = [{"role": "user", "content": "Hi"}]
        body = json.dumps(
            {"anthropic_version": "1", "max_tokens": 9, "messages": messages}
        ).encode()
        url = "https://provider.invalid/model/anthropic.m/invoke-with-response-stream"
        request = Request("POST", url, {}, body)
        answer = encode_reply(Reply((f"{lead} {value}",), finish="stop"), request)
        return decode_reply(send(player, request, answer), request.dialect).text

    run(lambda player: agent(player, ONE), "all")
    assert run(lambda player: agent(player, OTHER)) == f"{lead} {OTHER}"


@pytest.mark.usefixtures("redacting")
@pytest.mark.parametrize("form", FORMS)
def test_a_redacted_number_is_compared_and_comes_back_as_a_number(run, tape_path, form):
    def agent(player, card=CARD):
        fetch(player, "cards", {"ok": True}, body={"cards": [card], "last": float(card)})
        return charge(player, card, card, *form)

    assert run(agent, "all") == run(agent) == CARD
    with pytest.raises(LedgerError) as caught:
        run(lambda player: agent(player, OTHER_CARD))
    assert not any(
        str(card) in written(tape_path) + str(caught.value) for card in (CARD, OTHER_CARD)
    )


@pytest.mark.usefixtures("redacting")
@pytest.mark.parametrize("form", FORMS)
def test_a_number_that_only_a_server_gave_is_made_up_and_not_checked(run, tape_path, form):
    def agent(player):
        card = json.loads(fetch(player, "me", {"card": CARD}).content)["card"]
        assert charge(player, card, card, *form) == card
        return card

    assert run(agent, "all") == CARD
    card = run(agent)
    assert type(card) is int
    assert str(CARD) not in written(tape_path)
    for value in ({"card": card}, f"Paid with {card}"):
        with pytest.raises(AssertionError, match="depends on the value"):
            assert_matches(value, {"not": {"contains": str(CARD)}})


def test_a_password_that_is_a_number_reaches_no_file(run, tape_path, monkeypatch):
    def agent(player):
        return json.loads(fetch(player, "login", {"was": 73920418}, {"pin": 73920418}).content)

    monkeypatch.setenv("DB_PASSWORD", "73920418")
    assert run(agent, "all") == run(agent) == {"was": 73920418}
    assert "73920418" not in written(tape_path)


def web_token(**claims):
    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return ".".join([*(part.rstrip("=") for part in encoded), ONE])


def test_the_claims_of_a_token_that_a_server_hands_out_can_be_read(run, tape_path):
    def agent(player):
        token = json.loads(fetch(player, "login", {"id_token": web_token(sub="ann")}).content)
        _, claims, _ = token["id_token"].split(".")
        fetch(player, f"me?access_token={token['id_token']}", body=token)
        return ask(player, "Hi", says=["ok"], headers={"authorization": token["id_token"]}), claims

    assert run(agent, "all") == run(agent)
    assert ONE not in written(tape_path)


@pytest.mark.usefixtures("redacting")
@pytest.mark.parametrize("claims", [{"card": CARD}, {"api_key": OTHER}])
def test_a_token_whose_claims_hold_something_to_hide_is_hidden_whole(run, tape_path, claims):
    run(lambda player: fetch(player, "login", {"id_token": web_token(**claims)}), "all")
    assert "eyJ" not in written(tape_path)


def test_only_an_older_tapes_blank_hides_a_value(run, tape_path):
    def check(player):
        said = ask(player, "Hi", says=["It is [REDACTED], thanks"])
        assert_matches(said, {"contains": "thanks"})
        assert_matches(said, {"not": {"contains": "hunter22"}})

    run(check, "all")
    run(check)
    write_tape(replace(read_tape(tape_path), recorded_at=None, zone=None), tape_path)
    with pytest.raises((AssertionError, AgenArcError), match="depends on the value"):
        run(check)
    tape_path.write_text("turns: [{say: 'It is [REDACTED], thanks'}]")
    run(check)


@pytest.mark.parametrize(
    ("word", "fits"),
    [(ONE, True), ("dummy", True), ("None", True), ("hunter", True), ("NOWHERE", False)],
)
def test_an_older_tapes_blank_takes_a_secret_or_a_dummy(run, tape_path, monkeypatch, word, fits):
    run(lambda player: ask(player, "Log in with [REDACTED] now"), "all")
    write_tape(replace(read_tape(tape_path), recorded_at=None, zone=None), tape_path)
    monkeypatch.setenv("DB_PASSWORD", "hunter")
    with nullcontext() if fits else pytest.raises(LedgerError):
        run(lambda player: ask(player, f"Log in with {word} now"))


def test_a_fraction_is_redacted_only_if_a_pattern_covers_it(run, tape_path):
    def agent(player, place=48.858372):
        said = {"was": 48.858372, "vector": [0.1234567890123456]}
        return json.loads(fetch(player, "near", said, body={"at": place}).content) == said

    tape_path.with_name("agenarc.yaml").write_text("redact: ['\\d{16}', '48\\.\\d+']")
    assert run(agent, "all")
    assert run(agent)
    assert "858372" not in written(tape_path)
    with pytest.raises(LedgerError):
        run(lambda player: agent(player, 48.1))
