import asyncio
from contextlib import closing
from pathlib import Path

import pytest

from agenarc._base.sqlite import try_lock
from agenarc.engine import CheckpointStore
from agenarc.errors import Halt
from agenarc.operators import MemoryStore
from agenarc.runtime import Conversation, Runtime, TapeLink, open_flow
from agenarc.tape import Player, read_tape, record
from tests.engine.drawing import START, llm, log, node

REMEMBER = node("keep", "Context_Set", defaults={"key": "last", "value": "{{payload}}"})
# It takes the model's failure as data, so the flow itself always succeeds.
SWALLOWS = (
    [START, llm("ask"), REMEMBER, log("end")],
    "start.payload > ask.messages, ask.error > end.data, ask.response > end.message, ask > keep",
)


def talk(path, turns, tape=None, runtime=None, **options):
    """Awaits each turn that `turns(conversation, plan)` yields. Gives the results and context."""

    async def go():
        async with runtime or Runtime(in_memory=True) as opened:
            conversation = Conversation(opened, tape, **options)
            return [await turn for turn in turns(conversation, plan)], conversation.context

    with open_flow(path) as plan:
        return asyncio.run(go())


def saying(*payloads):
    return lambda conversation, plan: (conversation.send(plan, each) for each in payloads)


def link_to(path, **options):
    return TapeLink.of(Player(read_tape(path), path), **options)


def test_the_context_carries_over_until_a_reset(bundle):
    path = bundle(
        [log("end", defaults={"message": "{{_session_first_run}} {{last}}"}), REMEMBER],
        "end > keep",
    )

    def turns(conversation, plan):
        yield conversation.send(plan, "a")
        yield conversation.send(plan, "b")
        conversation.reset()
        yield conversation.send(plan, "c")

    results, _ = talk(path, turns)
    assert [result.answer for result in results] == ["True ", "False a", "True "]


def test_an_events_keys_last_for_its_turn_only(bundle):
    path = bundle([log("end", defaults={"message": "{{group_id}}/{{note}}"})])

    def turns(conversation, plan):
        yield conversation.send_event(plan, {"group_id": 7, "note": "x"})
        yield conversation.send_event(plan, {"user_id": 1})

    results, _ = talk(path, turns)
    assert [result.answer for result in results] == ["7/x", "/"]


def test_a_turn_that_left_the_tape_fails_and_is_forgotten_though_the_flow_swallowed_it(
    bundle, tape
):
    link = link_to(tape({"when": {"user": "a"}, "say": "A"}, {"when": {"user": "c"}, "say": "C"}))
    (first, missed), context = talk(bundle(*SWALLOWS), saying("a", "b"), link)
    assert (first.answer, missed.status, missed.error[:5]) == ("A", "failed", "miss:")
    assert context.values["last"] == "a"

    (later,), _ = talk(bundle(*SWALLOWS), saying("c"), link)
    assert (later.status, later.answer) == ("success", "C")


@pytest.mark.parametrize(("tolerates", "status"), [(False, "failed"), (True, "success")])
def test_a_drift_fails_its_turn_unless_it_is_left_to_the_ledger(
    bundle, provider, tmp_path, tolerates, status
):
    def flow(prompt):
        ask = llm("ask", system_prompt=prompt)
        return bundle([START, ask], "start.payload > ask.messages")

    path = tmp_path / "old.tape.yaml"
    with record(path, intercept=False) as recorder:
        talk(flow("Be brief."), saying("a"), TapeLink.of(recorder))
    link = link_to(path)
    (result,), _ = talk(flow("Be kind."), saying("a"), link, tolerates_drift=tolerates)
    assert (result.status, len(link.player.ledger.drifts)) == (status, 1)


class StopsOnce(CheckpointStore):
    """Stops a run just after the checkpoint that holds its model's reply."""

    def append(self, run_id, number, body, status=None):
        super().append(run_id, number, body, status)
        if number == 2:
            raise Halt("stopped")


def test_a_stopped_event_is_resumed_on_a_player_that_goes_on(bundle, tape):
    async def stopped(turn):
        with pytest.raises(Halt, match="stopped"):
            await turn

    def turns(conversation, plan):
        event = {"payload": "a", "group_id": 7}
        yield stopped(conversation.send_event(plan, event, run_id="first"))
        assert conversation.context is None
        yield conversation.resume(plan, "first", event=event)

    link = link_to(tape({"say": "A"}), rewinds=False)
    runtime = Runtime(in_memory=True, checkpoints=StopsOnce(None))
    (_, result), context = talk(bundle(*SWALLOWS), turns, link, runtime)
    assert (result.answer, link.player.ledger.summary) == ("A", "1 call, ledger clean")
    assert (context.values["last"], "group_id" in context.values) == ("a", False)


def test_a_runtime_keeps_memory_in_the_store_that_it_is_given(bundle, tmp_path):
    path = bundle([node("m", "Memory_I/O", mode="write", defaults={"key": "k", "value": 1})])
    talk(path, saying("a"), runtime=Runtime(memory=MemoryStore(tmp_path / "own")))
    with closing(MemoryStore(tmp_path / "own")) as store:
        assert store.items(str(path)) == {"k": 1}
    assert not (Path.home() / ".agenarc/storage").exists()


def test_a_plan_tells_what_its_children_do(bundle):
    write = node("write", "Asset_Writer", path="agrc://assets/a", defaults={"content": "x"})
    nodes = [llm("ask", defaults={"messages": "x"}), node("m", "Memory_I/O", mode="write"), write]
    bundle(nodes, name="p/sub/c.agrc", manifest={"permissions": {"assets": "rw-"}})
    with open_flow(bundle([node("child", "SubGraph", bundle="c.agrc")], name="p")) as plan:
        assert plan.calls_model
        assert plan.step_at(("child",), "m").traits.uses_memory
        assert [step.id for step in plan.all_steps() if step.may_change_files] == ["write"]
        assert all(step.traits.safe_to_repeat for step in plan.all_steps())


def test_a_lock_has_one_holder_at_a_time(tmp_path):
    path = tmp_path / "new/a.lock"
    with closing(try_lock(path, wait=0)):
        assert try_lock(path, wait=0) is None
    try_lock(path, wait=0).close()
