"""Sessions and approvals under `agenarc serve`."""

import asyncio
from functools import wraps

import pytest

from agenarc.errors import AgenArcError
from agenarc.runtime import open_flow, open_tape
from agenarc.runtime.serve.contexts import KEPT_IN_MEMORY
from agenarc.runtime.serve.lines import Precedence, SessionLines
from agenarc.runtime.sessions import inheritance
from tests.engine.drawing import START, llm, log, node, script, write_bundle
from tests.plugins.in_loop import served, soon
from tests.plugins.writing import python_plugin, source, use

pytestmark = pytest.mark.server

# A message `meet N` ends only once N runs are in the node together. `hang` waits for a file.
_HEARS = """
    import asyncio

    class Op:
        inside = 0

        async def execute(self, inputs, context):
            text = inputs["text"]
            self.inside += text.startswith("meet")
            while text == "hang" and not (context.get("_bundle_path") / "open").exists():
                await asyncio.sleep(0.005)
            while text.startswith("meet") and self.inside < int(text[5:]):
                await asyncio.sleep(0.005)
            context.set("heard", [*context.get("heard", []), text])
            return {"heard": context.get("heard")}
"""


def on_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


def desk(folder, timeout=600, manifest=None):
    """Answers with all that its session has heard. A `refund` needs an approval first."""
    wanted = [{"operator": "startsWith", "value": "refund", "output": "ask"}]
    nodes = [START, node("route", "Router", conditions=wanted, default="go")]
    nodes += [node("ask", "Approval", timeout=timeout), use("op"), log("out")]
    edges = "start.message > route.input, route.ask > ask.request, route.go > op.text,"
    edges += "ask.allowed > op.text, op.heard > out.data"
    return write_bundle(folder / "desk.agrc", nodes, edges, manifest, python_plugin(_HEARS))


@on_a_loop
async def test_sessions_run_side_by_side_up_to_the_limit_and_each_in_order(tmp_path):
    async with served(desk(tmp_path), tmp_path / "state", sessions=3) as client:
        met = await asyncio.gather(*(client.say(user, "meet 3") for user in "abc"))
        assert [each["answer"] for each in met] == [["meet 3"]] * 3
        posts = [("a", "hang"), ("a", "next"), ("b", "hang"), ("c", "hang"), ("d", "fourth")]
        ids = [(await client.say(user, text, wait=0))["id"] for user, text in posts]
        await soon(lambda: client.is_at(ids[3], "running"))
        states = [(await client.outcome(each, wait=0.02))["status"] for each in ids]
        assert states == ["running", "queued", "running", "running", "queued"]


@on_a_loop
async def test_idle_sessions_leave_memory_and_come_back_from_the_store(tmp_path):
    async with served(desk(tmp_path), tmp_path / "state") as client:
        for user in range(KEPT_IN_MEMORY + 1):
            last = client.service.accept({"user_id": user, "message": f"I am {user}"})
        await client.outcome(client.id_of(last))
        assert (await client.say(0, "again"))["answer"] == ["I am 0", "again"]
        assert (await client.say("0", "text"))["answer"] == ["text"]


@on_a_loop
async def test_counting_finds_no_other_senders_event(tmp_path):
    async with served(desk(tmp_path), tmp_path / "state") as client:
        ann, bob = [(await client.say(user, user))["id"] for user in ("ann", "bob")]
        assert (await client.outcome(ann))["answer"] == ["ann"]
        assert abs(ann - bob) > 1000
        assert max(ann, bob) < 2**53
        for guess in (0, 1, 2, bob - 1, bob + 1):
            assert (await client.http.get(f"/events/{guess}")).status_code == 404


def test_a_key_that_all_users_shared_is_not_inherited_by_one_whose_id_is_in_its_name(bundle):
    nodes = [START, node("builder_1", "Prompt_Builder"), script("s", "context.get('order_1')")]
    nodes += [script("t", "agrc://scripts/t.py")]
    edges, files = "start.message > builder_1.user", {"scripts/t.py": 'context.get("card_1")'}
    old = dict.fromkeys(("builder_1", "order_1", "card_1", "chat_1"), "ann's")
    with open_flow(bundle(nodes, edges, files=files)) as plan:
        assert old.keys() & inheritance(old, {}, plan, {"user_id": 1}).keys() == {"chat_1"}


@on_a_loop
async def test_a_reset_replay_starts_with_no_memory(bundle, tape, tmp_path):
    nodes = [START, node("old", "Memory_I/O", {"key": "k"}, mode="read"), log("out")]
    nodes += [node("new", "Memory_I/O", {"key": "k", "value": "kept"}, mode="write")]
    path, answers = bundle(nodes, "start > old, old > new, old.success > out.data"), []
    for reset in (False, False, True):
        with open_tape(tape()) as link:
            async with served(path, tmp_path / "state", link, reset=reset) as client:
                answers.append((await client.say("ann", "hi"))["answer"])
    assert answers == [False, True, False]


@on_a_loop
async def test_a_recording_says_that_its_sessions_are_older(bundle, provider, tmp_path, capsys):
    path = bundle([START, llm("m")], "start.message > m.messages")
    for is_old in (False, True):
        with open_tape(None, tmp_path / "t.tape.yaml") as link:
            async with served(path, tmp_path / "state", link) as client:
                await client.say("ann", "hi")
        assert ("from before this recording" in capsys.readouterr().out) == is_old


@on_a_loop
async def test_an_idempotency_key_finds_no_other_sessions_event(tmp_path):
    async with served(desk(tmp_path), tmp_path / "state") as client:
        key = {"idempotency-key": "1"}
        answers = [(await client.say(user, user, **key))["answer"] for user in ("a", "b", "a")]
        assert answers == [["a"], ["b"], ["a"]]


@on_a_loop
async def test_a_waiting_session_holds_only_its_own_queue_and_outlives_a_new_version(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("agenarc.runtime.serve.store.KEPT_FINISHED_EVENTS", 2)
    path, state = desk(tmp_path), tmp_path / "state"
    async with served(path, state, sessions=1, queue_size=2) as client:
        first = await client.say("ann", "refund 9")
        assert first == {"id": client.id_of(1), "status": "waiting", "answer": None}
        assert (await client.say("ann", "and?", wait=0))["status"] == "queued"
        assert "queue is full" in (await client.say("ann", "well?"))["error"]
        for text in "xyz":
            assert (await client.say("bob", text))["answer"][-1] == text
    for _ in range(3):  # Being stopped while it waits is nothing that an event did.
        async with served(desk(tmp_path, timeout=500), state) as client:
            health = await client.health()
            assert (health["queued"], health["waiting"]) == (2, 1)
    async with served(path, state) as client:
        (asked,) = await client.approvals()
        shown = [asked[name] for name in ("event", "session", "node", "request")]
        assert shown == [first["id"], "user_id=ann", "ask", "refund 9"]
        decided = await client.decide(asked, allow=True, request="refund 5")
        assert (decided.status_code, decided.json()["answer"]) == (200, ["refund 5"])
        assert (await client.outcome(client.id_of(2)))["answer"] == ["refund 5", "and?"]
        assert (await client.decide(asked, allow=False)).status_code == 409
        assert await client.approvals() == []


@pytest.mark.parametrize("token", [None, "the-senders-own-token"])
@on_a_loop
async def test_the_customers_credentials_approve_nothing(tmp_path, token):
    own = {"authorization": f"Bearer {token}"} if token else {}
    async with served(desk(tmp_path), tmp_path / "state", token=token) as client:
        assert (await client.say("ann", "refund", **own))["status"] == "waiting"
        (asked,) = await client.approvals()
        for path in (f"/approvals/{asked['id']}", f"/approvals/{asked['id']}/", "/approvals"):
            for send in (client.http.get, client.http.post):
                assert (await send(path, headers=own)).status_code == 401
        for body in ({}, {"allow": "no"}, {"allow": True, "requset": 1}, {"allow": 0, "reason": 1}):
            assert (await client.decide(asked, **body)).status_code == 400
        assert (await client.decide({"id": "none"}, allow=True)).status_code == 404
        assert await client.approvals() == [asked]
    assert (tmp_path / "state/approver.token").stat().st_mode & 0o077 == 0


@on_a_loop
async def test_one_token_cannot_serve_for_both(tmp_path):
    with pytest.raises(AgenArcError, match="could approve their own request"):
        async with served(desk(tmp_path), tmp_path, token="same", approver_token="same"):
            pass


@on_a_loop
async def test_a_request_that_expires_lets_its_session_go_on(tmp_path):
    async with served(desk(tmp_path, timeout=0.05), tmp_path / "state") as client:
        await client.say("ann", "refund", wait=0)
        assert (await client.say("ann", "next"))["answer"] == ["next"]
        assert (await client.outcome(client.id_of(1)))["status"] == "success"


@on_a_loop
async def test_a_tape_hears_the_calls_before_an_approval_once(bundle, tape, tmp_path):
    nodes = [START, llm("draft"), node("ask", "Approval"), llm("send"), log("out")]
    edges = "start.message > draft.messages, draft.response > ask.request,"
    edges += "ask.allowed > send.messages, send.response > out.message"
    with open_tape(tape({"say": "Draft"}, {"say": "Sent"})) as link:
        async with served(bundle(nodes, edges), tmp_path / "state", link) as client:
            await client.say("ann", "Hi")
            (asked,) = await client.approvals()
            assert (await client.decide(asked, allow=True)).json()["answer"] == "Sent"


@on_a_loop
async def test_a_reload_waits_for_the_runs_under_way_and_later_ones_for_it(tmp_path, monkeypatch):
    monkeypatch.setattr("agenarc.runtime.reload.QUIET_SECONDS", 0.01)
    path = desk(tmp_path, manifest={"hot_reload": True})
    async with served(path, tmp_path / "state") as client:
        await client.say("ann", "hang", wait=0)
        await soon(lambda: client.is_at(client.id_of(1), "running"))
        write_bundle(path, [START, log("out", defaults={"message": "new"})])
        assert (await client.say("bob", "hi", wait=0.1))["status"] == "queued"
        (path / "open").touch()
        answers = [(await client.outcome(client.id_of(n)))["answer"] for n in (1, 2)]
        assert answers == [["hang"], "new"]


def test_an_event_that_may_have_killed_the_service_runs_alone():
    lines = SessionLines(most_at_once=8)
    for number, precedence in enumerate([Precedence.NONE, Precedence.ALONE, Precedence.ALONE]):
        lines.add(f"s{number}", number, precedence)
    for number in (1, 2, 0):
        assert (lines.take(), lines.take()) == ((f"s{number}", number), None)
        lines.finish(f"s{number}")


_DIES = {
    "task": "self.held = asyncio.create_task(self.fail())",
    "thread": "self.held = [threading.Thread(target=lambda: 1 / 0)]; self.held[0].start()",
    "main loop": "await self.line_drops(); await self.fail()",
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("death", _DIES)
@on_a_loop
async def test_a_dead_source_shows_in_health_and_is_started_again(
    bundle, tmp_path, monkeypatch, death
):
    monkeypatch.setattr("agenarc.plugins.sources._FIRST_PAUSE", 0.01)
    monkeypatch.setattr("agenarc.plugins.sources._START_SECONDS", 0.05)
    code = f"""
        import asyncio, os, threading
        lives = []

        class Feed:
            def configure(self, config):
                assert not lives or os.path.exists({str(tmp_path / "mended")!r}), "no line yet"

            async def start(self, callback):
                lives.append("start")
                if len(lives) == 1:
                    {_DIES[death]}
                else:
                    await callback({{"payload": lives}})

            async def line_drops(self):
                while not os.path.exists({str(tmp_path / "up")!r}):
                    await asyncio.sleep(0.005)

            async def fail(self):
                raise ConnectionError("no line")

            async def stop(self):
                lives.append("stop")
    """
    nodes = [source("feed"), START, log("out")]
    path = bundle(nodes, "start.payload > out.data", files=python_plugin(code))
    async with served(path, tmp_path / "state") as client:

        async def health_if(status):
            health = await client.health()
            return health["status"] == status and health["sources"]["feed"]

        (tmp_path / "up").touch()
        assert (await soon(lambda: health_if("degraded")))["status"] == "restarting"
        (tmp_path / "mended").touch()
        assert (await soon(lambda: health_if("ok")))["restarts"] >= 1
        assert (await client.outcome(client.id_of(1)))["answer"] == ["start", "stop", "start"]
