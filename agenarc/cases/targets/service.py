"""An AgentScope service, through its routes."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2

from agenarc._base.user_modules import own_function
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.checks.trajectory import Reported, State
from agenarc.cases.file.placeholders import fill, names_in
from agenarc.cases.file.schema import CaseStep
from agenarc.cases.run.jobs import Health
from agenarc.cases.sweep.faults import FAULTY_CALL_ID
from agenarc.cases.targets.base import Driver, Seen
from agenarc.service import (
    Service,
    ServiceError,
    Session,
    Turn,
    blocks_of,
    own_credential_types,
    text_of,
)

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


class ServiceDriver(Driver):
    def load(self) -> None:
        self._build = own_function(str(self.target.service), self.job.case.folder)
        self._asked: list[str] = []
        self._edited_args: dict[str, Any] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        spec = self.job.case.spec
        agent, settings = fill(spec.agent, self.values), fill(spec.session, self.values)
        with (
            own_credential_types(),
            # The case's own deadline ends a hang, with the whole process.
            Service(self._build, self.job.work, deadline=86400) as self._service,
            Session.open(self._service, self.player, agent, **settings) as self._session,
        ):
            self._query = {"agent_id": self._session.agent_id, "session_id": self._session.id}
            names = names_in(spec.model_dump(include={"steps", "expect"}, warnings=False))
            if "workspace" in names or any(expect.files for expect in spec.expects):
                status = self._service.call("GET", "/workspace/status", params=self._query)
                self.workspace = Path(status["workdir"])
            ids = {"session": self._session.id, "agent": self._session.agent_id}
            self.values |= ids | {"workspace": str(self.workspace)}
            yield

    def perform(self, step: CaseStep, given: Any) -> Seen:
        try:
            turn = self._turn(step, given)
        except ServiceError as error:
            return Seen(error=str(error))
        if turn is None:
            return Seen()
        finish = turn.finished_reason
        return Seen(turn.text, json_or_none(turn.text), None, finish, turn.problem, "finish")

    def _turn(self, step: CaseStep, given: Any) -> Turn | None:
        session = self._session
        if step.chat is not None:
            session.send(given)
            self._asked.append(given)
            return session.wait(check=False) if step.wait else None
        if step.confirm is not None:
            args = fill(step.args, self.values)
            reports = self.tool_reports().items() if args is not None else ()
            self._edited_args |= {id_: args for id_, said in reports if said.state == "waiting"}
            return session.confirm(step.confirm, args=args, check=False)
        if step.result is not None:
            results = given if isinstance(step.result, list) else [given]
            return session.give_results(*map(as_text, results), check=False)
        if step.interrupt:
            return session.interrupt(check=False)
        session.restart()
        return None

    def send(self, method: str, url: str, options: dict[str, Any]) -> httpx2.Response:
        if url.startswith(("http://", "https://")):
            return super().send(method, url, options)
        return self._service.request(method, url, **options)

    def read(self, key: str) -> Any:
        if key == "status":
            return self._session.status()
        if key == "messages":
            return [message | {"text": text_of(message)} for message in self._session.messages()]
        listed = self._service.call("GET", "/sessions/", params=self._query)["sessions"]
        return next(s["session"]["state"] for s in listed if s["session"]["id"] == self._session.id)

    def possible_values(self, key: str) -> Collection[str]:
        return _POSSIBLE_VALUES.get(key, ())

    def tool_reports(self) -> Mapping[str, Reported]:
        messages, kinds = self._session.messages(), ("tool_call", "tool_result")
        return {
            block["id"]: Reported(_STATES[block["state"]], self._edited_args.get(block["id"]))
            for kind in kinds
            for message in messages
            for block in blocks_of(message, kind)
            if block["state"] in _STATES
        }

    def health(self) -> Health:
        messages, reports = self._session.messages(), self.tool_reports()
        stored = Counter(text_of(message) for message in messages if message["role"] == "user")
        done = {call_id for call_id, report in reports.items() if report.state == "done"}
        effects = Counter(
            f"{call['name']}({json.dumps(json_or_none(call['input']), sort_keys=True)})"
            for message in messages
            for call in blocks_of(message, "tool_call")
            if call["id"] in done and call["id"] != FAULTY_CALL_ID
        )
        lost = (Counter(self._asked) - stored).total()
        return Health(effects, lost, len(messages), self._session.status() == "running")
