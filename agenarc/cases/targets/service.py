"""An AgentScope service as a target, driven through its routes."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenarc._base.values import as_text, json_or_none
from agenarc.cases.attempt import Health
from agenarc.cases.placeholders import fill
from agenarc.cases.targets import Action, StepResult, Target
from agenarc.cases.trajectory import MALFORMED_CALL_ID, Reported, State

if TYPE_CHECKING:
    from agenarc.service import Turn

_STATES: dict[str, State] = {
    "asking": "waiting",
    "submitted": "waiting",
    "success": "done",
    "denied": "denied",
    "error": "failed",
    "interrupted": "failed",
}
_POSSIBLE_VALUES = {
    "status": ("idle", "running", "awaiting_permission", "awaiting_external_result"),
    "finish": ("completed", "error", "interrupted", "exceed_max_iters"),
}


class ServiceTarget(Target):
    """An AgentScope service."""

    offers = (
        Target.offers - {"input", "output"}
        | {"confirm", "result", "interrupt", "restart", "wait", "routes", "agent", "session"}
        | {"status", "finish", "state", "messages"}
    )
    placeholders = ("session", "agent", "workspace")
    needs_provider = True

    service: str
    """MODULE:FUNCTION, from a work folder to an AgentScope app."""

    @property
    def module(self) -> str:
        return self.service.rpartition(":")[0]

    @property
    def workspace(self) -> Path:
        return Path(self.scene.values.get("workspace", self.scene.work))

    def load(self) -> None:
        import_module("agenarc.service")  # AgentScope takes seconds
        self._build = self.scene.function(self.service)
        self._asked: list[str] = []
        self._edited_args: dict[str, Any] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        from agenarc.service import Service, Session, own_credential_types

        scene = self.scene
        agent, settings = (fill(scene.settings[key], scene.values) for key in ("agent", "session"))
        secrets = scene.player.secrets
        # The case's own deadline ends a hang, with the whole process.
        self._service = Service(self._build, scene.work, deadline=86400, secrets=secrets)
        with (
            own_credential_types(),
            self._service,
            Session.open(self._service, scene.player, agent, **settings) as self._session,
        ):
            self._query = {"agent_id": self._session.agent_id, "session_id": self._session.id}
            ids = {"session": self._session.id, "agent": self._session.agent_id}
            scene.values.update(ids, workspace=str(scene.work))
            if "{{workspace}}" in scene.uses or "files" in scene.uses:
                status = self._service.call("GET", "/workspace/status", params=self._query)
                scene.values["workspace"] = status["workdir"]
            yield

    def perform(self, action: Action) -> StepResult:
        from agenarc.service import ServiceError

        try:
            turn = self._turn(action)
        except ServiceError as error:
            return StepResult(error=str(error))
        if turn is None:
            return StepResult()
        finish = turn.finished_reason
        return StepResult(turn.text, json_or_none(turn.text), None, finish, turn.problem, "finish")

    def _turn(self, action: Action) -> "Turn | None":
        session = self._session
        if action.name == "chat":
            session.send(action.value)
            self._asked.append(action.value)
            return session.wait(check=False) if action.wait else None
        if action.name == "confirm":
            for call_id, said in self.tool_reports().items() if action.args is not None else ():
                if said.state == "waiting":
                    self._edited_args[call_id] = action.args
            return session.confirm(action.value, args=action.args, check=False)
        if action.name == "result":
            return session.give_results(*map(as_text, action.value), check=False)
        if action.name == "interrupt":
            return session.interrupt(check=False)
        session.restart()
        return None

    def call_route(self, method: str, path: str, **options: Any) -> Any:
        return self._service.request(method, path, **options)

    def read(self, evidence: str) -> Any:
        from agenarc.service import text_of

        if evidence == "status":
            return self._session.status()
        if evidence == "messages":
            return [message | {"text": text_of(message)} for message in self._session.messages()]
        listed = self._service.call("GET", "/sessions/", params=self._query)["sessions"]
        return next(s["session"]["state"] for s in listed if s["session"]["id"] == self._session.id)

    def possible_values(self, evidence: str) -> Collection[str]:
        return _POSSIBLE_VALUES.get(evidence, ())

    def tool_reports(self) -> Mapping[str, Reported]:
        return {
            block["id"]: Reported(_STATES[block["state"]], self._edited_args.get(block["id"]))
            for block in self._stored_blocks("tool_call", "tool_result")
            if block["state"] in _STATES
        }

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

        messages = self._session.messages()
        return [block for kind in kinds for one in messages for block in blocks_of(one, kind)]
