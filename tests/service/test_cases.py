"""Cases on a service whose work goes on after its reply."""

import shutil
from pathlib import Path

import pytest

from tests.cases import lingering
from tests.cases.conftest import Suite, chat, say

pytestmark = pytest.mark.server

INN = {"service": "inn:build"}
BYPASS = {"permission_mode": "bypass"}
MODEL = {"type": "tape", "credential_id": "{{credential}}", "model": "tape", "parameters": {}}


@pytest.fixture
def suite(tmp_path, workers_with_agentscope):
    shutil.copy(Path(__file__).with_name("inn.py"), tmp_path)
    return Suite(tmp_path)


def call(tool, **args):
    return {"call": [{"name": tool, "args": args}]}


def post(path, **body):
    return {"request": {"method": "POST", "path": path, **body}}


def team(*clerks):
    """Scripts a leader who hires these clerks, who by the alphabet cancel bookings 1, 2..."""
    hires = [call("AgentCreate", name=name, description="Clerk", prompt="Go") for name in clerks]
    turns = [call("TeamCreate", name="desk", description="Desk")]
    turns += [{"call": [hire["call"][0] for hire in hires]}, say("They are on it.")]
    for number in range(1, len(clerks) + 1):
        turns += [call("cancel", booking=number), call("TeamSay", content="Done", to="assistant")]
        turns += [say("Reported.")]
    return [*turns, say("All is cancelled.")]


def test_a_step_ends_when_its_team_is_at_rest(suite):
    names = ["TeamCreate", "AgentCreate", "AgentCreate", "cancel", "TeamSay", "cancel", "TeamSay"]
    by_name = {"all[3].system": {"contains": "ann"}, "all[6].system": {"contains": "zoe"}}
    done = chat(reply="All is cancelled.", tools=names, files={"inn.log": "1\n2\n"}, sent=by_name)
    suite.add("two", INN, done, turns=team("zoe", "ann"), session=BYPASS)
    suite.add("never", INN, chat(tools={"never": ["cancel"]}), turns=team("ann"), session=BYPASS)
    asks = chat(reply="They are on it.", files={"inn.log": {"equals": None}})
    edited = {"confirm": True, "args": {"booking": 9}}
    edited["expect"] = {"reply": "All is cancelled.", "files": {"inn.log": "9\n"}}
    suite.add("worker-asks", INN, asks, edited, turns=team("ann"))
    turns = team("ann")
    turns[2] = {"error": 401}
    suite.add("leader-fails", INN, chat(calls=9), turns=turns, session=BYPASS)
    suite.assert_verdicts({"never": "cancel", "leader-fails": "ended as 'error'"})


def test_a_step_ends_when_the_apps_own_work_does(suite):
    kinds = ["heartbeat", "task", "job", "thread", "timer"]
    turns = [turn for kind in kinds for turn in (call("start", what=kind), say("Ok"))]
    steps = [chat(), *(chat(files={"inn.log": {"contains": kind}}) for kind in kinds[1:-1])]
    later = {"until": {"files": {"inn.log": {"contains": "timer"}}}}
    suite.add("each", INN, *steps, chat(), later, turns=turns, session=BYPASS)
    turns = [call("start", what="countdown"), say("Ok")]
    suite.add("endless", INN, chat(reply="Ok"), turns=turns, session=BYPASS, deadline=8)
    suite.assert_verdicts({"endless": "Still going: count_down at"})


def test_state_is_what_storage_holds_and_a_restart_loses_the_rest(suite):
    turns = [say("Noted.")]
    suite.add("hides", INN, chat("4242", state={"not": {"contains": "4242"}}), turns=turns)
    holds = {"context": {"contains": {"contains": "Booking 4"}}}
    get = {"request": {"path": "/cancelled"}}
    suite.add(
        "restart",
        INN,
        chat(state=holds),
        get | {"expect": {"json": {"bookings": [4]}}},
        {"restart": True, "expect": {"state": holds}},
        get | {"expect": {"json": {"bookings": {"equals": []}}}},
        {"chat": "Again", "wait": False},
        {"interrupt": True, "expect": {"finish": "interrupted"}},
        {"chat": "And again", "wait": False},
        {"restart": True, "expect": {"messages": {"[-1].finished_reason": "interrupted"}}},
        turns=[call("cancel", booking=4), say("Done."), say("Too late."), say("Too late.")],
        session=BYPASS,
    )
    write = call("Write", file_path="<<tape:workspace:1>>/note.txt", content="tea")
    files = {"note.txt": "tea", "other.txt": {"equals": None}}
    sandboxed = {"service": "inn:sandboxed"}
    suite.add("sandboxed", sandboxed, chat(files=files), turns=[write, say("Ok")], session=BYPASS)
    suite.assert_verdicts({"hides": "4242"})


def test_a_case_fills_a_knowledge_base_and_fires_a_schedule(suite):
    suite.write("faq.txt", "Tea is served at four.")
    embedding = MODEL | {"dimensions": 8}
    base = post("/knowledge_bases/", json={"name": "faq", "embedding_model_config": embedding})
    upload = post("/knowledge_bases/{{base}}/documents", files={"file": "faq.txt"})
    search = post("/knowledge_bases/{{base}}/search", json={"query": "tea"})
    found = {"expect": {"json": {"contains": "served at four"}}}
    suite.add(
        "knowledge", INN, base | {"capture": {"base": "knowledge_base_id"}}, upload, search | found
    )
    nightly = {"name": "nightly", "description": "Sum up", "cron_expression": "0 3 29 2 *"}
    create = post(
        "/schedule/", json=nightly | {"agent_id": "{{agent}}", "chat_model_config": MODEL}
    )
    suite.add(
        "schedule",
        INN,
        create | {"capture": {"id": "schedule_id"}},
        {"fire": "nightly", "expect": {"reply": "A quiet day.", "calls": {"equals": 1}}},
        {"request": {"path": "/schedule/{{id}}/sessions"}, "expect": {"json": {"total": 1}}},
        {"fire": "weekly", "expect": {"error": {"contains": "There are: nightly"}}},
        turns=[say("A quiet day.") | {"when": {"user": "Sum up"}}],
    )
    suite.assert_verdicts({})


def test_a_check_waits_for_what_could_change_it_and_a_restart_ends_that(suite):
    shutil.copy(lingering.__file__, suite.folder)
    target, uncharged = {"service": "inn:lingering"}, {"files": {"charged": {"equals": None}}}
    charging = ("daemon", "poller", "outbox", "retry")
    for what in charging:
        suite.add(what, target, post(f"/leave/{what}"), expect=uncharged)
    harmless = [post(f"/leave/{what}") for what in lingering.HARMLESS]
    later = [post(f"/later/{what}") | {"wait": False} for what in ("timer", "thread", "job")]
    plan = {"request": {"path": "/plan"}, "expect": {"json": {"plan": "none"}}}
    restart = {"restart": True}
    suite.add("ends", target, *harmless, post("/plan"), *later[:2], restart, plan, expect=uncharged)
    suite.add("outlives", target, later[2], restart, expect=uncharged)
    suite.assert_verdicts(dict.fromkeys(charging, '"yes"') | {"outlives": "cannot check a restart"})
