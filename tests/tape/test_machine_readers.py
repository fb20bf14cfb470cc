"""Which times may follow the machine's clock while Python is on the tape's."""

import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from importlib import import_module

import pytest

from agenarc import LedgerError, play
from tests.support import agenarc_in_fork, system, user
from tests.tape.test_clock import THEN, machine_at
from tests.tape.test_proven_values import from_tool, passes, recorded, send


@pytest.mark.server
@pytest.mark.parametrize("form", ["%F %T", "%F", "%F %R", "%d/%m/%Y"])
def test_a_childs_present_binds_and_so_does_an_expiry_with_seconds(tape_path, form):
    def telling(days, child=True):
        def agent(player):
            code = f"print(f'{{datetime.now(UTC) + timedelta({days}):{form}}}')"
            command = [sys.executable, "-c", f"from datetime import *; {code}"]
            told = f"{datetime.now(UTC) + timedelta(days):{form}}"
            from_tool(
                player, subprocess.check_output(command, text=True).strip() if child else told
            )

        return agent

    def is_clean(agent, **options):
        with suppress(LedgerError), play(tape_path, **options) as player:
            agent(player)
        return player.ledger.clean

    for days in (0, 1):
        with machine_at():
            recorded(tape_path, telling(days, child=False))
        assert is_clean(telling(days)) == (days == 0 or "%T" in form)
        assert is_clean(telling(days), clock="real")
        assert not is_clean(telling(days + 1))


@pytest.mark.server
@pytest.mark.parametrize("form", ["%F", "%F %R", "%d/%m/%Y"])
def test_a_child_does_not_let_the_agents_own_times_move(tape_path, form):
    def agent(player, days):
        subprocess.run(["true"], check=True)
        from_tool(player, f"Due {datetime.now() + timedelta(days):{form}}")

    with machine_at():
        recorded(tape_path, lambda player: agent(player, 7))
    with machine_at(1), pytest.raises(LedgerError, match="1 drift"), play(tape_path) as player:
        agent(player, 8)


SHIPPING = """
import datetime, os
from openai import OpenAI

def chat(text):
    day = {day}
    messages = [{{"role": "user", "content": f"Ships on {{day}}"}}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
DAYS_BY_SOURCE = {
    "a wrong sum": (
        f"datetime.date.today() + (datetime.date.fromordinal({{}}) - {THEN.date()!r})",
        1,
    ),
    "a database": ("__import__('sqlite3').connect('').execute('select date()').fetchone()[0]", 0),
    "a file of the project": (
        "open(f := __file__ + '.txt', 'w') and datetime.date.fromtimestamp(os.stat(f).st_mtime)",
        0,
    ),
    "a file": ("open('a', 'w') and datetime.date.fromtimestamp(os.stat('a').st_mtime)", 0),
}


@pytest.mark.server
@pytest.mark.parametrize("source", DAYS_BY_SOURCE)
def test_a_case_may_send_the_machines_day_only_if_something_could_tell_it(tmp_path, source):
    day, exit_code = DAYS_BY_SOURCE[source]
    day = day.format(datetime.now(UTC).toordinal())
    (tmp_path / "agent.py").write_text(SHIPPING.format(day=day))
    (tmp_path / "a.case.yaml").write_text(
        "target: {python: 'agent:chat'}\nsteps: [{chat: Hi, expect: {calls: 1}}]"
    )
    with machine_at():
        recorded(tmp_path / "a.tape.yaml", lambda p: send(p, user(f"Ships on {date.today()}")))
    done = agenarc_in_fork("lab", "run", tmp_path)
    assert (done.returncode, "1 miss" in done.stdout) == (exit_code, exit_code), done.stdout


IMPORTED = """
from datetime import date, timedelta
from types import SimpleNamespace

DAY = date.today() + timedelta({days})
TEXT = f"Due {{DAY:{form}}}"
{only}
"""
HELD = ["del TEXT", "TEXT = SimpleNamespace(rules=[TEXT]); del DAY", "DAY = date.today(); del TEXT"]


@pytest.mark.parametrize("days", [0, 1])
@pytest.mark.parametrize("form", ["%A", "%m/%d/%Y", "%F (%A)"])
@pytest.mark.parametrize("only", HELD)
def test_a_day_that_a_module_worked_out_on_import_binds(tape_path, monkeypatch, only, form, days):
    def agent(player, more=0):
        day = true_day + timedelta(days + more)
        send(player, system(f"Due {day:{form}}"), user("Hi"))

    (file := tape_path.with_name("rules.py")).write_text(IMPORTED.format(**locals()))
    with machine_at():
        true_day = date.today()
        recorded(tape_path, agent)
    with machine_at(3003):
        true_day = date.today()
        monkeypatch.syspath_prepend(file.parent)
        import_module("rules")
        try:
            assert passes(tape_path, agent)
            assert not passes(tape_path, lambda player: agent(player, 1))
        finally:
            del sys.modules["rules"]
