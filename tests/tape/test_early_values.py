"""A customer is named before the turn in which a `redact:` pattern can tell."""

import base64
import json
from contextlib import nullcontext

import pytest

from agenarc import LedgerError
from agenarc.errors import AgenArcError
from agenarc.tape import leaks_in
from agenarc.tape.commands.accept import NotAccepted, accept_drift
from agenarc.tape.encoded_text import decoded_texts
from tests.tape.plain_agent import ask, fetch, lose_key, system, with_result, written
from tests.tape.plain_agent import run as run


@pytest.fixture(autouse=True)
def private(tape_path):
    tape_path.with_name("agenarc.yaml").write_text(
        r"redact: ['Customer: (?P<value>.+)', '555-\d+']"
    )


def agent(greeting, name="Ann Lee"):
    def calls(player):
        said = ask(player, greeting, says=[f"Hello, {name}"])
        return said, ask(player, greeting, *with_result(f"Customer: {name}"))

    return calls


@pytest.mark.parametrize(
    ("form", "name", "other"),
    [
        ("I am %s, where is it?", "Ann Lee", "Bob Lee"),
        ("%s 555-0134", "Ann Lee", "Ann"),
        ("For %s", "Lee & Sons, Inc.", "Lee"),
        ("收件人%s的3个订单", "张伟", "王芳"),
        ("Call +86%s", "13800138000", "13800138001"),
    ],
)
def test_it_is_hidden_written_back_and_compared(run, tape_path, form, name, other):
    for mode in ("all", None):
        assert run(agent(form % name, name), mode) == (f"Hello, {name}", "ok")
    assert name not in written(tape_path)
    with pytest.raises(LedgerError):
        run(agent(form % other, name))


def test_a_missing_turn_hides_it_in_those_that_stay(run, tape_path):
    run(lambda player: ask(player, "I am Ann Lee", says=["Hello, Ann Lee"]), "all")
    run(agent("I am Ann Lee"), "missing")
    assert "Ann Lee" not in written(tape_path)
    assert run(agent("I am Ann Lee")) == ("Hello, Ann Lee", "ok")


def test_a_reworded_message_is_reported_and_accepted_without_it(run, tape_path):
    run(agent("I am Ann Lee, hi"), "all")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, "Hello there. This is Ann Lee speaking"))
    accept_drift(tape_path, turn=1)
    assert "Ann Lee" not in f"{failure.value}{written(tape_path)}"
    assert run(agent("Hello there. This is Ann Lee speaking")) == ("Hello, Ann Lee", "ok")


MUCH = " ".join(map(str, range(2000)))


@pytest.mark.parametrize(
    "messages",
    [
        [f"{MUCH} Ann Lee !"],
        [system(f"{MUCH} You talk to Ann Lee today"), "I am here"],
        ["I am here", *with_result(json.dumps({"rows": MUCH, "for": "Ann Lee"}))],
        [base64.b64encode(f"{MUCH} Ann Lee !".encode()).decode()],
    ],
    ids=["in its place", "moved", "in JSON", "in base64"],
)
def test_if_too_much_is_new_to_find_it_all_that_is_new_is_hidden(run, tape_path, messages):
    run(agent("I am Ann Lee"), "all")
    with pytest.raises(LedgerError, match="new text is hidden") as failure:
        run(lambda player: ask(player, *messages))
    with pytest.raises(NotAccepted, match="too much has changed"):
        accept_drift(tape_path, turn=1, tool_results=True)
    shown = [str(failure.value), written(tape_path)]
    assert "Ann" not in "".join([*shown, *decoded_texts(shown)])


def test_it_is_found_in_an_attachment(run):
    letter = base64.b64encode(b"Dear shop, I am Ann Lee and my parcel is late").decode()
    assert run(agent(letter), "all") == run(agent(letter)) == ("Hello, Ann Lee", "ok")


@pytest.mark.parametrize("now", ["I am Ann Lee, where is it?", "I am back, where is it? Ann Lee"])
def test_a_run_without_the_key_does_not_show_the_name(run, tape_path, now):
    run(agent("I am Ann Lee, where is it?"), "all")
    lose_key(tape_path)
    with pytest.raises(LedgerError, match="Set AGENARC_REDACT_KEY") as failure:
        run(lambda player: ask(player, now))
    assert "Ann" not in str(failure.value) + written(tape_path)


def test_an_earlier_backup_loses_what_is_redacted_later(run, tape_path):
    suite = tape_path.with_name("agenarc.yaml")
    patterns = suite.read_text()
    suite.unlink()
    for said in ("First", "Second"):
        run(lambda player, said=said: ask(player, "Customer: Ann Lee", says=[said]), "all")
    suite.write_text(patterns)
    assert [leak.is_sure for leak in leaks_in(tape_path)] == [True, False]
    run(lambda player: ask(player, "Customer: Ann Lee", says=["Third"]), "all")
    assert "Ann Lee" not in written(tape_path)
    tape_path.with_name(f"{tape_path.name}.bak").replace(tape_path)
    assert run(lambda player: ask(player, "Customer: Ann Lee")) == "First"


def test_a_short_key_makes_no_tape(run, tape_path, monkeypatch):
    monkeypatch.setenv("AGENARC_REDACT_KEY", "hunter2")
    with pytest.raises(AgenArcError, match="under 16 characters"):
        run(agent("Hi"), "all")
    assert not tape_path.exists()


@pytest.mark.parametrize("gap", [". ", " ", "\n"])
def test_a_long_prompt_that_has_changed_does_not_hide_where_the_name_is(run, tape_path, gap):
    rules = gap.join(f"Rule {number} says to answer kindly" for number in range(2000))

    def prompted(prompt):
        def calls(player):
            opening = system(prompt), "Hi, I am Maria Lopez"
            return ask(player, *opening), ask(
                player, *opening, *with_result("Customer: Maria Lopez")
            )

        return calls

    run(prompted(f"Be brief {rules}"), "all")
    for prompt in (f"Be warm {rules}", rules.upper()):
        with pytest.raises(LedgerError, match="2 drift") as failure:
            run(prompted(prompt))
        assert "Maria" not in str(failure.value) + written(tape_path)


def test_a_backup_loses_the_early_name_of_a_customer_that_is_gone(run, tape_path):
    suite = tape_path.with_name("agenarc.yaml")
    patterns = suite.read_text()
    suite.unlink()
    run(agent("I am Ann Lee"), "all")
    suite.write_text(patterns)
    run(agent("I am Bob Ray", "Bob Ray"), "all")
    assert "Ann Lee" not in written(tape_path)


def routed(prompt, topic):
    def calls(player):
        if ask(player, system(prompt), topic):
            ask(player, "Look it up", *with_result("Customer: Ann Lee"))

    return calls


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize(
    "now", [("Classify", "refund for Ann Lee"), ("Classify it for Ann Lee", "refund")]
)
def test_it_is_not_shown_where_it_has_moved_to_another_turn(run, tape_path, now, has_key):
    run(routed("Classify", "refund"), "all")
    if not has_key:
        lose_key(tape_path)
    with pytest.raises(LedgerError) as failure:
        run(routed(*now))
    with nullcontext() if has_key else pytest.raises(NotAccepted):
        accept_drift(tape_path, turn=1)
    assert "Ann" not in str(failure.value) + written(tape_path)
    if has_key:
        run(routed(*now))


def test_it_is_not_shown_if_the_run_ends_after_such_a_drift(run, tape_path):
    run(routed("Classify", "refund"), "all")
    with pytest.raises(LedgerError, match="1 drift") as failure:
        run(lambda player: ask(player, system("Classify it for Ann Lee"), "refund"))
    assert "Ann" not in str(failure.value) + written(tape_path)


def test_a_long_new_prompt_is_shown_and_accepted_if_the_run_plays_on(run, tape_path):
    run(routed("Classify", "refund"), "all")
    with pytest.raises(LedgerError, match="0 1 2 3"):
        run(routed(MUCH, "refund"))
    accept_drift(tape_path)
    run(routed(MUCH, "refund"))


@pytest.mark.parametrize("has_key", [True, False])
def test_what_only_a_server_told_hides_no_new_text(run, tape_path, has_key):
    def relays(prompt):
        def calls(player):
            ask(player, system(prompt), "Hi")
            told = json.loads(fetch(player, "orders", "Customer: Ann Lee").content)
            ask(player, system(prompt), "Hi", *with_result(told))

        return calls

    run(relays("Be brief"), "all")
    if not has_key:
        lose_key(tape_path)
    with pytest.raises(LedgerError, match="0 1 2 3"):
        run(lambda player: ask(player, system("Be brief"), MUCH))
    with pytest.raises(LedgerError, match="0 1 2 3"):
        run(relays(MUCH))
    accept_drift(tape_path)
    run(relays(MUCH))


@pytest.mark.parametrize("new", ["Please deliver at %s soon", "At %s, to be sure, today"])
def test_a_long_address_is_found_in_other_words(run, tape_path, new):
    address = "Flat 4B, 221-223 St. John's Wood Rd., next to the park, London NW8 7HF, U.K."
    run(agent(f"Ship to {address} today, to the door", address), "all")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, new % address))
    accept_drift(tape_path, turn=1)
    assert "London" not in str(failure.value) + written(tape_path)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("Write to the customer.", "Write to %s", "Kowalski Dental Inc."),
        ("Ship to London today", "Ship to %s today", "12 Kowalski Street, London"),
    ],
)
def test_it_is_found_though_its_end_was_there_before(run, tape_path, old, new, name):
    run(lambda player: (ask(player, old), ask(player, f"Customer: {name}")), "all")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, new % name))
    accept_drift(tape_path, turn=1)
    assert "Kowalski" not in str(failure.value) + written(tape_path)


def test_a_pattern_that_matches_anywhere_hides_no_new_text(run, tape_path):
    tape_path.with_name("agenarc.yaml").write_text("redact: ['Ann Lee']")
    run(routed("Classify", "refund"), "all")
    with pytest.raises(LedgerError, match="0 1 2 3"):
        run(routed("Classify", MUCH))
    accept_drift(tape_path, turn=1)
    run(routed("Classify", MUCH))


def test_a_report_does_not_advise_an_accept_that_would_refuse(run):
    run(routed("Classify", "refund"), "all")
    with pytest.raises(LedgerError, match="new text is hidden") as failure:
        run(lambda player: ask(player, system(MUCH), "refund"))
    assert "tape accept" not in str(failure.value)


def test_a_number_that_has_moved_into_a_word_is_found(run, tape_path):
    tape_path.with_name("agenarc.yaml").write_text(r"redact: ['\b1\d{10}\b']")
    run(lambda player: (ask(player, "Hi"), ask(player, "Call 13812345678")), "all")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, "请回电到13812345678谢谢"))
    assert "1381234" not in str(failure.value) + written(tape_path)


def test_a_miss_does_not_show_a_name_that_only_a_reply_has_by_itself(run, tape_path):
    result = with_result('"for","n"\n"Customer: Bob Ray","2"')
    run(lambda player: ask(player, "Hi", *result, says=["Hello, Bob Ray"]), "all")
    with pytest.raises(LedgerError) as failure:
        run(lambda player: ask(player, "Bob Ray forgot"))
    assert "Bob" not in str(failure.value) + written(tape_path)


def test_a_name_that_only_a_server_told_is_found_in_a_new_prompt(run, tape_path):
    def prompted(prompt):
        def calls(player):
            ask(player, system(prompt), "Hi")
            fetch(player, "orders", [{"for": "Customer: Bob Ray"}])

        return calls

    run(prompted("Be brief."), "all")
    with pytest.raises(LedgerError) as failure:
        run(changed := prompted("Be brief. The caller is Bob Ray."))
    accept_drift(tape_path)
    assert "Bob" not in str(failure.value) + written(tape_path)
    run(changed)
