"""How a proof tells a typed time from one that follows a clock, and what then binds."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import pytest
import time_machine

from agenarc import LedgerError, play, record
from agenarc.tape import accept_drift, read_tape
from agenarc.tape.file.format import write_tape
from tests.support import system, user
from tests.tape.test_clock import THEN, at, machine_at
from tests.tape.test_proven_values import from_tool, passes, proven, recorded, send


def proven_a_while_later(tape_path, agent):
    """A proof under a test's own clock, set to the recording's time, would leave it as it is."""
    with machine_at():
        recorded(tape_path, agent)
    with machine_at(0.01), play(tape_path, intercept=False, proves=True) as player:
        agent(player)
    write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)


def for_the_real_clock(prepare, tape_path, agent):
    """Makes a tape that plays, and is added to, on the machine's clock, as a command's is."""
    with machine_at():
        prepare(tape_path, agent)
    write_tape(replace(read_tape(tape_path), clock="real"), tape_path)


def last_text(tape_path):
    return read_tape(tape_path).turns[-1].sent.prompt.messages[-1].text


def slowed(tape_path, started):
    """Has the tape's only call begin later, as it does after slow imports."""
    tape = read_tape(tape_path)
    write_tape(replace(tape, turns=[replace(tape.turns[0], started=started)]), tape_path)


@pytest.mark.parametrize("ahead", [3, 30, 90, 3599, 3600, 7 * 86400, 7 * 86400 + 13])
@pytest.mark.parametrize("form", ["%FT%TZ", "%s", "%F %T.250"])
def test_a_proof_tells_a_typed_time_from_one_that_follows_the_clock(tape_path, ahead, form):
    def telling(present, more=0):
        return lambda player: from_tool(
            player, f"Ends {present() + timedelta(seconds=ahead + more):{form}}"
        )

    for present, follows_the_clock in ((lambda: THEN, False), (lambda: datetime.now(UTC), True)):
        proven_a_while_later(tape_path, telling(present))
        for days in (0.1, 40):
            with machine_at(days):
                assert passes(tape_path, telling(present))
                assert passes(tape_path, telling(present, 1)) == follows_the_clock
                assert passes(tape_path, telling(present, -1)) == follows_the_clock


@pytest.mark.parametrize("ahead", [0, 30, 3600])
def test_under_a_frozen_clock_no_time_moves(tape_path, ahead):
    with time_machine.travel(THEN, tick=False):
        proven(tape_path, lambda player: from_tool(player, at(seconds=ahead)))
        assert passes(tape_path, lambda player: from_tool(player, at(seconds=ahead)))
        assert not passes(tape_path, lambda player: from_tool(player, at(seconds=ahead + 1)))


@pytest.mark.parametrize("form", ["%F %R", "%R"])
@pytest.mark.parametrize("follows_the_clock", [False, True])
def test_a_proof_tells_them_apart_by_the_minute_too(tape_path, form, follows_the_clock):
    def telling(minutes):
        def agent(player):
            present = datetime.now(UTC) if follows_the_clock else THEN
            from_tool(player, f"Pick it up at {present + timedelta(minutes=minutes):{form}}")

        return agent

    proven_a_while_later(tape_path, telling(30))
    with machine_at(0.1), suppress(LedgerError), play(tape_path, intercept=False) as player:
        player.clock.shift += 45  # a slow run, into the next minute
        telling(30 if follows_the_clock else 31)(player)
    assert player.ledger.clean == follows_the_clock


@pytest.mark.parametrize("imports", [0, 1, 2, 3, 7, 30])
def test_a_proof_that_starts_faster_than_its_recording_still_sees_an_expiry(tape_path, imports):
    def agent(player):
        from_tool(player, at(hours=1))

    with machine_at():
        recorded(tape_path, lambda player: from_tool(player, at(hours=1, seconds=imports)))
    slowed(tape_path, imports + 0.5)
    with play(tape_path, intercept=False, proves=True) as player:
        agent(player)
    assert player.varies == [last_text(tape_path), "the clock"]


@pytest.mark.parametrize("work", [11, 12, 13, 40])
def test_a_proof_whose_lead_a_cache_uses_up_still_keeps_earlier_times_fixed(tape_path, work):
    def agent(player, late=0, edit=0):
        send(player, user(typed := (THEN + timedelta(seconds=101 + edit)).isoformat()))
        from_tool(player, [typed, at(hours=1, seconds=late)])

    with machine_at():
        recorded(tape_path, lambda player: agent(player, late=work))
    first, second = (tape := read_tape(tape_path)).turns
    write_tape(replace(tape, turns=[first, replace(second, started=work + 0.5)]), tape_path)
    with play(tape_path, intercept=False, proves=True) as player:
        agent(player)
    expiry = json.loads(last_text(tape_path))[1]
    assert [entry.removeprefix("maybe ") for entry in player.varies] == [expiry, "the clock"]
    write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)
    assert passes(tape_path, agent)
    assert not passes(tape_path, lambda player: agent(player, edit=1))


@pytest.mark.parametrize("typed", ["2025-06-01 14:{}", "14:{}", "2025-06-01T14:{}:00Z"])
def test_a_typed_time_does_not_bind_by_moving_as_the_machines_clock_has(tape_path, typed):
    proven_a_while_later(tape_path, lambda player: from_tool(player, typed.format(30)))
    with machine_at(120 / 86400):
        assert not passes(tape_path, lambda player: from_tool(player, typed.format(32)))


def test_a_proof_on_the_machines_clock_sees_an_expiry_however_soon_it_follows(tape_path):
    typed = at(minutes=10)

    def agent(player):
        from_tool(player, [typed, at(hours=1)])

    recorded(tape_path, agent)
    with play(tape_path, intercept=False, proves=True, clock="real") as player:
        agent(player)
    assert player.varies == [json.loads(last_text(tape_path))[1], "the clock"]


def test_a_time_that_is_left_counts_down_with_the_clock(tape_path):
    def telling(minutes):
        end = THEN + timedelta(minutes=minutes)
        return lambda player: from_tool(player, f"{end - datetime.now(UTC).replace(microsecond=0)}")

    proven_a_while_later(tape_path, telling(50))
    assert passes(tape_path, telling(50))
    assert not passes(tape_path, telling(51))


@pytest.mark.parametrize("gains_a_time", [False, True])
def test_an_accepted_prompt_keeps_its_times_free_to_move_or_fixed(tape_path, gains_a_time):
    def telling(words, more=False, late=0, edit=0):
        def agent(player):
            player.clock.shift = player.clock.shift and player.clock.shift + late
            told = f"You are a careful agent of the shop. {words} Open until {at(hours=1)}."
            told += f" Lunch ends at {THEN + timedelta(seconds=100 + edit)}."
            send(player, system(told + f" Also {at(hours=2)}." * more), user("Hi"))

        return agent

    proven_a_while_later(tape_path, telling("Be brief."))
    assert not passes(tape_path, telling("Be kind.", gains_a_time, late=1))
    accept_drift(tape_path)
    assert not passes(tape_path, telling("Be kind.", gains_a_time, edit=1))
    for late in (0, 1, 3):
        assert passes(tape_path, telling("Be kind.", gains_a_time, late))


def test_a_turn_that_is_added_without_a_proof_leaves_the_typed_times_fixed(tape_path):
    def agent(player, asks_again=True, late=0, edit=0):
        from_tool(player, f"Lunch ends at {THEN + timedelta(seconds=100 + edit)}.")
        if asks_again:
            send(player, user(f"It is {at(seconds=late)}."))

    proven_a_while_later(tape_path, lambda player: agent(player, asks_again=False))
    with record(tape_path, missing=True, intercept=False) as recorder:
        agent(recorder)
    assert read_tape(tape_path).varies == ["the clock", f"maybe {last_text(tape_path)[6:-1]}"]
    assert passes(tape_path, lambda player: agent(player, late=1))
    assert not passes(tape_path, lambda player: agent(player, edit=1))


def test_a_time_that_the_proof_read_from_a_cache_binds_once_that_is_cold(tape_path):
    with machine_at():
        fetched_at = datetime.now(UTC).isoformat()
    with machine_at():
        recorded(tape_path, lambda player: from_tool(player, fetched_at))
    slowed(tape_path, 1)
    with play(tape_path, intercept=False, proves=True) as player:
        from_tool(player, fetched_at)
    write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)
    assert passes(tape_path, lambda player: from_tool(player, datetime.now(UTC).isoformat()))
    assert not passes(tape_path, lambda p: from_tool(p, f"{at(minutes=1)[:19]}.500000+00:00"))


@pytest.mark.parametrize(("minutes", "edited"), [(30, 5), (5, 30), (0.05, 30), (0.5, 0.75)])
def test_the_time_that_is_left_is_no_measured_duration(tape_path, minutes, edited):
    def telling(minutes):
        end = THEN + timedelta(minutes=minutes)
        return lambda player: from_tool(player, f"Expires in {abs(end - datetime.now(UTC))}")

    proven_a_while_later(tape_path, telling(minutes))
    assert passes(tape_path, telling(minutes))
    assert not passes(tape_path, telling(edited))


def midnight(days=0):
    return datetime.combine(date.today() + timedelta(days), time())


ROUNDED = {
    "start of the day": lambda days: midnight(days).isoformat(),
    "end of the day": lambda days: f"{midnight(days):%FT23:59:59.999}",
    "in UTC": lambda days: midnight(days).astimezone(UTC).isoformat(timespec="milliseconds"),
    "epoch": lambda days: str(int(midnight(days).timestamp())),
    "tomorrow at nine": lambda days: f"{midnight(days + 1):%F 09:00}",
    "this minute": lambda days: f"{datetime.now() + timedelta(days):%FT%R:00}",
    "this hour": lambda days: f"{datetime.now() + timedelta(days):%FT%H:00:00}",
}


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Kolkata"])
@pytest.mark.parametrize("name", ROUNDED)
def test_on_the_machines_clock_a_rounded_time_binds(tape_path, name, zone):
    def telling(days):
        return lambda player: from_tool(player, ROUNDED[name](days))

    with machine_at(zone=zone):
        recorded(tape_path, telling(0))
    write_tape(replace(read_tape(tape_path), varies=["the clock"]), tape_path)
    for days in (0.01, 1.3, 40.6):
        with machine_at(days, zone):
            assert passes(tape_path, telling(0), clock="real")
            # Where the zone is not UTC, either may be the one whose days the agent counts.
            assert not passes(tape_path, telling(1 if zone == "UTC" else 2), clock="real")


TOLD = {
    "weekday": lambda more: f"{date.today() + timedelta(more):%A}",
    "date": lambda more: f"{date.today() + timedelta(more)}",
    "present": lambda more: at(hours=more),
    "expiry": lambda more: at(hours=1 + more),
}


@pytest.mark.parametrize("name", TOLD)
def test_a_time_that_is_accepted_on_the_machines_clock_binds_from_then_on(tape_path, name):
    def telling(more=0, tells=True):
        told = f"You are a careful agent of the shop. It is {at()}."
        return lambda p: send(p, system(f"{told} {TOLD[name](more) * tells}"), user("Hi"))

    with machine_at():
        proven(tape_path, telling(tells=False))
    with machine_at(1):
        assert not passes(tape_path, telling(), clock="real")
        accept_drift(tape_path)
    for days in (1.001, 2.2, 40.6):
        with machine_at(days):
            assert passes(tape_path, telling(), clock="real")
            assert not passes(tape_path, telling(1), clock="real")


@pytest.mark.parametrize("name", TOLD)
def test_a_turn_that_is_added_days_later_on_the_machines_clock_binds_as_closely(tape_path, name):
    def telling(*more):
        return lambda p: [send(p, user(f"{n}: {TOLD[name](one)}")) for n, one in enumerate(more)]

    for_the_real_clock(recorded, tape_path, telling(0))
    with machine_at(3), record(tape_path, missing=True, intercept=False) as recorder:
        telling(0, 0)(recorder)
    for days in (3.001, 5.2, 40.6):
        with machine_at(days):
            assert passes(tape_path, telling(0, 0))
            assert not passes(tape_path, telling(0, 1))
            assert not passes(tape_path, telling(0, 3))


def test_the_proof_of_an_added_turn_waits_for_the_machines_clock(tape_path):
    def telling(calls):
        return lambda player: [send(player, user(f"{n}: {at(hours=1)}")) for n in range(calls)]

    for_the_real_clock(recorded, tape_path, telling(1))
    with record(tape_path, missing=True, intercept=False) as recorder:
        telling(2)(recorder)
    with play(tape_path, intercept=False, proves=True) as player:
        telling(2)(player)
    assert last_text(tape_path)[3:] in player.varies


def today_and(days, words="Mind the address."):
    told = f"Today is {date.today()}. Delivery is on {date.today() + timedelta(days)}."
    return system(f"You are a careful agent of the shop. {told} {words}")


@pytest.mark.parametrize("days", [1, -1, 7])
@pytest.mark.parametrize("upkeep", ["accept", "accept a date", "add"])
def test_upkeep_on_the_day_that_the_tape_spoke_of_keeps_its_dates_moving(tape_path, upkeep, days):
    def agent(player, days=days):
        if upkeep == "add":
            send(player, today_and(days), user("Hi"))
            send(player, today_and(days), user("Bye"))
        else:
            more = f"We ask again on {date.today() + timedelta(3)}." * (upkeep == "accept a date")
            send(player, today_and(days, f"Mind the street. {more}"), user("Hi"))

    for_the_real_clock(proven, tape_path, lambda player: send(player, today_and(days), user("Hi")))
    with machine_at(abs(days)):
        if upkeep == "add":
            with record(tape_path, missing=True, intercept=False) as recorder:
                agent(recorder)
        else:
            assert not passes(tape_path, agent)
            with machine_at():
                accept_drift(tape_path)
    for later in (0, 1, 30):
        with machine_at(abs(days) + later):
            assert passes(tape_path, agent)
            assert not passes(tape_path, lambda player: agent(player, days + 2))


def test_an_accepted_date_of_the_recorded_clock_cannot_shrink_by_the_tapes_age(tape_path):
    def agent(days):
        def ask_with_date(player):
            told = f"Pay by {date.today() + timedelta(days)}." if days else ""
            send(player, system(f"You are a careful agent of the shop. {told}"), user("Hi"))

        return ask_with_date

    with machine_at():
        proven(tape_path, agent(0))
    with machine_at(7):
        assert not passes(tape_path, agent(14))
        accept_drift(tape_path)
    with machine_at(9):
        assert (passes(tape_path, agent(14)), passes(tape_path, agent(7))) == (True, False)


def test_the_machines_present_binds_in_a_turn_that_is_added_on_the_recorded_clock(tape_path):
    def telling(calls):
        present = at()
        return lambda player: [send(player, user(f"{n}: {present}")) for n in range(calls)]

    with machine_at():
        recorded(tape_path, telling(1))
    with machine_at(3):
        agent = telling(2)
        with record(tape_path, missing=True, intercept=False) as recorder:
            agent(recorder)
    with machine_at(7):
        assert passes(tape_path, telling(2))


def booking(player, before="", words="Be brief."):
    """Whether the model, which repeats its last message, names tomorrow."""
    slot = date.today() + timedelta(1)
    rules = system(f"{before}You are a careful agent of the shop. {words} Today is {date.today()}.")
    return send(player, rules, user(f"Book {slot}")).endswith(str(slot))


@pytest.mark.parametrize("days", [1, 3])
@pytest.mark.parametrize("before", ["", "Policy of 2024-05-01. "])
def test_a_reply_follows_its_date_on_any_day_and_through_an_accept(tape_path, before, days):
    with machine_at():
        proven(tape_path, booking)
    with machine_at(days):
        with play(tape_path, clock="real") as player:
            assert booking(player)
        with suppress(LedgerError), play(tape_path, clock="real") as player:
            assert booking(player, before, "Be kind.")
        with machine_at():
            accept_drift(tape_path)
    with machine_at(days + 5), play(tape_path, clock="real") as player:
        assert booking(player, before, "Be kind.")


def test_a_date_in_front_of_the_others_leaves_them_paired(tape_path):
    def agent(player, before=""):
        rules = f"{before}You are a careful agent of the shop. Offer {date.today() + timedelta(2)}."
        send(player, system(rules), user("Hi"))

    with machine_at():
        proven(tape_path, agent)
    with machine_at(3), suppress(LedgerError), play(tape_path, clock="real") as player:
        agent(player, "Policy of 2024-05-01. ")
    old, new = (str(THEN.date() + timedelta(days)) for days in (2, 5))
    assert player.last_run.proposals[0].times == {old: new}


def test_an_added_turns_day_does_not_take_over_what_its_text_is_bound_to(tape_path):
    def telling(*days):
        return lambda p: [
            send(p, user(f"{n}: {date.today() + timedelta(d)}")) for n, d in enumerate(days)
        ]

    for_the_real_clock(recorded, tape_path, telling(3))
    with machine_at(3), record(tape_path, missing=True, intercept=False) as recorder:
        telling(3, 0)(recorder)
    with machine_at(11):
        assert (passes(tape_path, telling(3, 0)), passes(tape_path, telling(3, 3))) == (True, False)


def test_finishing_a_stopped_addition_pays_for_no_dated_turn_twice(tape_path):
    def telling(calls):
        return lambda player: [send(player, user(f"{n}: {date.today()}")) for n in range(calls)]

    for_the_real_clock(proven, tape_path, telling(2))
    with (
        machine_at(3),
        suppress(KeyError),
        record(tape_path, missing=True, intercept=False) as first,
    ):
        telling(3)(first)
        raise KeyError
    with machine_at(4), record(tape_path, missing=True, intercept=False) as second:
        telling(4)(second)
    assert [call.outcome for call in second.calls] == ["played"] * 3 + ["recorded"]
