"""Replay under the recording's wall clock and time zone, and the times that are still bound."""

import asyncio
import json
import os
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from email.utils import formatdate
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import time_machine

from agenarc import AgenArcError, LedgerError, play, record
from agenarc.tape import off_tape, read_tape
from agenarc.tape.file.format import write_tape
from tests.support import agenarc_in_fork, python_in_fork, system, user
from tests.tape.test_proven_values import from_tool, passes, proven, recorded, send

THEN = datetime(2026, 3, 1, 23, 10, 20, tzinfo=UTC)
ZONES = ["America/Los_Angeles", "Asia/Kolkata", "Pacific/Kiritimati"]
DATES = [
    lambda: f"{date.today():%A}",
    lambda: f"{date.today():%A %Y-%m-%d}",
    lambda: f"{date.today():%B %d, %Y}",
    lambda: f"{date.today():%d/%m/%y}, week {date.today():%V}",
    lambda: f"tomorrow is {date.today() + timedelta(1)}",
    lambda: f"{datetime.now():%a %I:%M %p}",
    lambda: datetime.now().astimezone().isoformat(),
    lambda: f"{datetime.now(ZoneInfo('Asia/Tokyo')):%Y年%m月%d日 %H:%M:%S}",
    lambda: time.strftime("%Y%m%d %Z"),
    lambda: datetime.now().ctime(),
    lambda: formatdate(localtime=True),
    lambda: json.dumps({"expires": int(time.time()) + 3600}),
]


@contextmanager
def machine_at(days=0.0, zone="UTC"):
    with time_machine.travel((THEN + timedelta(days)).astimezone(ZoneInfo(zone))):
        yield


def telling_the_date(player):
    for told in DATES:
        send(player, system(told()), user("Hi"))


@pytest.mark.parametrize("prepare", [recorded, proven])
@pytest.mark.parametrize("zone", ZONES)
def test_dates_in_any_form_replay_later_and_elsewhere(tape_path, zone, prepare):
    with machine_at(zone=zone):
        prepare(tape_path, telling_the_date)
    for days, other in zip((1, 31, 365.4), ZONES, strict=True):
        with machine_at(days, other):
            with play(tape_path, intercept=False) as player:
                telling_the_date(player)
            assert os.environ["TZ"] == other
            assert datetime.now(UTC) >= THEN + timedelta(days)


@pytest.mark.parametrize("form", ["%A, %B %d, %Y", "%d %b %Y", "%A %F", "%a %b %e %T UTC %Y", "%T"])
def test_on_the_real_clock_a_worded_time_is_bound(tape_path, form):
    def agent(player, **ahead):
        text = f"It is {datetime.now() + timedelta(**ahead):{form}}."
        return send(player, user(text)) == f"Re: {text}"

    with machine_at():
        proven(tape_path, agent)
    with machine_at(40.3):
        with play(tape_path, clock="real") as player:
            assert agent(player)
        assert not passes(tape_path, lambda player: agent(player, hours=25), clock="real")


STAMPS = ["%Y%m%dT%H%M%SZ", "%Y%m%d%H%M%S", "log%Y%m%d%H%M%S%f", "%y%m%d%H%M%S", "a_%F_%H-%M.zip"]
STAMPS += ["%Y%m%d_%H%M%S", "%Y/%m/%d %T", "%m/%d/%Y %T", "%Y年%m月%d日 %H时%M分", "key_%s"]


@pytest.mark.parametrize("form", STAMPS)
def test_a_stamp_is_a_time_and_no_id(tape_path, form):
    def agent(player, days=7):
        from_tool(player, f"until {datetime.now() + timedelta(days):{form}}")

    with machine_at():
        recorded(tape_path, agent)
    with machine_at(0.001), play(tape_path, proves=True, clock="real") as player:
        agent(player)
    write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)
    for clock in ("recorded", "real"):
        with machine_at(40.3):
            assert passes(tape_path, agent, clock=clock)
            assert not passes(tape_path, lambda player: agent(player, 30), clock=clock)


def left(days):
    return int((THEN + timedelta(days, 30) - datetime.now(UTC)).total_seconds())


READINGS = [
    lambda days: f"expires in {left(days) // 60} minutes",
    lambda days: f"closes in {left(days) // 3600}h {left(days) // 60 % 60}m",
    lambda days: {"minute": datetime.now().minute, "days": days},
]


@pytest.mark.parametrize("told", READINGS, ids=["minutes", "hours", "parts"])
def test_what_the_recorded_clock_replays_is_proven_as_it_is(tape_path, told):
    with machine_at():
        assert proven(tape_path, lambda player: from_tool(player, told(1))) == []
    assert passes(tape_path, lambda player: from_tool(player, told(1)))
    assert not passes(tape_path, lambda player: from_tool(player, told(8)))


@pytest.mark.parametrize("wording", ["expires in {} seconds", '{{"expires_in": {}}}', "{}s to go"])
def test_a_countdown_moves_only_as_far_as_the_clock(tape_path, wording):
    def telling(*numbers):
        told = iter(numbers)
        return lambda player: from_tool(player, wording.format(next(told)))

    with machine_at():
        assert "countdown" in proven(tape_path, telling(3600, 3599))[0]
    assert passes(tape_path, telling(3601))
    assert not passes(tape_path, telling(7200))


@pytest.mark.parametrize("ahead", [0, 90, 3600, 7 * 86400])
def test_a_time_that_an_unmoved_proof_saw_in_the_same_second_binds(tape_path, ahead):
    with machine_at():
        recorded(tape_path, lambda player: from_tool(player, at(seconds=ahead)))
    write_tape(replace(read_tape(tape_path), varies=[]), tape_path)
    assert passes(tape_path, lambda player: from_tool(player, at(seconds=ahead + 1)))


DAYS = ["%m/%d/%Y", "%d/%m/%Y", "%-d.%-m.%Y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y", "%A"]
DAYS += ["%a", "%A, %B %-d", "%-d %B", "%B %Y", "%Y年%-m月%-d日", "%A %d/%m/%Y %H:%M"]


@pytest.mark.parametrize("zone", ZONES)
def test_on_the_machines_clock_a_day_binds_in_the_common_forms(tape_path, zone):
    def agent(player, forms=DAYS, days=0):
        for form in forms:
            text = f"Today is {datetime.now() + timedelta(days):{form}}."
            assert send(player, user(text)) == f"Re: {text}" or days

    with machine_at(zone=zone):
        proven(tape_path, agent)
    for days in (1, 31, 365.4):
        with machine_at(days, zone):
            assert passes(tape_path, agent, clock="real")
            with suppress(LedgerError), play(tape_path, clock="real") as player:
                agent(player, days=100)
            assert len(player.ledger.misses) == len(DAYS)


@pytest.mark.parametrize(
    ("before", "after", "clock"),
    [
        ("03/01/2026", "02/03/2026", "real"),
        ("Closed on Friday", "Closed on Saturday", "real"),
        ("Closed on Sunday", "Closed on Monday", "recorded"),
        ("Born 03/01/1990", "Born 03/02/1990", "real"),
    ],
)
def test_a_day_that_the_clock_did_not_move_is_a_change(tape_path, before, after, clock):
    with machine_at():
        proven(tape_path, lambda player: from_tool(player, before))
    with machine_at(1):
        assert not passes(tape_path, lambda player: from_tool(player, after), clock=clock)


def at(**distance):
    return (datetime.now(UTC) + timedelta(**distance)).isoformat(timespec="seconds")


CHANGES = {
    "expiry": (lambda: at(seconds=90), lambda: at(seconds=-90)),
    "expiry by a little": (lambda: at(minutes=60), lambda: at(minutes=61)),
    "due date": (lambda: at(days=1)[:10], lambda: at(days=2)[:10]),
    "unit": (lambda: int(time.time()), lambda: int(time.time() * 1000)),
    "zone": (at, lambda: at()[:19]),
    "other zone": (at, lambda: datetime.now(ZoneInfo("Asia/Tokyo")).isoformat(timespec="seconds")),
    "appointment": (lambda: "at 14:00", lambda: "at 14:01"),
    "id like an epoch": (lambda: 1234567890, lambda: 1234567891),
}


@pytest.mark.parametrize("clock", ["recorded", "real"])
@pytest.mark.parametrize("prepare", [recorded, proven])
@pytest.mark.parametrize("name", CHANGES)
def test_a_time_keeps_its_form_unit_and_distance(tape_path, name, prepare, clock):
    before, after = (lambda player, v=value: from_tool(player, [v()]) for value in CHANGES[name])
    with machine_at():
        prepare(tape_path, before)
    for days in (0, 40.3):
        with machine_at(days):
            assert passes(tape_path, before, clock=clock)
            assert not passes(tape_path, after, clock=clock)


@pytest.mark.parametrize("prepare", [recorded, proven])
def test_an_expiry_does_not_make_two_runs_differ(tape_path, prepare):
    def agent(player):
        from_tool(player, f"Until {datetime.now(UTC) + timedelta(hours=1)}")
        return player.fingerprint({})

    prepare(tape_path, agent)
    with play(tape_path) as first:
        one = agent(first)
    with play(tape_path) as second:
        assert agent(second) == one


@pytest.fixture
def old_tape(tmp_path):
    def make(days=0, seconds=0.001):
        recorded(path := tmp_path / f"{days}.tape.yaml", lambda player: send(player, user("Hi")))
        tape = read_tape(path)
        turns = [replace(turn, started=0.0, seconds=seconds) for turn in tape.turns]
        write_tape(replace(tape, turns=turns, recorded_at=THEN + timedelta(days), zone="UTC"), path)
        return path

    return make


def today(player):
    send(player, user("Hi"))
    return datetime.now(UTC).date()


def test_the_clock_moves_on_by_a_calls_time_and_the_monotonic_one_does_not(old_tape):
    path, began = old_tape(seconds=7200), time.monotonic()
    with play(path) as player:
        assert time.ctime()[:13] == time.asctime()[:13] == "Sun Mar  1 23"
        assert today(player) == THEN.date() + timedelta(1)
        assert 0 < time.monotonic() - began < 3600


def test_a_stub_in_the_place_of_a_module_is_passed_over(old_tape, monkeypatch, tmp_path):
    path = old_tape()
    monkeypatch.setitem(sys.modules, "stub", SimpleNamespace(__file__=str(tmp_path / "stub.py")))
    with play(path) as player:
        assert today(player) == THEN.date()


def test_the_real_clock_can_be_kept(old_tape):
    with play(path := old_tape(), clock="real") as player:
        assert today(player) != THEN.date()
    path.write_text("clock: real\n" + path.read_text())
    with play(path) as player:
        assert today(player) != THEN.date()
    with pytest.raises(AgenArcError, match="'recorded' or 'real'"), play(path, clock="now"):
        pass


def test_only_a_failure_under_another_days_clock_points_to_the_real_one(old_tape):
    def report(*messages, **options):
        with suppress(LedgerError), play(path, **options) as player:
            send(player, *messages, user("Hi"))
        return player.ledger.report()

    path = old_tape()
    assert "clock: real" in report(system("New"))
    assert "clock: real" not in report() + report(system("New"), clock="real")


def test_each_open_tape_has_its_own_clock(old_tape, tape_path):
    async def under(path, pauses):
        with play(path) as player:
            for _ in range(pauses):
                await asyncio.sleep(0)
            return today(player)

    async def both():
        return await asyncio.gather(under(first, 1), under(second, 3))

    first, second, real = old_tape(), old_tape(5), date.today()
    assert asyncio.run(both()) == [THEN.date(), THEN.date() + timedelta(5)]
    with play(first) as outer:
        with record(tape_path) as recorder:
            assert today(recorder) >= real - timedelta(1)
        assert today(outer) == THEN.date()
    assert read_tape(tape_path).recorded_at.year == real.year
    assert not time_machine.escape_hatch.is_travelling()


def test_a_clock_that_the_program_sets_wins(old_tape):
    path, own = old_tape(), datetime(2001, 2, 3, tzinfo=UTC)
    with time_machine.travel(own, tick=False), play(path) as player:
        assert today(player) == own.date()
    with play(path) as player:
        with time_machine.travel(own):
            assert today(player) == own.date()
        assert date.today() == THEN.date()


def test_what_goes_live_is_signed_with_the_true_time(old_tape):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request, real = AWSRequest("GET", "https://bedrock.invalid/"), time.time()
    with record(old_tape(), missing=True) as recorder:
        assert today(recorder) == THEN.date()
        SigV4Auth(Credentials("made", "up"), "bedrock", "us-east-1").add_auth(request)
        with off_tape():
            assert time.time() >= real
    assert datetime.fromisoformat(request.headers["X-Amz-Date"]).timestamp() >= real - 1


AGENT = """
import datetime, os, sys
from openai import OpenAI

RULES = f"It is {datetime.date.today():%A in %Y}. Docs are in {os.path.dirname(__file__)}."

def chat(text):
    messages = [{"role": "system", "content": RULES}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
"""
CASE = "target: {python: 'agent:chat'}\nsteps: [{chat: Hi, expect: {reply: 'Re: Hi'}}]\n"


@pytest.mark.server
def test_a_case_imports_its_agent_under_the_recorded_clock_in_any_checkout(tmp_path):
    (one := tmp_path / "one").mkdir()
    (one / "agent.py").write_text(AGENT)
    (one / "a.case.yaml").write_text(CASE)
    rules = system(f"It is Monday in 2026. Docs are in {one}.")
    with machine_at(zone="Asia/Kolkata"):
        recorded(one / "a.tape.yaml", lambda player: send(player, rules, user("Hi")))
    two = one.rename(tmp_path / "two")
    done = agenarc_in_fork("lab", "run", two)
    assert done.returncode == 0, done.stdout
    (two / "a.case.yaml").write_text(f"clock: real\n{CASE}")
    assert "1 drift" in agenarc_in_fork("lab", "run", two).stdout


MARKED_TEST = """
import datetime, openai, pytest

@pytest.mark.tape("0.tape.yaml")
def test_it():
    openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
    assert datetime.date.today() == datetime.date(2026, 3, 2)
"""
REPORT_CHECK = """
import time

began = time.time()

def pytest_runtest_logreport(report):
    assert began <= report.start <= report.stop and 0 <= report.duration < 3600
"""


@pytest.mark.server
def test_the_marker_sets_the_clock_but_not_that_of_pytests_reports(old_tape, tmp_path):
    old_tape(seconds=7200)
    (tmp_path / "test_it.py").write_text(MARKED_TEST)
    (tmp_path / "conftest.py").write_text(REPORT_CHECK)
    plugins = ("--disable-plugin-autoload", "-p", "agenarc.pytest_plugin")
    done = python_in_fork("-m", "pytest", *plugins, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
