"""An expiry is held to the point at which the clock was read, whatever time a replay saves."""

import json
import multiprocessing
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from unittest.mock import patch

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import LedgerError, play, record
from agenarc.tape import Request, encode_reply, read_tape
from agenarc.tape.file.format import write_tape
from tests.support import user
from tests.tape.test_clock import THEN
from tests.tape.test_proven_values import passes, proven, recorded
from tests.upstream import saying

SECONDS, MINUTES = "%FT%TZ", "%F %R"


@contextmanager
def machine(days):
    """Gives a function that lets so many seconds pass on the machine, with no waiting."""
    passed, real = [0.0], time.clock_gettime

    def clock_gettime(clock):
        return real(clock) + passed[0] * (clock == time.CLOCK_MONOTONIC)

    def let_pass(seconds):
        passed[0] += seconds
        traveller.shift(seconds)

    with (
        time_machine.travel(THEN + timedelta(days)) as traveller,
        patch("time.clock_gettime", clock_gettime),
    ):
        yield let_pass


def begin(player, text, stream=False):
    """Sends a request, and gives the function that takes in its answer."""
    body = json.dumps({"model": "m", "messages": [user(text)], "stream": stream}).encode()
    request = Request("POST", "http://model.invalid/v1/chat/completions", {}, body)
    answer = player.respond(request)
    if not hasattr(answer, "outgoing"):
        return answer.hold.wait if answer.hold else lambda: None

    def end():
        reply = encode_reply(saying("Done"), request)
        answer.begin(200, reply.headers)
        answer.feed(reply.content)
        answer.end()

    return end


@dataclass(frozen=True)
class Agent:
    """Its lanes run side by side. The first works out an expiry, and sends it in its last call."""

    lanes: tuple[tuple[tuple[float, float], ...], ...]
    """For each call, the seconds of work before it and the seconds that the model takes."""
    read_before: int
    span: int
    form: str = SECONDS
    reads_at_once: bool = False
    """It reads the clock before that call's work, and not after it."""

    def run(self, player, let_pass, pace=1.0):
        player.clock.readers.has_others = lambda: True  # as for a command
        now, expiry, answers, to_come = 0.0, None, {}, self.recorded_order()
        due = [(0.0, "work", lane, 0) for lane in range(len(self.lanes))]
        while due:
            due.remove(event := min(due))
            let_pass(event[0] - now)
            now, step, lane, call = event
            work, seconds = self.lanes[lane][call]
            is_last = call == len(self.lanes[lane]) - 1
            if (step, lane, call) == ("work" if self.reads_at_once else "ask", 0, self.read_before):
                expiry = datetime.now(UTC) + timedelta(seconds=self.span)
            if step == "work":
                due.append((now + work * pace, "ask", lane, call))
                continue
            to_come.remove(event[1:])
            if step == "ask":
                told = f" until {expiry:{self.form}}" if is_last and not lane else ""
                answers[lane, call] = begin(player, f"Lane {lane}, call {call}{told}")
                if player.is_recording:
                    due.append((now + seconds, "end", lane, call))
                elif player.calls[-1].outcome != "played":
                    return
            else:
                answers.pop((lane, call))()
                due += [(now, "work", lane, call + 1)] * (not is_last)
            if not player.is_recording and to_come and to_come[0][0] == "end":
                due += {(now, *to_come[0])} - {*due}

    def recorded_order(self):
        events = []
        for lane, calls in enumerate(self.lanes):
            moments = accumulate(seconds for call in calls for seconds in call)
            steps = ((step, lane, call) for call in range(len(calls)) for step in ("ask", "end"))
            events += zip(moments, steps, strict=True)
        return [step for _, step in sorted(events)]

    def record(self, path, proves):
        with machine(0) as let_pass:
            with record(path, intercept=False) as recorder:
                self.run(recorder, let_pass)
            write_tape(replace(read_tape(path), clock="real"), path)
            if proves:
                let_pass(2)
                with play(path, intercept=False, proves=True) as player:
                    self.run(player, let_pass)
                write_tape(replace(read_tape(path), varies=player.varies), path)

    def replay(self, path, more=0, pace=1.0, days=3.3):
        with (
            machine(days) as let_pass,
            suppress(LedgerError),
            play(path, intercept=False) as player,
        ):
            replace(self, span=self.span + more).run(player, let_pass, pace)
        return player.ledger

    def passes(self, path, more=0, **how):
        return self.replay(path, more, **how).clean


def lane(*model_seconds, work=0.1):
    return tuple((work, seconds) for seconds in model_seconds)


ALONE = (lane(*[37] * 7),)
SIDE_BY_SIDE = (lane(*[37] * 7), lane(*[23.3] * 9))


@pytest.mark.parametrize("lanes", [ALONE, SIDE_BY_SIDE], ids=["alone", "side by side"])
@pytest.mark.parametrize("read_before", [0, 3, 6])
@pytest.mark.parametrize(("proves", "span"), [(False, 300), (False, 3600), (True, 277)])
def test_an_expiry_cannot_change_by_the_time_that_a_replay_saves(
    tape_path, lanes, read_before, proves, span
):
    agent = Agent(lanes, read_before, span)
    agent.record(tape_path, proves)
    assert agent.passes(tape_path)
    for more in (15, 37, 60, 111, 222):
        assert not agent.passes(tape_path, more)
        assert not agent.passes(tape_path, -more)


@pytest.mark.parametrize("read_before", [0, 3, 6])
@pytest.mark.parametrize(("proves", "span"), [(False, 3600), (True, 420)])
def test_nor_can_one_in_minutes(tape_path, read_before, proves, span):
    agent = Agent(ALONE, read_before, span, MINUTES)
    agent.record(tape_path, proves)
    assert agent.passes(tape_path)
    assert not any(agent.passes(tape_path, more) for more in (-120, -60, 60, 120))


@st.composite
def agents(draw):
    calls = st.tuples(st.sampled_from([0.013, 0.31, 2.7, 9.1]), st.floats(1, 70))
    lanes = draw(st.lists(st.lists(calls, min_size=2, max_size=5), min_size=1, max_size=3))
    # Two calls that ended in the same millisecond would have no order.
    lanes = [[(w, s + 0.0137 * n) for w, s in one] for n, one in enumerate(lanes)]
    return Agent(
        tuple(map(tuple, lanes)),
        read_before=draw(st.integers(0, len(lanes[0]) - 1)),
        span=draw(st.sampled_from([-300, -60, 0, 60, 120, 420, 900, 3600, 86400])),
        form=draw(st.sampled_from([SECONDS, "%s", "%F %T.%f", MINUTES])),
        reads_at_once=draw(st.booleans()),
    )


@settings(max_examples=40, deadline=None)
@given(agent=agents(), pace=st.sampled_from([0, 1, 3]), days=st.floats(0.1, 400))
def test_a_proven_time_binds_at_any_pace(tmp_path_factory, agent, pace, days):
    agent.record(path := tmp_path_factory.mktemp("pace") / "a.tape.yaml", proves=True)
    assert agent.passes(path, pace=pace, days=days)


@pytest.mark.parametrize("read_before", [0, 3, 6])
@pytest.mark.parametrize("lanes", [ALONE, SIDE_BY_SIDE], ids=["alone", "side by side"])
@pytest.mark.parametrize("span", [0, -60])
def test_the_present_and_a_look_back_do_not_pass_for_each_other(
    tape_path, lanes, read_before, span
):
    agent = Agent(lanes, read_before, span)
    agent.record(tape_path, proves=True)
    assert [agent.passes(tape_path, more) for more in (0, 45, 60, -15)] == [True, *[False] * 3]


@pytest.mark.parametrize(
    ("read_before", "span", "edited"), [(4, 60, 30), (0, 120, 60), (6, -25, -60), (6, 1000, 900)]
)
def test_without_a_proof_an_unusual_distance_binds_too(tape_path, read_before, span, edited):
    agent = Agent(ALONE, read_before, span)
    agent.record(tape_path, proves=False)
    assert [agent.passes(tape_path, more) for more in (0, edited - span)] == [True, False]


def test_a_look_back_that_reaches_into_a_slow_tool_is_not_taken_for_the_present(tape_path):
    agent = Agent((lane(4, 4, 4, 4, work=4.5),), read_before=3, span=-20)
    agent.record(tape_path, proves=True)
    assert [agent.passes(tape_path, more) for more in (0, 15, 20)] == [True, False, False]


def test_a_wrong_guess_fails_and_points_to_a_proof(tape_path):
    agent = Agent(ALONE, read_before=3, span=287)
    agent.record(tape_path, proves=False)
    assert "record with a proof" in " ".join(agent.replay(tape_path).remarks)


def test_an_added_turns_expiry_is_held_as_closely(tape_path):
    Agent((lane(5),), 0, 300).record(tape_path, proves=False)
    with machine(2) as let_pass, record(tape_path, missing=True, intercept=False) as recorder:
        for text in ("One", "Two", "Three"):
            end = begin(recorder, text)
            let_pass(37)
            end()
        begin(recorder, until(300))()

    def passes(span):
        with machine(9), suppress(LedgerError), play(tape_path, intercept=False) as player:
            for text in ("One", "Two", "Three", until(span)):
                begin(player, text)
        return not (player.ledger.misses or player.ledger.drifts)

    assert [passes(span) for span in (300, 337, 360)] == [True, False, False]


def until(span, form=SECONDS):
    return f"Until {datetime.now(UTC) + timedelta(seconds=span):{form}}"


def on_the_tapes_clock(tape_path, agent, span, proves, intercept=False):
    """Records an agent, and gives a function that says whether it passes with another span."""

    def run(player, span, let_pass=lambda seconds: None):
        def call(text, stream=False, meanwhile=lambda: None):
            end = begin(player, text, stream)
            let_pass(3)
            seen = meanwhile()
            let_pass(34)
            end()
            return seen

        agent(call, span)

    with machine(0) as let_pass:
        with record(tape_path, intercept=intercept) as recorder:
            run(recorder, span, let_pass)
        if proves:
            let_pass(2)
            with play(tape_path, intercept=intercept, proves=True) as player:
                run(player, span)
            write_tape(replace(read_tape(tape_path), varies=player.varies), tape_path)

    def passes(span):
        with machine(5), suppress(LedgerError), play(tape_path, intercept=intercept) as player:
            run(player, span)
        return player.ledger.clean

    return passes


@pytest.mark.parametrize("proves", [False, True])
@pytest.mark.parametrize("span", [300, -10])
def test_a_long_stream_gives_an_expiry_no_room(tape_path, proves, span):
    def agent(call, span):
        call("Hi", stream=True)
        call(until(span))

    passes = on_the_tapes_clock(tape_path, agent, span, proves)
    assert [passes(span + more) for more in (0, 10, 30)] == [True, False, False]


@pytest.mark.parametrize(("proves", "span"), [(False, 0), (True, 0), (True, 300)])
@pytest.mark.parametrize("stream", [False, True])
def test_a_time_from_within_a_call_binds_as_closely(tape_path, proves, span, stream):
    def agent(call, span):
        call(call("Hi", stream=stream, meanwhile=lambda: until(span)))

    passes = on_the_tapes_clock(tape_path, agent, span, proves)
    assert [passes(span + more) for more in (0, -10, -20)] == [True, False, False]


@pytest.mark.parametrize("proves", [False, True])
def test_a_child_gives_the_agents_own_expiry_no_room(tape_path, proves):
    def agent(call, span):
        subprocess.run(["true"], check=True)
        call("One"), call("Two"), call(until(span))

    passes = on_the_tapes_clock(tape_path, agent, 300, proves, intercept=True)
    assert [passes(span) for span in (300, 270, 226)] == [True, False, False]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("proves", [False, True])
def test_an_expiry_from_a_pool_of_forks_binds_as_closely(tape_path, proves):
    def agent(call, span):
        call("One")
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            pool.submit(int).result()
            call("Two")
            call(pool.submit(until, span + next(unseen, 0)).result())

    unseen = iter([37])  # the seconds that the recording lets pass, of which its fork knows nothing
    passes = on_the_tapes_clock(tape_path, agent, 300, proves, intercept=True)
    assert [passes(span) for span in (300, 315, 285)] == [True, False, False]


@pytest.mark.parametrize("proves", [False, True])
@pytest.mark.parametrize("form", [MINUTES, "%FT%R:00Z"])
def test_on_the_tapes_clock_an_expiry_cannot_be_a_minute_off(tape_path, proves, form):
    def agent(call, span):
        call("One"), call("Two"), call(until(span, form))

    passes = on_the_tapes_clock(tape_path, agent, 300, proves)
    assert [passes(span) for span in (300, 360, 240)] == [True, False, False]


@pytest.mark.parametrize("ticks", [False, True])
@pytest.mark.parametrize("proves", [False, True])
def test_under_a_clock_that_the_program_sets_a_short_expiry_cannot_change(tape_path, proves, ticks):
    def telling(span):
        def agent(player):
            with time_machine.travel(datetime(2001, 2, 3, tzinfo=UTC), tick=ticks):
                begin(player, until(span))()

        return agent

    (proven if proves else recorded)(tape_path, telling(60))
    assert [passes(tape_path, telling(span)) for span in (60, 30, 0)] == [True, False, False]
