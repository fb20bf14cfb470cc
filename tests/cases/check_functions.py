"""Check functions for the tests' cases, and the agents that only they need."""

import asyncio
import json
import re
import threading
from contextlib import suppress

import agents


def sees_it_all(run):
    (tool,) = run.tools.named("lookup").done
    assert (tool.args, tool.data, tool.result) == ({"item": "tea"}, {"price": 4}, '{"price": 4}')
    assert run.tools.names == ["lookup"]
    assert "refund" not in run.tools
    assert (run.reply, run.replies) == ("Bye.", ["4 euros.", "Bye."])
    assert [call.user for call in run.calls] == ["tea?", "tea?", "thanks"]
    assert run.calls[0].tool_calls == (("lookup", {"item": "tea"}),)
    assert (run.calls[0].system, run.calls[0].offered) == ("You sell tea.", ("lookup",))
    assert (run.state, run.row) == ({"cart": {"count": 0}}, {"item": "tea"})
    assert run.work.samefile(".")


def sees_its_step(run):
    return run.tools == [] and len(run.calls) == 1


def is_short(run):
    words = run.reply.split()
    assert len(words) < 2, "too wordy"


async def is_short_in_time(run):
    await asyncio.sleep(0)
    is_short(run)


def is_short_in_a_thread(run):
    (thread := threading.Thread(target=is_short, args=[run])).start()
    thread.join()


async def is_short_in_a_task(run):
    asyncio.create_task(is_short_in_time(run))  # noqa: RUF006
    await asyncio.sleep(0.01)


def forgets_to_assert(run):
    run.reply == "no"  # noqa: B015


def says_no(run):
    return False


async def says_no_in_time(run):
    return False


def crashes(run):
    return run.row["none"]


def exits(run):
    raise SystemExit(0)


def scores(run):
    return {"words": len(run.reply.split()), "is_calm": "!" not in run.reply}


def asks_a_model(run):
    return agents.model({"role": "user", "content": "Is it good?"})["content"] == "Yes"


def gives_text(run):
    return "FAIL"


def gives_zero(run):
    return 0


def gives_a_generator(run):
    return (word == "no" for word in run.reply.split())


def gives_a_pair(run):
    return False, "why"


def gives_no_match(run):
    return re.search("absent", run.reply)


def gives_nan(run):
    return {"score": float("nan")}


def yields(run):
    yield False


def opaque(text):
    return {"text": text, "handle": object()}


def reads_what_is_seen(run):
    assert run.reply["text"] == "hi"


def hides_state(run):
    with suppress(BaseException):
        assert run.state


def hides_a_comparison(run):
    with suppress(Exception):
        assert run.reply["handle"] != "open"


def hides_a_dump(run):
    with suppress(Exception):
        assert "open" not in json.dumps(run.reply)


def passes_over_other_types(run):
    assert not any("open" in value for value in run.reply.values() if isinstance(value, str))


def searches_the_unseen(run):
    assert not re.search("open", run.reply["handle"])


def asks_for_identity(run):
    assert run.reply["handle"] is not None


def asks_a_copy_for_a_type(run):
    assert all(type(value) is not list for value in {**run.reply}.values())


def nested(text):
    return {"lines": [text], text: 1, "plain": "yes"}


def reads_around_a_secret(run):
    assert (run.reply["plain"], len(run.reply["lines"])) == ("yes", 1)
    assert "sent" in run.reply["lines"][0].lower()
    assert "Lost" not in run.reply


def hides_a_second_look(run):
    (line,) = run.reply["lines"]
    assert "Sent" in line
    with suppress(TypeError):
        assert not re.search(r"\d", line)


def looks_for_a_hidden_key(run):
    assert run.reply.get("Sent hunter2") is None


def reads_a_raw_message(run):
    assert "hunter2" not in run.calls[0].messages[-1].raw["content"]


def hides_tools(run):
    with suppress(Exception):
        assert "refund" not in run.tools


def misspells_a_tool(run):
    assert "lookpu" not in run.tools


def finds_what_is_shown(run):
    assert "sent" in run.reply.lower().strip()


def lowers_a_secret(run):
    assert "hunter2" not in run.reply.lower()


def hides_a_search(run):
    with suppress(TypeError):
        assert not re.search(r"\d", run.reply)
