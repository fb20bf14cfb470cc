"""A value that was written down before the run is a constant, however generated it looks."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from uuid import NAMESPACE_DNS, uuid4, uuid5

import pytest

from agenarc import LedgerError, play
from agenarc.tape import accept_drift, read_tape
from agenarc.tape.file.format import write_tape
from agenarc.tape.matching import constants
from tests.support import system, user
from tests.tape.test_clock import machine_at
from tests.tape.test_proven_values import from_tool, passes, proven, recorded, send

ACME, GLOBEX = "6c1f0b7e-52a4-4d39-b8e6-07d93a4c5f21", "e3a95d02-7b1c-4f68-9c40-b52f81d6a7e3"
PLACES = {
    "system text": lambda player, value: send(player, system(f"Tenant {value}"), user("Hi")),
    "tool result": lambda player, value: from_tool(player, {"tenant": value}),
    "label": lambda player, value: send(player, user("Hi"), user=value),
}


def as_if_earlier(path):
    """Makes a file one that was there before the process, which has not read it yet."""
    os.utime(path, (1e9, 1e9))
    constants._older_files.cache_clear()


def in_a_file(folder, value, monkeypatch):
    (file := folder / "settings.json").write_text(f'{{"tenant": "{value.upper()}"}}')
    as_if_earlier(file)


def in_a_database(folder, value, monkeypatch):
    with closing(sqlite3.connect(file := folder / "shop.db")) as database, database:
        database.execute("create table if not exists tenants (id)")
        database.execute("insert into tenants values (?)", [value])
    as_if_earlier(file)


def in_a_variable(folder, value, monkeypatch):
    monkeypatch.setenv("TENANT", value)


def in_an_argument(folder, value, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["agent.py", f"--tenant={value}"])


@pytest.mark.parametrize("place", PLACES)
def test_a_uuid_of_the_source_binds_to_no_other(tape_path, place):
    def telling(value):
        return lambda player: PLACES[place](player, str(value))

    recorded(tape_path, telling(ACME))
    assert list(read_tape(tape_path).constants) == [ACME]
    assert [passes(tape_path, telling(v)) for v in (ACME, GLOBEX, uuid4())] == [True, False, False]
    recorded(tape_path, telling(GLOBEX))
    assert passes(tape_path, telling(GLOBEX))
    recorded(tape_path, telling(uuid4()))
    assert [passes(tape_path, telling(v)) for v in (uuid4(), ACME)] == [True, False]


@pytest.mark.parametrize("write", [in_a_file, in_a_database, in_a_variable, in_an_argument])
def test_a_tape_with_no_clock_binds_no_uuid_that_was_written_down(tape_path, monkeypatch, write):
    recorded(tape_path, lambda player: from_tool(player, str(uuid4())))
    write_tape(replace(read_tape(tape_path), recorded_at=None, zone=None), tape_path)
    write(tape_path.parent, other := str(uuid4()), monkeypatch)
    assert not passes(tape_path, lambda player: from_tool(player, other))
    assert passes(tape_path, lambda player: from_tool(player, str(uuid4())))


def test_a_uuid_that_the_run_makes_and_stores_still_binds(tape_path, monkeypatch):
    def agent(player):
        monkeypatch.setenv("ORDER", made := str(uuid4()))
        tape_path.with_name("orders.json").write_text(made)
        constants._older_files.cache_clear()
        from_tool(player, made)

    recorded(tape_path, agent)
    assert passes(tape_path, agent)


def test_the_uuid_of_a_name_and_a_label_of_the_source_are_constants(tape_path):
    recorded(tape_path, lambda player: from_tool(player, str(uuid5(NAMESPACE_DNS, "acme"))))
    assert not passes(tape_path, lambda p: from_tool(p, str(uuid5(NAMESPACE_DNS, "globex"))))
    recorded(tape_path, lambda player: send(player, user("Hi"), user="t_5c81e0aa"))
    assert not passes(tape_path, lambda player: send(player, user("Hi"), user="t_93d7b24f"))


@pytest.mark.parametrize("days", [0, 4])
@pytest.mark.parametrize("form", ["%F", "%d/%m/%Y", "%B %-d, %Y", "%A"])
def test_a_day_that_was_edited_by_the_days_that_passed_is_a_change(tape_path, form, days):
    def edit():
        file.write_text(f"Pay by {date.today() + timedelta(days):{form}}")
        as_if_earlier(file)

    def agent(player):
        send(player, system(file.read_text()), user("Hi"))

    file = tape_path.with_name("prompt.txt")
    with machine_at(3000):
        edit()
        proven(tape_path, agent)
    with machine_at(3003):
        assert passes(tape_path, agent, clock="real")
        edit()
        assert not passes(tape_path, agent, clock="real")


def accepted(path, agent):
    proven(path, lambda p: send(p, system("You are the careful agent of a shop."), user("Hi")))
    assert not passes(path, agent, clock="real")
    with machine_at():  # a run is taken for a day from its file's time
        accept_drift(path)


@pytest.mark.parametrize("prepare", [recorded, proven, accepted])
@pytest.mark.parametrize("form", ["%F %R", "%FT%R+02:00", "%R", "%-I:%M %p", "%a, %d %b %Y %R GMT"])
def test_a_time_that_was_edited_by_the_minutes_that_passed_is_a_change(tape_path, form, prepare):
    def edit():
        file.write_text(f"Meet at {datetime.now() + timedelta(minutes=97):{form}}")
        as_if_earlier(file)

    def agent(player):
        send(player, system(f"You are the careful agent of a shop. {file.read_text()}"), user("Hi"))

    file = tape_path.with_name("prompt.txt")
    with machine_at(3000):
        edit()
        prepare(tape_path, agent)
    with machine_at(3000 + 1 / 48):
        assert passes(tape_path, agent, clock="real")
        edit()
        assert not passes(tape_path, agent, clock="real")


def test_without_a_proof_a_typed_time_that_is_edited_by_a_second_is_a_change(tape_path):
    def telling(*fields):
        file.write_text(f"CLOSES = datetime{fields}\n")
        as_if_earlier(file)
        return lambda player: from_tool(player, datetime(*fields).isoformat())

    file = tape_path.with_name("hours.py")
    recorded(tape_path, telling(2031, 5, 1, 23, 59, 59))
    assert not passes(tape_path, telling(2031, 5, 2, 0, 0))


def test_an_expiry_binds_although_a_timetable_has_it_by_chance(tape_path):
    def agent(player):
        from_tool(player, f"Held until {datetime.now() + timedelta(minutes=50):%R}")

    (file := tape_path.with_name("trains.txt")).write_text("00:00, 00:30")
    as_if_earlier(file)
    with machine_at():
        recorded(tape_path, agent)
    assert "00:00" in read_tape(tape_path).constants
    with machine_at(1 / 48):
        assert passes(tape_path, agent, clock="real")


def test_a_files_name_stays_off_the_tape_and_one_that_is_on_it_still_counts(tape_path):
    def telling(day):
        file.write_text(day)
        as_if_earlier(file)
        return lambda player: from_tool(player, day)

    file = tape_path.with_name("ann.lee@example.com.json")
    with machine_at():
        recorded(tape_path, telling(day := str(date(2031, 3, 4))))
    assert "ann.lee" not in tape_path.read_text()
    write_tape(replace(read_tape(tape_path), constants={day: [file.name]}), tape_path)
    with machine_at(1):
        assert not passes(tape_path, telling(str(date(2031, 3, 5))), clock="real")


def test_a_time_that_an_accept_takes_out_of_the_requests_leaves_the_tape(tape_path):
    def telling(more):
        return lambda p: send(p, system(f"You are the careful agent of a shop. {more}"), user("Hi"))

    (file := tape_path.with_name("ann.txt")).write_text("Born 2001-04-12 03:14:15")
    as_if_earlier(file)
    recorded(tape_path, telling(file.read_text()))
    assert read_tape(tape_path).constants
    assert not passes(tape_path, telling(""))
    accept_drift(tape_path)
    assert "03:14" not in tape_path.read_text()


def test_today_binds_although_a_file_has_it_by_chance(tape_path):
    def agent(player):
        send(player, system(f"Today is {date.today()}"), user("Hi"))

    with machine_at(3000):
        (file := tape_path.with_name("notes.txt")).write_text(f"{date.today()}\n")
        as_if_earlier(file)
        proven(tape_path, agent)
    with machine_at(3003):
        file.write_text(f"{file.read_text()}{date.today()}\n")
        as_if_earlier(file)
        assert passes(tape_path, agent, clock="real")


@pytest.mark.parametrize("form", ["log_%H%M%S.txt", "run %H%M%S", "T%H%M%SZ", "job-%H%M%S%f"])
def test_a_bare_time_of_day_is_a_time_and_no_id(tape_path, form):
    def agent(player, hours=0):
        text = f"See {datetime.now() + timedelta(hours=hours):{form}}"
        assert from_tool(player, text) == f"Re: {text}" or hours

    with machine_at():
        recorded(tape_path, agent)
    with machine_at(0.0001), play(tape_path, proves=True, clock="real") as player:
        agent(player)
    assert ["{time " in entry for entry in player.varies if entry != "the clock"] == [True]
    write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)
    for clock in ("recorded", "real"):
        with machine_at(40.3):
            assert passes(tape_path, agent, clock=clock)
            assert not passes(tape_path, lambda player: agent(player, 2), clock=clock)


def test_a_counter_that_could_be_a_time_of_day_is_an_id(tape_path):
    numbers = iter([100001, 100002, 100460])
    with machine_at(), suppress(LedgerError):
        proven(tape_path, lambda player: from_tool(player, f"ORD-{next(numbers)}"))
    assert passes(tape_path, lambda player: from_tool(player, f"ORD-{next(numbers)}"))


SEARCH = """
import pathlib, sys
from agenarc.tape.matching.constants import Constants
written = Constants()
written.folder = pathlib.Path.cwd()
sys.exit(not written.holds_uuid(input()))
"""


@pytest.mark.server
def test_a_file_that_was_saved_just_before_the_process_began_counts(tmp_path):
    for _ in range(5):
        (tmp_path / "settings.json").write_text(tenant := str(uuid4()))
        command = [sys.executable, "-c", SEARCH]
        subprocess.run(command, cwd=tmp_path, input=tenant, text=True, check=True)
