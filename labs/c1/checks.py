"""Lab C1: turn AgentScope from a library into a service."""

import inspect
import json
import weakref
from contextlib import ExitStack

import agentscope.app
import pytest
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager

from agenarc.errors import describe_error
from agenarc.lab.checks import CheckFailed
from agenarc.lab.stored import require_stored_under
from agenarc.service import (
    Service,
    ServiceError,
    Session,
    SlotError,
    model_config,
    text_of,
)

QUESTION = "Hello! Are you there?"


def laptop_slots(folder):
    return {
        "storage": AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{folder / 'service.db'}"),
        "message_bus": InMemoryMessageBus(),
        "workspace_manager": LocalWorkspaceManager(str(folder / "workspaces")),
    }


def ignored_slots(lab, folder):
    """The slots whose given part the app has not kept, whether as it is or wrapped."""
    names = {"storage", *inspect.signature(lab.build).parameters}
    given = {name: part for name, part in laptop_slots(folder).items() if name in names}
    parts = {name: weakref.ref(part) for name, part in given.items()}
    try:
        _app = lab.build(folder, **given)
    except Exception as error:
        cause = "An assembly that refuses everything shows nothing about the bus."
        raise CheckFailed("an app for real storage", describe_error(error), cause) from error
    given.clear()
    return [name for name, part in parts.items() if part() is None]


def create(service, route, body, id_key):
    known_errors = len(service.errors)
    response = service.request("POST", route, json=body)
    if response.status_code == 201:
        return response.json()[id_key]
    error = next(iter(service.errors[known_errors:]), None)
    if "tag 'tape'" in str(error):
        cause = (
            "The app does not know the tape credential: pass extra_credentials=[TapeCredential]."
        )
    elif isinstance(error, AttributeError) and "Bus" in str(error):
        cause = f"A message bus is in the storage slot ({error})."
    else:
        said = service.secrets.shorten(response.text, 300)
        cause = service.error_after(known_errors) or f"The service said: {said}"
    actual = f"POST {route} -> {response.status_code}"
    raise CheckFailed(f"POST {route} -> 201", actual, cause) from error


@pytest.fixture(scope="module")
def service(lab):
    def build(work):
        require_stored_under(app := lab.build(work), work)
        return app

    with ExitStack() as stack:
        try:
            app = Service(build, lab.work_folder, deadline=lab.deadline, secrets=lab.secrets)
            yield stack.enter_context(app)
        except ServiceError as error:
            if isinstance(error.__cause__, CheckFailed):
                raise error.__cause__ from None
            raise CheckFailed("a service that boots", "no service", str(error)) from error


@pytest.fixture(scope="module")
def credential_id(lab, service):
    body = {"data": {"type": "tape", "tape": lab.tape}}
    return create(service, "/credential/", body, "credential_id")


@pytest.fixture(scope="module")
def agent_id(service):
    return create(service, "/agent/", {"name": "assistant"}, "agent_id")


@pytest.fixture(scope="module")
def session(lab, service, credential_id, agent_id):
    model = model_config(credential_id, lab.player)
    body = {"agent_id": agent_id, "name": "first", "chat_model_config": model}
    return Session(service, agent_id, create(service, "/sessions/", body, "session_id"), lab.player)


@pytest.fixture(scope="module")
def turn(lab, session):
    expected = "status idle, reply completed, ledger clean"
    try:
        turn = session.chat(QUESTION, check=False)
    except ServiceError as error:
        raise CheckFailed(expected, "a turn that did not end", str(error)) from error
    ledger = lab.player.ledger
    actual = f"status {turn.status}, reply {turn.finished_reason}, {ledger.summary}"
    if turn.problem or turn.status != "idle" or not ledger.clean:
        cause = turn.problem or (ledger.report() if turn.status == "idle" else "A tool is waiting.")
        raise CheckFailed(expected, actual, cause)
    if not any(QUESTION in call.prompt.user for call in ledger.calls if call.prompt):
        cause = "The app answered without sending the user's message to the session's model."
        raise CheckFailed("the question to reach the model", actual, cause)
    return turn


def test_credential(credential_id, evidence):
    """Create a tape credential.

    `POST /credential/` with the type `tape` answers 201.
    """
    evidence("POST /credential/ -> 201", f"id {credential_id[:8]}")


def test_agent(agent_id, evidence):
    """Create an agent.

    `POST /agent/` answers 201.
    """
    evidence("POST /agent/ -> 201", f"id {agent_id[:8]}")


def test_session(session, evidence):
    """Create a session.

    `POST /sessions/` with that agent and credential answers 201.
    """
    evidence("POST /sessions/ -> 201", f"id {session.id[:8]}")


def test_turn(lab, turn, evidence):
    """Idle after one chat turn.

    The question reaches the model, the reply completes, the session is `idle` and the ledger is
    clean.
    """
    evidence(f"status {turn.status}, reply {turn.finished_reason}", lab.player.ledger.summary)


def test_persistence(lab, session, turn, evidence):
    """The reply outlives the app.

    A second, freshly built app reads the question and the reply from the same storage.
    """
    said = [QUESTION, lab.player.calls[-1].reply.text]
    expected = f"a second app to read {json.dumps(said, ensure_ascii=False)}"
    cause = (
        "Storage must keep its data outside the app, as a database file in the work folder does."
    )
    try:
        session.restart()
        stored = [text_of(message) for message in session.messages()]
    except ServiceError as error:
        raise CheckFailed(expected, str(error), cause) from error
    if stored != said:
        raise CheckFailed(expected, json.dumps(stored, ensure_ascii=False), cause)
    if not stored[-1].strip():
        raise CheckFailed("a reply with text", "an empty reply", "The tape's turn says nothing.")
    reply = json.dumps(stored[-1][:40], ensure_ascii=False)
    evidence(f"a second app read {len(stored)} messages", f"reply {reply}")


def test_required_slots(tmp_path, evidence):
    """Three slots are required.

    AgentScope's `create_app` raises `TypeError` without each of them.
    """
    names = list(laptop_slots(tmp_path))
    for missing in names:
        slots = {name: part for name, part in laptop_slots(tmp_path).items() if name != missing}
        try:
            agentscope.app.create_app(**slots)
            actual = "an app"
        except TypeError as error:
            if missing in str(error):
                continue
            actual = describe_error(error)
        raise CheckFailed(
            f"create_app without {missing} -> TypeError naming it",
            actual,
            "This is not the create_app of AgentScope 2.0.11: something has replaced it.",
        )
    evidence(f"create_app -> TypeError without each of {', '.join(names)}")


def test_wrong_slot(lab, tmp_path, evidence):
    """A bus as storage is refused.

    `create_app` accepts it, so the assembly has to refuse it. `assemble` does. The right parts,
    if they are given, are used.
    """
    lab.require_slot("storage")
    slots = laptop_slots(tmp_path)
    if ignored := ignored_slots(lab, tmp_path):
        cause = f"Use a slot that is given, as in `{ignored[0]}={ignored[0]} or ...`."
        raise CheckFailed("an app with the parts given", f"one without the {ignored[0]}", cause)
    try:
        lab.build(tmp_path, storage=InMemoryMessageBus())
    except Exception as error:
        refuser = "agenarc's assemble" if isinstance(error, SlotError) else "your assembly"
        # Raises if AgentScope ever checks its slots, so the evidence cannot go stale.
        agentscope.app.create_app(**slots | {"storage": InMemoryMessageBus()})
        evidence("create_app alone accepts it", f"{refuser} raises {type(error).__name__}")
        return
    raise CheckFailed(
        "an error for a message bus in the storage slot",
        "an app",
        "AgentScope's create_app checks no types, and such an app fails on its first request. "
        "Pass the storage keyword on to agenarc.service.assemble, which does check.",
    )
