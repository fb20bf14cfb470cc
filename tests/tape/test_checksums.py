"""A value that may be a password or not is compared, and the tape confirms no guess at it."""

import json
import re
from contextlib import nullcontext

import pytest

from agenarc import LedgerError
from agenarc.errors import AgenArcError
from agenarc.tape import leaks_in, record
from agenarc.tape.commands.accept import NotAccepted, accept_drift
from tests.tape.plain_agent import A, B, ask, fetch, lose_key, system, with_result, written
from tests.tape.plain_agent import run as run

WEAK, TWIN = "winter181", "winter293"
OLDER_PLACEHOLDER = "__secret.password.aaaapjpd__"
"""Older tapes have this one for both."""


def agent(password, prompt="Be brief", said=WEAK):
    def calls(player):
        table = with_result(f"id,password\n1,{password}")
        return ask(player, system(prompt), "Hi", *table, says=[f"It is {said}"])

    return calls


def early_agent(greeting):
    def calls(player):
        return ask(player, greeting, says=[f"It is {WEAK}"]), agent(WEAK)(player)

    return calls


def placeholders_in(tape_path):
    return set(re.findall(r"__secret\.[\w.]+", tape_path.read_text()))


def test_no_other_value_passes(run):
    assert run(agent(WEAK), "all") == run(agent(WEAK)) == f"It is {WEAK}"
    with pytest.raises(LedgerError, match="password has another value") as failure:
        run(agent(TWIN))
    assert "winter" not in str(failure.value)


def test_the_checksum_depends_on_the_key(run, tape_path, monkeypatch):
    seen = set()
    for key in (A, B):
        monkeypatch.setenv("AGENARC_REDACT_KEY", key)
        run(agent(WEAK), "all")
        seen |= {name[-14:] for name in placeholders_in(tape_path)}
    assert len(seen) == 2


def test_the_recording_says_that_a_replay_needs_the_key(run, tape_path, capsys):
    with record(tape_path) as player:
        agent(WEAK)(player)
    assert re.search("(?s)key: password.*not_secret.*AGENARC_REDACT_KEY", capsys.readouterr().err)
    lose_key(tape_path)
    with pytest.raises(LedgerError, match="Set AGENARC_REDACT_KEY") as failure:
        run(agent(WEAK))
    assert "tape accept" not in str(failure.value)
    with pytest.raises(NotAccepted, match="did not have the key"):
        accept_drift(tape_path)


def test_a_recording_that_lacks_the_projects_key_makes_no_call(run, tape_path):
    run(agent(WEAK), "all")
    lose_key(tape_path)
    before = tape_path.read_text()
    with pytest.raises(LedgerError, match=r"1 call, 1 refusal\s.*to hide it takes a key"):
        run(agent(WEAK), "all")
    assert tape_path.read_text() == before


def test_a_long_random_one_takes_no_key(run, tape_path):
    def reads(cell):
        return lambda player: ask(
            player, "Hi", *with_result(f"Accounts,\nuser,password\nann,{cell}")
        )

    key = tape_path.with_name(".agenarc") / "redact.key"
    assert run(reads(A + B), "all") == run(reads(A + B))
    with pytest.raises(LedgerError):
        run(reads(B + A))
    assert not key.exists()
    run(reads("1q2w3e4r5t6y7u8i"), "all")
    assert key.exists()


@pytest.mark.parametrize("is_fetched", [False, True])
def test_an_answer_that_takes_the_lacking_key_waits_for_it(run, tape_path, monkeypatch, is_fetched):
    def calls(said):
        def calls(player):
            first = ask(player, "Hi" if is_fetched else f"Is {WEAK} mine?", says=[said])
            if is_fetched:
                told = {"table": f"id,password\n1,{WEAK}", "api_key": A, "said": said}
                return first, json.loads(fetch(player, "users", told).content)["said"]
            agent(WEAK)(player)
            return first, first

        return calls

    run(agent(WEAK), "all")
    lose_key(tape_path)
    tape_path.rename(tape_path.with_name("other.tape.yaml"))
    with pytest.raises(AgenArcError, match=r"takes a key.* answers? stayed"):
        run(calls("paid for"), "all")
    assert WEAK not in written(tape_path)
    monkeypatch.setenv("AGENARC_REDACT_KEY", B)
    assert run(calls("asked again"), "missing") == run(calls("")) == ("paid for",) * 2
    assert not re.search(f"{WEAK}|{A}", written(tape_path))


@pytest.mark.parametrize(
    "password", [A, "0cbd810c-4466-43c9-a735-cce4b6e48b71", "letmeinplease", 'Xk9m"Q2vL']
)
def test_a_reworded_mention_of_one_with_no_checksum_is_not_shown_or_accepted(
    run, tape_path, password
):
    def calls(player):
        return ask(player, f"Is {password} mine?"), ask(player, json.dumps({"password": password}))

    run(calls, "all")
    with pytest.raises(LedgerError, match="new text is hidden") as failure:
        run(lambda player: ask(player, f"Tell me about {password}, please"))
    with pytest.raises(NotAccepted, match="too much has changed"):
        accept_drift(tape_path, turn=1)
    assert password not in f"{failure.value}{written(tape_path)}"


def test_one_that_a_server_handed_out_replays_without_the_key(run, tape_path):
    def relays(player):
        table = json.loads(fetch(player, "users", f"id,password\n1,{WEAK}").content)
        return ask(player, "Hi", *with_result(table))

    run(relays, "all")
    assert WEAK not in written(tape_path)
    lose_key(tape_path)
    assert run(relays) == "ok"


def test_an_earlier_mention_is_found_though_it_is_reworded(run, tape_path):
    run(early_agent(f"Is {WEAK} mine?"), "all")
    reworded = early_agent(f"Tell me about {WEAK}, please")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, f"Tell me about {WEAK}, please"))
    accept_drift(tape_path, turn=1)
    assert WEAK not in f"{failure.value}{written(tape_path)}"
    assert run(reworded) == (f"It is {WEAK}",) * 2


def test_a_run_without_the_key_does_not_show_an_earlier_mention(run, tape_path):
    run(early_agent(f"Is {WEAK} mine?"), "all")
    lose_key(tape_path)
    with pytest.raises(LedgerError, match="Set AGENARC_REDACT_KEY") as failure:
        run(lambda player: ask(player, f"Is {WEAK} mine?"))
    assert WEAK not in f"{failure.value}{written(tape_path)}"


def test_an_older_tape_replays_with_no_key_and_a_check_warns(run, tape_path):
    run(agent(WEAK, said="set"), "all")
    (placeholder,) = placeholders_in(tape_path)
    tape_path.write_text(tape_path.read_text().replace(placeholder, OLDER_PLACEHOLDER))
    lose_key(tape_path)
    assert run(agent(WEAK)) == "It is set"
    (leak,) = leaks_in(tape_path)
    assert re.match("warning: .*checksum that was made without a key", str(leak))
    run(agent(WEAK), "all")
    assert not leaks_in(tape_path)


def test_a_password_can_be_taken_out_of_a_prompt(run, tape_path):
    def prompted(prompt):
        return lambda player: ask(player, system(prompt), "Hi")

    run(prompted(f"Use postgres://app:{A}@db/shop. Answer briefly."), "all")
    with pytest.raises(LedgerError, match="well-meant"):
        run(changed := prompted("Answer briefly, with well-meant advice."))
    accept_drift(tape_path)
    run(changed)


@pytest.mark.parametrize("is_finished", [False, True], ids=["journal", "tape"])
def test_added_turns_show_that_an_earlier_reply_repeats_a_password(run, tape_path, is_finished):
    def first(player):
        ask(player, f"Is {WEAK} mine?", says=[f"It is {WEAK}"])
        assert is_finished

    with nullcontext() if is_finished else pytest.raises(AssertionError):
        run(first, "all")
    whole = early_agent(f"Is {WEAK} mine?")
    assert run(whole, "missing") == run(whole) == (f"It is {WEAK}",) * 2
    assert WEAK not in written(tape_path)


def test_answers_that_wait_for_the_key_keep_their_order(run, tape_path, monkeypatch):
    def samples(*answers):
        def calls(player):
            said = [ask(player, f"Is {WEAK} mine?", says=[answer]) for answer in answers]
            agent(WEAK)(player)
            return said

        return calls

    run(agent(WEAK), "all")
    lose_key(tape_path)
    tape_path.rename(tape_path.with_name("other.tape.yaml"))
    with pytest.raises(AgenArcError, match=r"3 answers stayed in ~/\.agenarc"):
        run(samples("a", "b", "c"), "all")
    monkeypatch.setenv("AGENARC_REDACT_KEY", B)
    assert run(samples("x", "y", "z"), "missing") == ["a", "b", "c"]
