"""Lab C2: a conversation belongs to storage, and to one user.

Every check runs twice: on the storage that the assembly chooses, and on PostgreSQL.
"""

from functools import partial

import pytest

from agenarc.errors import describe_error
from agenarc.lab.checks import CheckFailed, expect
from agenarc.lab.components.postgres import postgres_database
from agenarc.lab.stored import require_stored_under
from agenarc.service import postgres_storage, text_of

QUESTIONS = ["My parcel is number 4711.", "It should go to Oslo."]
AFTER_RESTART = "Which parcel was it?"


@pytest.fixture(scope="module", params=["default", "postgresql"])
def database(request, lab):
    if request.param == "postgresql":
        lab.require_slot("storage")
        return lab.require(postgres_database())
    return None


@pytest.fixture(scope="module")
def session(lab, stage, database):
    if database is None:
        (work := lab.work_folder / "inspected").mkdir(parents=True)
        try:
            app = lab.build(work)
        except Exception as error:
            raise CheckFailed(
                "a service that boots", "no service", describe_error(error)
            ) from error
        require_stored_under(app, work)
        return stage.session(stage.service("default"))
    storage = partial(postgres_storage, database.url, database.name)
    return stage.session(stage.service("postgresql", storage=storage))


@pytest.fixture(scope="module")
def said(lab, session):
    """Two turns, as the model heard and answered them."""
    texts = []
    for question in QUESTIONS:
        session.chat(question)
        texts += [question, lab.player.calls[-1].reply.text]
    return texts


def heard(call, texts):
    """Which of the texts the request holds, in its order. AgentScope adds hints between them."""
    return [text for message in call.messages for text in texts if text in message.text]


def test_history(lab, said, evidence):
    """History is sent.

    The second request to the model holds the first question, its answer and the second question.
    """
    cause = "The model has no memory: the service must load the session's state for each turn."
    sent = heard(lab.calls_about(QUESTIONS[1])[-1], said)
    expect("the second request to hold", sent, said[:3], cause)
    evidence("the second request held the first turn")


def test_pages(session, said, evidence):
    """History pages.

    Pages of three, read backwards with `before`, give every message once and in order.
    """
    path, query = f"/sessions/{session.id}/messages", {"agent_id": session.agent_id, "limit": 3}

    def page(**more):
        found = session.service.call("GET", path, params=query | more)
        texts = [text_of(message) for message in found["messages"]]
        return found, {"texts": texts, "has_more": found["has_more"]}

    newest, seen = page()
    expect("the newest page", seen, {"texts": said[1:], "has_more": True})
    _, seen = page(before=newest["messages"][0]["id"])
    expect("the page before it", seen, {"texts": said[:1], "has_more": False})
    evidence("4 messages came as pages of 3 and 1")


def test_other_user(session, said, evidence):
    """Users are apart.

    Another user gets 404 for the session's messages, status and stream, and lists no agents.
    """
    service, stranger = session.service, {"X-User-ID": "someone-else"}
    routes, statuses = ("messages", "status", "stream"), {}
    for route in routes:
        path, query = f"/sessions/{session.id}/{route}", {"agent_id": session.agent_id}
        with service.stream("GET", path, params=query, headers=stranger) as response:
            statuses[route] = response.status_code
    cause = "Every record is looked up under the caller's X-User-ID, so it must reach the routes."
    expect("another user to get", statuses, dict.fromkeys(routes, 404), cause)
    agents = service.call("GET", "/agent/", headers=stranger)["agents"]
    expect("another user's agents", [agent["id"] for agent in agents], [], cause)
    evidence("another user: messages, status, stream -> 404")


def test_restart(lab, session, said, database, evidence):
    """A kill loses none.

    After SIGKILL a new process reads the same messages, and sends them to the model with the next
    question. On PostgreSQL, they are rows of the lab's database.
    """
    service, stored, old_pid = session.service, session.messages(), session.service.pid
    service.kill()
    session.restart()
    cause = "Only storage outlives a process, and the new process must open the same storage."
    route, query = f"/sessions/{session.id}/status", {"agent_id": session.agent_id}
    status = service.request("GET", route, params=query).status_code
    expect("the new process to know the session", status, 200, cause)
    expect("the same messages", session.messages(), stored, cause)
    session.chat(AFTER_RESTART)
    expect("the next request to hold", heard(lab.player.calls[-1], said), said, cause)
    if database:
        exists = database.value("SELECT to_regclass('messages') IS NOT NULL")
        rows = database.value("SELECT count(*) FROM messages") if exists else 0
        expect("rows in PostgreSQL", rows, 6, "The assembly must use the storage it is given.")
    where = "6 rows in PostgreSQL" if database else "the assembly's own storage"
    evidence(f"a new process went on from 4 messages, {where}", f"pid {old_pid} -> {service.pid}")
