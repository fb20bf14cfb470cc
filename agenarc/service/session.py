"""Drives one chat session through the service's routes."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self, cast
from uuid import uuid4

from agentscope.app._router._schema import CreateAgentRequest, CreateSessionRequest
from pydantic import ValidationError, create_model

from agenarc._base.documents import format_mistake, mistakes_in
from agenarc.errors import AgenArcError, RunFailed
from agenarc.service.activity import SessionAddress
from agenarc.service.brake import Brake
from agenarc.service.credential import registered
from agenarc.service.host import LONGEST_QUOTE, Json, Service, ServiceError
from agenarc.tape import SCRIPTED_MODEL, Player

_PAGE_SIZE = 200
_MESSAGES_OF_A_TURN = 3
"""Its question and its reply, and the message before them."""
_LONGEST_POLL = 0.05
_POLLS_IN_A_SLOW_TOOL = 20
_Session = create_model("SessionBody", __base__=CreateSessionRequest, permission_mode=(Any, None))
_Bodies = create_model("Bodies", agent=CreateAgentRequest, session=_Session)


def blocks_of(message: Json, kind: str) -> list[Json]:
    """Picks a stored message's blocks of one type, such as `text` or `tool_call`."""
    return [block for block in message.get("content", []) if block["type"] == kind]


def text_of(message: Json) -> str:
    """Gives a stored message's last text, since a reply holds every step of its turn."""
    texts = blocks_of(message, "text")
    return str(texts[-1]["text"]) if texts else ""


def model_config(credential_id: str, player: Player) -> Json:
    """Makes a session's `chat_model_config` for a tape credential."""
    model = player.model[1] if player.model else SCRIPTED_MODEL
    return {"type": "tape", "credential_id": credential_id, "model": model, "parameters": {}}


@dataclass(frozen=True)
class Turn:
    """How a session stood once it had stopped running. It is false if it has a `problem`."""

    status: str
    reply: Json
    """The stored assistant message, or nothing if there is none."""
    problem: str | None
    """Why the turn is no success. Waiting for a confirmation or a result is no problem."""

    def __bool__(self) -> bool:
        return self.problem is None

    @property
    def finished_reason(self) -> str | None:
        """Why the reply ended, such as `completed`. None while it waits."""
        return self.reply.get("finished_reason")

    @property
    def text(self) -> str:
        """The reply's last text."""
        return text_of(self.reply)


class TurnFailed(RunFailed):
    """A turn ended without a completed reply, or left the tape."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn.problem)
        self.turn = turn


class _Mark(NamedTuple):
    """The session just before a request that makes it run."""

    cursor: str | None
    last_message: Json | None
    errors: int
    calls: int


class Session:
    """One chat with an agent of a service, on a tape.

    Each action waits until the session and all that it set off have settled, and raises TurnFailed
    if it went wrong. With `check=False` it returns the failed Turn instead.
    """

    def __init__(self, service: Service, agent_id: str, session_id: str, player: Player) -> None:
        self.service = service
        self.agent_id = agent_id
        self.id = session_id
        self.player = player
        self.credential_id: str | None = None
        """The id of the tape credential that `open` made."""
        self.tape_name: str | None = None
        """The name under which that credential finds the player."""
        self._pending: _Mark | None = None
        self._brake: Brake | None = None

    @property
    def address(self) -> SessionAddress:
        """Its ids, by which storage finds it."""
        return SessionAddress(self.service.user, self.agent_id, self.id)

    @classmethod
    @contextmanager
    def open(
        cls, service: Service, player: Player, agent: Json | None = None, **settings: Any
    ) -> Iterator[Self]:
        """Creates a credential, an agent and a session. The options add to their request bodies."""
        _check_keys({"agent": agent or {}, "session": settings})
        name = f"session-{uuid4().hex}"
        with registered(name, player):
            data = {"data": {"type": "tape", "tape": name}}
            credential_id = service.call("POST", "/credential/", json=data)["credential_id"]
            agent = {"name": "assistant", **(agent or {})}
            agent_id = service.call("POST", "/agent/", json=agent)["agent_id"]
            # A session without a name would spend a model call on making one up.
            body: Json = {"agent_id": agent_id, "name": "session", "chat_model_config": {}}
            body |= settings
            for key in body.keys() & {"chat_model_config", "fallback_chat_model_config"}:
                body[key] = model_config(credential_id, player) | body[key]
            mode = body.pop("permission_mode", None)  # only a PATCH takes it
            session_id = service.call("POST", "/sessions/", json=body)["session_id"]
            session = cls(service, agent_id, session_id, player)
            session.credential_id, session.tape_name = credential_id, name
            if mode:
                session.configure(permission_mode=mode)
            try:
                yield session
            finally:
                session._release_brake()

    @classmethod
    @contextmanager
    def reopen(
        cls, service: Service, player: Player, address: SessionAddress, tape_name: str
    ) -> Iterator[Self]:
        """Takes up a session that another process has opened. Enter it before the service."""
        with registered(tape_name, player):
            yield cls(service, address.agent_id, address.session_id, player)

    def chat(self, text: str, *, check: bool = True) -> Turn:
        """Sends a message, and waits until the turn ends or asks for something."""
        self.send(text)
        return self.wait(check=check)

    def send(self, text: str, *, hold: bool = False) -> None:
        """Starts a turn and returns. Follow it with `wait`, `interrupt` or `restart`.

        With `hold`, the tape keeps back the turn's last answer until then, so that it cannot end.
        """
        content = [{"type": "text", "text": text}]
        self._submit({"name": "user", "role": "user", "content": content}, hold)

    def confirm(self, allow: bool = True, *, args: Json | None = None, check: bool = True) -> Turn:
        """Allows or denies every tool call that waits for permission, with `args` if given.

        If none of its own does, it answers the first other session that asks, such as a worker's.
        """
        session, reply, asking = self._waiting("asking", "permission")
        edit = {} if args is None else {"input": json.dumps(args)}
        results = [{"confirmed": allow, "tool_call": call | edit} for call in asking]
        kind = "USER_CONFIRM_RESULT"
        answer = {"type": kind, "reply_id": reply["id"], "confirm_results": results}
        return self._resume(session, answer, check)

    def give_results(self, *outputs: str, check: bool = True) -> Turn:
        """Answers the external tool calls that wait, in their order."""
        session, reply, calls = self._waiting("submitted", "an external result")
        if len(outputs) != len(calls):
            raise ServiceError(f"{len(calls)} calls wait for a result, but got {len(outputs)}.")
        done = {"type": "tool_result", "state": "success"}
        results = [
            done | {"id": call["id"], "name": call["name"], "output": output}
            for call, output in zip(calls, outputs, strict=True)
        ]
        kind = "EXTERNAL_EXECUTION_RESULT"
        answer = {"type": kind, "reply_id": reply["id"], "execution_results": results}
        return self._resume(session, answer, check)

    def fire(self, schedule: str, *, check: bool = True) -> Turn | None:
        """Brings a schedule's tick now, and gives the turn of the session that it runs, if any."""
        errors, calls = len(self.service.errors), len(self.player.calls)
        ran = self.service.fire(schedule)
        return None if ran is None else self._beside(ran)._last_turn(errors, calls, check)

    def latest_turn(self) -> Turn:
        """Reads how the session stands now, since others may have woken it."""
        return self._last_turn(len(self.service.errors), len(self.player.calls), check=False)

    def configure(self, **settings: Any) -> None:
        """Changes the session's settings, such as `permission_mode`."""
        self._call("PATCH", "", settings)

    def interrupt(self, *, check: bool = True) -> Turn:
        """Stops a running or waiting turn."""
        mark = self._pending
        page = mark and self._run_to_a_stop(mark)
        if not (page and page["is_running"]) and self.status() == "idle":
            self._release_brake()
            raise ServiceError("There is nothing to interrupt: the session is idle.")
        self._pending = mark or self._mark()
        self.ask_to_stop()
        return self._settle("interrupted", check)

    def ask_to_stop(self) -> None:
        """Sends an interrupt, and does not wait for its effect. Any thread may call it."""
        self._call("POST", "/interrupt")

    def wait(self, *, check: bool = True) -> Turn:
        """Waits until the turn that `send` began ends or asks for something."""
        self._release_brake()
        return self._settle("completed", check)

    def status(self) -> str:
        """Asks for the session's status, such as `idle` or `awaiting_permission`."""
        return str(self._call("GET", "/status")["status"])

    def messages(self) -> list[Json]:
        """Reads every stored message, oldest first."""
        pages = [self._page(limit=_PAGE_SIZE)]
        while pages[-1]["has_more"]:
            pages.append(self._page(limit=_PAGE_SIZE, before=pages[-1]["messages"][0]["id"]))
        return [message for page in reversed(pages) for message in page["messages"]]

    def restart(self) -> None:
        """Replaces the app with a freshly built one. The tape keeps its position."""
        self.shut_down()
        self.service.restart()

    def shut_down(self) -> None:
        """Stops the app as `restart` does. A turn that is under way is cut off where it waits."""
        if self._pending and self.service.is_in_process:
            self._run_to_a_stop(self._pending)
        self._pending = None
        self.service.stop()
        self._release_brake()

    def _run_to_a_stop(self, mark: _Mark) -> Json:
        """Lets a turn go on until a slow tool, a question or the brake stops it, or it ends."""
        self._apply_brake(mark)
        page = self._poll(lambda page: self._has_begun(page, mark), "begin its turn")
        calls = polls = 0
        for _ in self._attempts("come to a stop") if self._brake else ():
            assert self._brake
            # Counted in polls, since a busy machine slows them as it does a turn.
            polls = polls + 1 if calls == len(self.player.calls) else 0
            calls, page = len(self.player.calls), self._page()
            if self._brake.is_holding or not page["is_running"] or polls >= _POLLS_IN_A_SLOW_TOOL:
                break
        return page

    def _apply_brake(self, mark: _Mark) -> None:
        if self.service.is_in_process and not (self._brake or self.player.is_recording):
            self._brake = Brake(self.id, self.player, mark.calls)

    def _release_brake(self) -> None:
        if self._brake:
            self._brake.release()
            self._brake = None

    def waiting_calls(self) -> list[Json]:
        """Gives the tool calls that `confirm` would answer."""
        return next((calls for _, _, calls in self._all_waiting("asking")), [])

    def _waiting(self, state: str, awaited: str) -> tuple["Session", Json, list[Json]]:
        for found in self._all_waiting(state):
            return found
        raise ServiceError(f"No tool call is waiting for {awaited}: status is {self.status()}.")

    def _all_waiting(self, state: str) -> Iterator[tuple["Session", Json, list[Json]]]:
        for session in chain([self], self._those_set_off()):
            reply = _last(session._page()) or {}
            if calls := [call for call in blocks_of(reply, "tool_call") if call["state"] == state]:
                yield session, reply, calls

    def _those_set_off(self) -> Iterator["Session"]:
        """Gives the sessions of its team's workers and of the user's schedules."""
        for address in self.service.sessions:
            is_beside = address.user_id == self.service.user and address.session_id != self.id
            record = (is_beside and self.service.stored_session(address)) or {}
            own = record.get("team_id") and self.service.stored_session(self.address)
            if (own and own["team_id"] == record["team_id"]) or _is_scheduled(record):
                yield self._beside(address)

    def _beside(self, address: SessionAddress) -> "Session":
        return Session(self.service, address.agent_id, address.session_id, self.player)

    def _resume(self, session: "Session", answer: Json, check: bool) -> Turn:
        """Answers a session that waits. If that wakes this one, the turn is this one's."""
        mark = None if session is self else self._mark()
        session._submit(answer)
        turn = session.wait(check=check)
        is_woken = mark and turn and _last(self._page()) != mark.last_message
        return self._turn_since(mark, "completed", check) if mark and is_woken else turn

    def _submit(self, message: Json, hold: bool = False) -> None:
        if self._pending:
            raise ServiceError("A turn is still under way. Call wait() or interrupt() first.")
        mark = self._mark()
        if hold:
            self._apply_brake(mark)
        body = {"agent_id": self.agent_id, "session_id": self.id, "input": message}
        # The last run frees the session a moment before it ends, and until then the answer is 409.
        for _ in self._attempts("accept a new turn"):
            response = self.service.request("POST", "/chat/", json=body)
            if response.status_code != 409:
                break
        if not response.is_success:
            said = self.service.secrets.shorten(response.text, LONGEST_QUOTE)
            raise ServiceError(f"POST /chat/ -> {response.status_code}: {said}")
        self._pending = mark
        self.service.unawaited.add(self.id)

    def _mark(self) -> _Mark:
        page = self._page()
        errors, calls = len(self.service.errors), len(self.player.calls)
        return _Mark(page["event_cursor"], _last(page), errors, calls)

    def _has_begun(self, page: Json, mark: _Mark) -> bool:
        """Says whether the reply has begun. An earlier interrupt is lost, or leaves no trace."""
        resumes = mark.last_message is not None and not mark.last_message.get("finished_reason")
        called_model = len(self.player.calls) > mark.calls
        return called_model or _has_moved(page, mark) or (resumes and page["is_running"])

    def _settle(self, wanted_reason: str, check: bool) -> Turn:
        if (mark := self._pending) is None:
            raise ServiceError("No turn is under way. Call send() first.")
        self.service.let_run(self.id)
        # The status lags the request, so `idle` may still be the old one.
        self._poll(lambda page: _has_moved(page, mark) and not page["is_running"], "end its turn")
        self._pending = None
        self._release_brake()
        self.service.unawaited.discard(self.id)
        if self.service.is_in_process and not self.service.unawaited:
            self.service.settle()
        return self._turn_since(mark, wanted_reason, check)

    def _last_turn(self, errors: int, calls: int, check: bool) -> Turn:
        before = next(iter(self._page(limit=2)["messages"][:-1]), None)
        return self._turn_since(_Mark(None, before, errors, calls), "completed", check)

    def _turn_since(self, mark: _Mark, wanted_reason: str, check: bool) -> Turn:
        # The route reads the messages before `is_running`, so that page may be from mid-turn.
        reply = self._reply_since(mark)
        status = self.status()
        turn = Turn(status, reply, self._problem(status, reply, wanted_reason, mark))
        if check and turn.problem:
            raise TurnFailed(turn)
        return turn

    def _reply_since(self, mark: _Mark) -> Json:
        """Gives the last new reply, or one before it that did not complete, as it must not hide."""
        known = mark.last_message
        page = self._page(limit=_MESSAGES_OF_A_TURN)
        is_enough = not page["has_more"] or (known and known["id"] in _ids(page["messages"]))
        messages = page["messages"] if is_enough else self.messages()
        if known and known["id"] in _ids(messages):
            messages = messages[_ids(messages).index(known["id"]) :]
        replies = [one for one in messages if one["role"] == "assistant" and one != known]
        cut_short = (
            one for one in replies if one.get("finished_reason") not in (None, "completed")
        )
        return next(cut_short, replies[-1] if replies else {})

    def _problem(self, status: str, reply: Json, wanted_reason: str, mark: _Mark) -> str | None:
        if faults := [call for call in self.player.calls[mark.calls :] if call.detail]:
            return f"The turn left the tape with a {faults[0].outcome}: {faults[0].detail}"
        reason = reply.get("finished_reason")
        waiting = reason is None and status.startswith("awaiting") and wanted_reason == "completed"
        if reason == wanted_reason or (reply and waiting):
            return None
        outcome = f"the reply ended as '{reason}'" if reply else "no reply was stored"
        stored = (reply.get("error") or {}).get("message", "")
        cause = self.service.error_after(mark.errors) or self.service.secrets.text(stored)
        return f"The session is {status}, but {outcome}, not '{wanted_reason}'. {cause}".strip()

    def _poll(self, is_ready: Callable[[Json], bool], goal: str) -> Json:
        return next(page for _ in self._attempts(goal) if is_ready(page := self._page()))

    def _attempts(self, goal: str) -> Iterator[None]:
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < self.service.deadline:
            yield
            time.sleep(min(0.01 + elapsed / 10, _LONGEST_POLL))
        raise ServiceError(f"The session did not {goal} within {self.service.deadline:g} s.")

    def _page(self, limit: int = 1, **query: str) -> Json:
        return cast("Json", self._call("GET", "/messages", limit=limit, **query))

    def _call(self, method: str, route: str, body: Json | None = None, /, **query: object) -> Any:
        params = {"agent_id": self.agent_id, **query}
        return self.service.call(method, f"/sessions/{self.id}{route}", params=params, json=body)


def _check_keys(settings: Json) -> None:
    """Refuses a misspelt key, which AgentScope would drop silently. The service checks values."""
    try:
        _Bodies.model_validate(settings, extra="forbid")
    except ValidationError as error:
        mistakes = mistakes_in(error, settings, _Bodies)
        if unknown := [mistake for mistake in mistakes if mistake[1].startswith("unknown key")]:
            raise AgenArcError(" ".join(map(format_mistake, unknown))) from None


def _is_scheduled(record: Json) -> bool:
    return "schedule_id" in (record.get("origin") or {})


def _ids(messages: list[Json]) -> list[str]:
    return [message["id"] for message in messages]


def _last(page: Json) -> Json | None:
    return page["messages"][-1] if page["messages"] else None


def _has_moved(page: Json, mark: _Mark) -> bool:
    last = _last(page)
    # A run that fails while it is being set up stores its reply without moving the cursor.
    has_ended = last is not None and last != mark.last_message and bool(last.get("finished_reason"))
    return has_ended or page["event_cursor"] != mark.cursor
