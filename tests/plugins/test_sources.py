import asyncio
import threading
from datetime import UTC, datetime
from itertools import islice

import pytest

from agenarc.config import Config
from agenarc.errors import AgenArcError
from agenarc.plugins.triggers import ScheduleSettings
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START
from tests.plugins.writing import python_plugin, source, use


def gather(path, count, settings=None):
    """The first events of a bundle's sources, and the sources' instances once they have stopped."""

    async def go(plan):
        events = asyncio.Queue()

        async def on_event(node, event):
            assert threading.current_thread() is threading.main_thread()
            events.put_nowait((node, event))

        async with Runtime(Config(settings or {}), in_memory=True) as runtime, asyncio.timeout(60):
            sources = runtime.event_sources(on_event)
            await sources.start(plan)
            return [await events.get() for _ in range(count)], sources.running

    with open_flow(path) as plan:
        return asyncio.run(go(plan))


def test_a_source_calls_back_from_any_thread(bundle):
    code = """
        import asyncio, inspect, threading

        class Feed:
            async def start(self, callback):
                assert inspect.iscoroutinefunction(callback)
                loop = asyncio.get_running_loop()
                await callback({"from": "start"})

                def work():
                    asyncio.run_coroutine_threadsafe(callback({"from": "thread"}), loop).result()
                    asyncio.run(callback({"from": "another loop"}))

                self.thread = threading.Thread(target=work)
                self.thread.start()

            async def stop(self):
                await asyncio.to_thread(self.thread.join)
                self.stopped = True
    """
    events, running = gather(bundle([source("feed"), START], files=python_plugin(code)), 3)
    assert events == [("feed", {"from": place}) for place in ("start", "thread", "another loop")]
    assert running["feed"].stopped


ECHO = """
    from agenarc.plugins.event_plugin import EventPlugin

    class Feed(EventPlugin):
        def configure(self, config):
            self.config = config

        async def start(self, callback):
            await callback(self.config)
"""


def test_settings_come_from_the_node_and_then_the_user(bundle, monkeypatch):
    monkeypatch.setenv("ROOM", "lobby")
    nodes = [source("feed", room="{{env.ROOM}}", size=1)]
    manifest = {"permissions": {"allowed_env": ["ROOM"]}}
    path = bundle(nodes, files=python_plugin(ECHO), manifest=manifest)
    events, _ = gather(path, 1, {"plugins": {"kit": {"size": 2}}})
    assert events == [("feed", {"room": "lobby", "size": 2})]


def test_nodes_that_say_the_same_share_one_source(bundle):
    nodes = [source("a", room=1), source("b", room=1), source("c", room=2)]
    assert list(gather(bundle(nodes, files=python_plugin(ECHO)), 2)[1]) == ["a", "c"]


def test_a_node_may_name_the_sources_class(bundle, run):
    files = python_plugin(ECHO, type="event", operators=["Feed"])
    path = bundle([use("feed", function="Feed"), START], "feed > start", files=files)
    assert gather(path, 1)[0] == [("feed", {})]
    assert run(path).outputs["feed"] == {}


@pytest.mark.parametrize("manifest", [{}, {"type": "event"}])
def test_each_named_class_is_started_whatever_the_plugins_type(bundle, manifest):
    files = python_plugin(ECHO + "\n    class Other(Feed): pass\n", **manifest)
    path = bundle([use("a", function="Other"), use("b", function="Feed")], files=files)
    started = {node: type(made).__name__ for node, made in gather(path, 0)[1].items()}
    assert started == {"a": "Other", "b": "Feed"}


def test_an_event_plugins_unfed_operator_starts_its_source_once(bundle):
    files = python_plugin(ECHO + "\n    class Op:\n        def execute(*_): pass\n", type="event")
    assert list(gather(bundle([use("a", n=1), use("b", n=2)], files=files), 0)[1]) == ["a"]
    assert list(gather(bundle([use("a", n=1), source("b")], files=files), 0)[1]) == ["b"]


def test_a_start_that_never_returns_is_left_to_run(bundle, monkeypatch):
    monkeypatch.setattr("agenarc.plugins.sources._START_SECONDS", 0.05)
    code = ECHO + "            import asyncio; await asyncio.Event().wait()\n"
    assert list(gather(bundle([source("feed")], files=python_plugin(code)), 1)[1]) == ["feed"]


def test_a_sources_task_that_dies_is_reported(bundle, caplog):
    code = """
        import asyncio

        class Feed:
            async def start(self, callback):
                self.task = asyncio.create_task(self.poll(callback))

            async def poll(self, callback):
                await callback({})
                raise ConnectionError("no line")

            async def stop(self):
                await asyncio.sleep(0)
    """
    gather(bundle([source("feed")], files=python_plugin(code)), 1)
    assert "a task of Feed has ended: ConnectionError: no line (plugin.py, line 10)" in caplog.text


def test_if_one_source_cannot_start_the_others_are_stopped(bundle, tmp_path):
    code = ECHO + (
        "            assert self.config['works'], 'no line'\n"
        f"        async def stop(self): open({str(tmp_path / 'stopped')!r}, 'w').close()\n"
    )
    path = bundle([source("a", works=True), source("b", works=False)], files=python_plugin(code))
    with pytest.raises(AgenArcError, match=r"Feed\.start raised AssertionError: no line"):
        gather(path, 0)
    assert (tmp_path / "stopped").exists()


def test_a_schedule_ticks(bundle):
    events, _ = gather(bundle([source("tick", "schedule", every=0.01, payload="now")]), 3)
    assert [(event["source"], event["payload"]) for _, event in events] == [("schedule", "now")] * 3


def test_cron_takes_the_usual_names():
    assert next(ScheduleSettings(cron="@daily").times(3600)) == 86400


def test_cron_follows_its_zone_across_a_clock_change():
    settings = ScheduleSettings(cron="0 9 * * 1-5", timezone="Europe/Rome")
    times = islice(settings.times(datetime(2025, 3, 28, tzinfo=UTC).timestamp()), 2)
    expected = [datetime(2025, 3, 28, 8, tzinfo=UTC), datetime(2025, 3, 31, 7, tzinfo=UTC)]
    assert [datetime.fromtimestamp(time, UTC) for time in times] == expected
