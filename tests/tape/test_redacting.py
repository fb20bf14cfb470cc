"""`redact:` replaces customers' data by stand-ins, which are made with a key."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from agenarc import AgenArcError, LedgerError
from agenarc.tape import NotAccepted, accept_drift, leaks_in, read_tape
from tests.tape.plain_agent import A, ask, fetch, with_result, written
from tests.tape.plain_agent import run as run

EMAIL = r"[\w.+-]+@[\w-]+\.test"


def about(customer, other="bob@shop.test"):
    def agent(player):
        result = json.dumps({"note": f"to\n{customer}", "cc": other})
        fetch(player, f"people/{customer.replace('@', '%40')}")
        pieces = [f"Wrote to {customer[:5]}", customer[5:]]
        return ask(player, "Hi", *with_result(result), says=pieces, stream=True)

    return agent


def test_a_diff_of_two_customers_keeps_its_marks(run, tape_path):
    tape_path.with_name("agenarc.yaml").write_text("redact: ['Customer: (?P<value>.+)']")
    run(lambda player: ask(player, "Customer: Zoë Müller"), "all")
    with pytest.raises(LedgerError, match=r"Customer: \[-__redacted\.\w+-\]\{\+__redacted"):
        run(lambda player: ask(player, "Customer: Hans Gruber"))


@pytest.fixture
def redacting(tape_path):
    tape_path.with_name("agenarc.yaml").write_text(f"redact: ['{EMAIL}']")


@pytest.mark.usefixtures("redacting")
def test_a_stand_in_is_stable_and_stands_for_one_customer(run, tape_path):
    assert run(about("zoë@shop.test"), "all") == run(about("zoë@shop.test"))
    first = [turn.sent for turn in read_tape(tape_path).turns]
    tape_path.unlink()
    run(about("zoë@shop.test"), "all")
    assert [turn.sent for turn in read_tape(tape_path).turns] == first
    assert json.loads(first[1].prompt.messages[-1].text)["note"].startswith("to\n__redacted.")
    with pytest.raises(LedgerError, match="miss") as caught:
        run(about("eve@shop.test"))
    assert "shop.test" not in written(tape_path) + str(caught.value)


@pytest.mark.usefixtures("redacting")
def test_no_guess_can_be_tried_without_the_key_that_the_project_keeps(run, tape_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tape_path.parent], check=True)
    recorder, _ = run(lambda player: (player, about("ann@shop.test")(player)), "all")
    key_file = tape_path.parent / ".agenarc" / "redact.key"
    assert str(key_file) in recorder.remarks[0]
    listed = ["git", "-C", tape_path.parent, "ls-files", "--others", "--exclude-standard"]
    assert (
        ".agenarc" not in subprocess.run(listed, check=True, capture_output=True, text=True).stdout
    )
    monkeypatch.setenv("HOME", str(tape_path.parent / "elsewhere"))
    assert run(about("ann@shop.test")) == "Wrote to ann@shop.test"

    key = key_file.read_text()
    assert key.strip() not in tape_path.read_text()
    shutil.rmtree(key_file.parent)  # as in a teammate's clone
    with pytest.raises(LedgerError, match="Set AGENARC_REDACT_KEY"):
        run(about("ann@shop.test"))
    with pytest.raises(NotAccepted, match="did not have the key"):
        accept_drift(tape_path, tool_results=True)
    for mode in ("all", "missing"):
        with pytest.raises(AgenArcError, match="a key that this machine lacks"):
            run(about("ann@shop.test"), mode)
    assert not key_file.exists()
    tape_path.with_name(".env").write_text("AGENARC_REDACT_KEY=another-teams-own")
    with pytest.raises(AgenArcError, match=r"nothing can be added.*another key"):
        run(about("ann@shop.test"), "missing")
    monkeypatch.setenv("AGENARC_REDACT_KEY", key)
    assert run(about("ann@shop.test")) == "Wrote to ann@shop.test"


@pytest.mark.usefixtures("redacting")
def test_a_key_file_must_hold_a_key_which_stays_a_secret(run, tape_path):
    (key_file := tape_path.parent / ".agenarc" / "redact.key").parent.mkdir()
    key_file.write_text("\n")
    with pytest.raises(AgenArcError, match=r"redact\.key: is empty"):
        run(about("ann@shop.test"), "all")
    key_file.write_text(f"{A}\r\n")
    for mode in ("all", None):
        assert run(lambda player: ask(player, f"It holds {A}", says=[A]), mode) == A
    assert A not in tape_path.read_text()
    tape_path.with_name("agenarc.yaml").unlink()
    run(lambda player: ask(player, f"It holds {A}"), "all")
    assert A not in tape_path.read_text()
    assert "/redact.key" in key_file.with_name(".gitignore").read_text()


@pytest.mark.usefixtures("redacting")
@pytest.mark.parametrize("reference", ["${TEAM_KEY}", "$TEAM_KEY", '"$(pass show key)"'])
def test_the_name_of_another_variable_is_no_key(run, tape_path, reference):
    tape_path.with_name(".env").write_text(f"AGENARC_REDACT_KEY={reference}")
    with pytest.raises(AgenArcError, match="not expanded"):
        run(about("ann@shop.test"), "all")


@pytest.mark.usefixtures("redacting")
def test_a_new_key_is_ignored_and_a_tape_with_another_is_named(run, tape_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tape_path.parent], check=True)
    (folder := tape_path.parent / ".agenarc").mkdir()
    (folder / ".gitignore").write_text("*.log")
    run(about("ann@shop.test"), "all")
    ignored = ["git", "-C", folder, "check-ignore", "redact.key", "a.log"]
    assert subprocess.check_output(ignored, text=True).split() == ["redact.key", "a.log"]
    assert not leaks_in(tape_path)
    monkeypatch.setenv("AGENARC_REDACT_KEY", "a-stale-key-of-last-year")
    (warning,) = leaks_in(tape_path)
    assert str(warning).startswith("warning")
    assert "another key than that in AGENARC_REDACT_KEY" in str(warning)


@pytest.mark.usefixtures("redacting")
def test_what_only_a_recorded_response_held_replays_without_the_key(run, tape_path):
    def agent(player):
        customer = fetch(player, "people/7", {"email": "ann@shop.test"})
        return ask(player, "Hi", *with_result(customer.content.decode()), says=["Done"])

    run(agent, "all")
    shutil.rmtree(tape_path.parent / ".agenarc")
    assert "__redacted." in tape_path.read_text()
    assert run(agent) == "Done"


@pytest.mark.usefixtures("redacting")
def test_stand_ins_without_a_key_replay_until_they_are_recorded_again(run, tape_path):
    shutil.copy(Path(__file__).with_name("version_2") / "without_key.tape.yaml", tape_path)
    assert run(about("ann@shop.test")) == "Wrote to ann@shop.test"
    with pytest.raises(LedgerError, match="miss"):
        run(about("eve@shop.test"))
    with pytest.raises(AgenArcError, match="Record all of it again"):
        run(about("eve@shop.test"), "missing")
    assert "without a key" in str(*leaks_in(tape_path))
    run(about("ann@shop.test"), "all")
    assert not leaks_in(tape_path)


def test_a_tapes_own_pattern_hides_its_value_wherever_it_turns_up(run, tape_path):
    tape_path.write_text("redact: ['Name: (?P<value>\\w+)']\nturns: []")

    def agent(player):
        return ask(player, "Name: Annabel", says=["Hello, Annabel! Name: it"])

    assert run(agent, "all") == "Hello, Annabel! Name: it"
    assert run(agent).startswith("Hello, Annabel! Name: __redacted.")
    assert "Annabel" not in written(tape_path)
