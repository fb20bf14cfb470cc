"""An AgentScope service as a target, driven through its routes."""

import json
import math
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from agenarc._base.process import forks, variables
from agenarc._base.rest.threads import end_threads
from agenarc._base.rest.watch import Leftover, Stake, names_of
from agenarc._base.user_modules import UserModules, users_code
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.attempt import Health
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.placeholders import fill
from agenarc.cases.targets import Action, StepResult, StillWorking, Target
from agenarc.cases.trajectory import MALFORMED_CALL_ID, Reported, State

if TYPE_CHECKING:
    from agenarc.cases.targets.web.process import AppProcess
    from agenarc.service import Service, Turn

_Method = TypeVar("_Method", bound=Callable[..., Any])

_STATES: dict[str, State] = {
    "asking": "waiting",
    "submitted": "waiting",
    "success": "done",
    "denied": "denied",
    "error": "failed",
    "interrupted": "failed",
}
_NO_DEADLINE = 86400
_POSSIBLE_VALUES = {
    "status": ("idle", "running", "awaiting_permission", "awaiting_external_result"),
    "finish": ("completed", "error", "interrupted", "exceed_max_iters"),
}


def _where_it_runs(method: _Method) -> _Method:
    """Hands the call to the process of the service's first life, if that has one."""

    @wraps(method)
    def call(target: "ServiceTarget", *arguments: Any) -> Any:
        if target._first_life:
            return getattr(target._first_life, method.__name__)(*arguments)
        return method(target, *arguments)

    return cast(_Method, call)


class ServiceTarget(Target):
    """An AgentScope service."""

    offers = (
        Target.offers - {"input", "output"}
        | {"confirm", "result", "interrupt", "restart", "fire", "wait", "routes"}
        | {"agent", "session", "status", "finish", "state", "messages"}
    )
    placeholders = ("session", "agent", "workspace", "credential")
    needs_provider = True
    imports_first = ("agenarc.service",)

    service: str
    """MODULE:FUNCTION, from a work folder to an AgentScope app."""

    @property
    def module(self) -> str:
        return self.service.rpartition(":")[0]

    @property
    def workspace(self) -> Path:
        return Path(self.scene.values.get("workspace", self.scene.work))

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(["interrupt", "reorder", *["crash"] * (self.reload and forks.IS_SAFE)])

    def load(self) -> None:
        import_module("agenarc.service")  # AgentScope takes seconds
        self._asked: list[str] = []
        self._first_life: AppProcess | None = None
        if not self.scene.will_be_killed:
            self._import()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as self._life:
            if self.scene.will_be_killed:
                self._begin_in_a_fork()
            else:
                self._begin()
            yield

    def revive(self) -> None:
        from agenarc.service import Session

        self._life.close()
        self._first_life = None
        self._import()
        service = self._new_service()
        reopened = Session.reopen(service, self.scene.player, *self._opened)
        self._session = self._life.enter_context(reopened)
        service.sessions.append(self._session.address)
        self._life.enter_context(service)
        self.scene.runs_here(self._interrupt)

    def _import(self) -> None:
        self._variables, self._others = variables.raw_variables(), set(threading.enumerate())
        self._build = self.scene.function(self.service)
        self._edited_args: dict[str, Any] = {}
        self._reply: dict[str, Any] = {}

    def _new_service(self) -> "Service":
        from agenarc.service import Service, own_credential_types

        scene, secrets = self.scene, self.scene.player.secrets
        # The case's own deadline ends a hang, with the whole process.
        self._service = Service(self._build_app, scene.work, deadline=_NO_DEADLINE, secrets=secrets)
        self._service.seconds_left = scene.seconds_left
        self._process_state = self._life.enter_context(ExitStack())
        self._process_state.enter_context(own_credential_types())
        return self._service

    def _begin(self) -> None:
        from agenarc.service import Session

        scene, service = self.scene, self._life.enter_context(self._new_service())
        agent, settings = (fill(scene.settings[key], scene.values) for key in ("agent", "session"))
        opened = Session.open(service, scene.player, agent, **settings)
        self._session = self._life.enter_context(opened)
        ids = {"session": self._session.id, "agent": self._session.agent_id}
        scene.values.update(ids, workspace=str(scene.work))
        scene.values.setdefault("credential", self._session.credential_id)
        if "{{workspace}}" in scene.uses or "files" in scene.uses:
            status = service.call("GET", "/workspace/status", params=self._query)
            scene.values["workspace"] = status["workdir"]
        scene.runs_here(self._interrupt)

    def _begin_in_a_fork(self) -> None:
        """Gives the service a process that can be killed. This one has not imported it yet."""
        from agenarc.cases.targets.web.process import AppProcess

        def in_the_fork(seconds_left: Callable[[], float]) -> Any:
            self._scene = replace(self.scene, seconds_left=seconds_left)
            return self

        users_code.begins()
        self._first_life = AppProcess(in_the_fork, self.scene, ())
        self._life.callback(self._first_life.kill)
        self._first_life.take_surroundings()
        values, self._opened = self._first_life._begin_first_life()
        self.scene.values.update(values)

    def _begin_first_life(self) -> tuple[dict[str, Any], tuple[Any, Any]]:
        self._life = ExitStack()
        self._life.enter_context(UserModules(self.scene.folder).set_aside())
        self._import()
        self._begin()
        own = {name: self.scene.values[name] for name in self.placeholders}
        return own, (self._session.address, self._session.tape_name)

    @property
    def _query(self) -> dict[str, str]:
        return {"agent_id": self._session.agent_id, "session_id": self._session.id}

    def _interrupt(self, on_stop: Callable[[], None]) -> "Future[bool]":
        told: Future[bool] = Future()

        def tell() -> None:
            if is_running := self._session.status() == "running":
                on_stop()
                self._session.ask_to_stop()
            told.set_result(is_running)

        threading.Thread(target=tell, daemon=True).start()
        return told

    def perform(self, action: Action) -> StepResult:
        self._asked += [action.value] * (action.name == "chat")
        return self._perform(action)

    @_where_it_runs
    def _perform(self, action: Action) -> StepResult:
        from agenarc.service import ServiceError

        try:
            with self._within_deadline():
                turn = self._turn(action)
        except ServiceError as error:
            return StepResult(error=str(error))
        if "until" in self.scene.uses:  # only a later reply is news to `pause`
            self._reply = self._own_reply()
        return StepResult() if turn is None else _result_of(turn)

    @_where_it_runs
    def settle(self) -> None:
        if not self._service.unawaited:
            with self._within_deadline():
                self._service.settle()

    @_where_it_runs
    def unsettled(self, stake: Stake, patience: float = math.inf) -> str:
        return super().unsettled(stake, patience)

    @_where_it_runs
    def take_request(self, fields: dict[str, Any], wait: bool, named: Sequence[str]) -> StepResult:
        return super().take_request(fields, wait, named)

    def _leftovers(self) -> list[Leftover]:
        if self._service.unawaited:
            return []
        return self._service.leftovers() + self._left_in_children()

    @contextmanager
    def _within_deadline(self) -> Iterator[None]:
        from agenarc.service import NotAtRest

        try:
            yield
        except NotAtRest as error:
            raise StillWorking(str(error)) from None

    @_where_it_runs
    def pause(self, seconds: float) -> StepResult | None:
        super().pause(seconds)
        self.settle()
        earlier, self._reply = self._reply, self._own_reply()
        return None if self._reply == earlier else _result_of(self._session.latest_turn())

    def _own_reply(self) -> dict[str, Any]:
        messages = self._service.stored_messages(self._session.address)
        return next((one for one in reversed(messages) if one["role"] == "assistant"), {})

    def _turn(self, action: Action) -> "Turn | None":
        session = self._session
        if action.name == "chat":
            session.send(action.value, hold=not action.wait)
            return session.wait(check=False) if action.wait else None
        if action.name == "confirm":
            for call in session.waiting_calls() if action.args is not None else ():
                self._edited_args[call["id"]] = action.args
            return session.confirm(action.value, args=action.args, check=False)
        if action.name == "result":
            return session.give_results(*map(as_text, action.value), check=False)
        if action.name == "interrupt":
            return session.interrupt(check=False)
        if action.name == "fire":
            return session.fire(as_text(action.value), check=False)
        self._restart()
        return None

    def _build_app(self, work: Path) -> Any:
        return self._build(work)

    def _restart(self) -> None:
        """Starts from newly imported code, as a new process would."""
        from agenarc.service import own_credential_types

        self._session.shut_down()
        started = (thread for thread in threading.enumerate() if thread not in self._others)
        if survivors := "; ".join(end_threads(started)) or names_of(self._left_in_children()):
            raise CannotCheck("a restart", f"a real one would end {survivors}, and this cannot.")
        variables.restore(self._variables)
        os.chdir(self.scene.work)
        self._process_state.close()
        self._process_state.enter_context(own_credential_types())
        self._process_state.enter_context(UserModules(self.scene.folder).set_aside())
        first, self._build = self._build, self.scene.function(self.service)
        if self._build is first and users_code.has_claimed(getattr(first, "__module__", "")):
            raise CannotCheck("a restart", f"{self.module} has compiled parts, and loads once.")
        self._service.restart()
        self.scene.runs_here(self._interrupt)
        self._service.settle()

    def call_route(self, method: str, path: str, **options: Any) -> Any:
        return self._service.request(method, path, **options)

    @_where_it_runs
    def read(self, evidence: str) -> Any:
        from agenarc.service import text_of

        record = self._service.stored_session(self._session.address)
        if record is None:
            raise CannotCheck(evidence, "the session is not in storage: its routes give 404.")
        if evidence == "status":
            return self._session.status()
        if evidence == "messages":
            return [message | {"text": text_of(message)} for message in self._session.messages()]
        return record["state"]

    @_where_it_runs
    def fetch_file(self, name: str) -> Path | None:
        if self.workspace.is_dir() or Path(name).is_relative_to(self.scene.work):
            return None
        response = self.call_route("GET", "/workspace/files", params=self._query | {"path": name})
        if response.status_code == 404 and "File not found" in response.text:
            return None
        if not response.is_success:
            reason = f"the workspace's route gave {response.status_code}: {response.text}"
            raise CannotCheck(f"the file {name}", reason)
        (copy := self.scene.scratch / "fetched").write_bytes(response.content)
        return copy

    def possible_values(self, evidence: str) -> Collection[str]:
        return _POSSIBLE_VALUES.get(evidence, ())

    @_where_it_runs
    def tool_reports(self) -> Mapping[str, Reported]:
        return {
            block["id"]: Reported(_STATES[block["state"]], self._edited_args.get(block["id"]))
            for block in self._stored_blocks("tool_call", "tool_result")
            if block["state"] in _STATES
        }

    @_where_it_runs
    def health(self) -> Health:
        messages, reports = self.read("messages"), self.tool_reports()
        stored = Counter(message["text"] for message in messages if message["role"] == "user")
        done = {call_id for call_id, report in reports.items() if report.state == "done"}
        effects = Counter(
            f"{call['name']}({json.dumps(json_or_none(call['input']), sort_keys=True)})"
            for call in self._stored_blocks("tool_call")
            if call["id"] in done and call["id"] != MALFORMED_CALL_ID
        )
        lost = (Counter(self._asked) - stored).total()
        return Health(effects, lost, len(messages), self._session.status() == "running")

    def _stored_blocks(self, *kinds: str) -> list[dict[str, Any]]:
        from agenarc.service import blocks_of

        service = self._service
        messages = [one for session in service.sessions for one in service.stored_messages(session)]
        return [block for kind in kinds for one in messages for block in blocks_of(one, kind)]


def _result_of(turn: "Turn") -> StepResult:
    finish = turn.finished_reason
    return StepResult(turn.text, json_or_none(turn.text), None, finish, turn.problem, "finish")
