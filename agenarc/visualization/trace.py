"""Folds one run's events into the steps that the page shows."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from agenarc._base.secret_stream import SecretStream
from agenarc._base.secrets import Secrets
from agenarc._base.values import as_json_data
from agenarc._base.word_diffs import spans_in
from agenarc.engine import ApprovalRequest, Plan, events
from agenarc.engine.state import ExecutionContext
from agenarc.runtime import Conversation, RunResult
from agenarc.tape import Call

MOST_TRACES = 100

_MOST_STEPS = 5000
_LONGEST_TEXT = 20_000
_MOST_ITEMS = 200

Data = dict[str, Any]
Publish = Callable[[Data], None]
_Place = tuple[events.Scope, str]


@dataclass(eq=False, repr=False)
class Trace:
    """Listens to one run, which an `event` started if no message did.

    A run that is under way has its `conversation`, and `publish` gets each change.
    """

    id: str
    plan: Plan
    payload: Any
    secrets: Secrets
    event: Data | None = None
    conversation: Conversation | None = None
    publish: Publish | None = None

    def __post_init__(self) -> None:
        self.status = "running"
        self.session = self.user = ""
        self._approvals: list[Data] = []
        self.context: ExecutionContext | None = None
        self._faults_placed = 0
        self._started, self._zero = time.time(), time.perf_counter()
        self._steps: list[Data] = []
        self._omitted = 0
        self._under_way: dict[_Place, int] = {}
        self._streams: dict[int, SecretStream] = defaultdict(lambda: SecretStream(self.secrets))
        self._ending: Data = {"answer": None, "error": None, "context": None}

    def as_data(self) -> Data:
        return {
            "id": self.id,
            "started": round(self._started * 1000),
            "status": self.status,
            "input": None if self.payload is None else shown_as_text(self.payload, self.secrets),
            "user": self.user,
            "approvals": self._approvals,
            "timed": self.publish is not None,
            "omittedSteps": self._omitted,
            "steps": self._steps,
            **self._ending,
        }

    def as_update(self) -> Data:
        return {"kind": "run", "run": self.as_data()}

    def finish(self, result: RunResult) -> None:
        self.context = result.context
        answer = (
            None
            if result.status == "failed" or (result.status == "waiting" and result.answer is None)
            else shown_as_text(result.answer, self.secrets, is_answer=True)
        )
        self._ending = {"answer": answer, "context": _shown(result.context.values, self.secrets)}
        self.end(result.status, result.error)

    def end(self, status: str, error: str | None) -> None:
        self.status, self._ending["error"] = status, error
        state = "waiting" if status == "waiting" else "stopped"
        for index in self._under_way.values():
            self._steps[index] |= {"state": state, "end": self._now()}

    def note_approvals(self, pending: Iterable[ApprovalRequest]) -> None:
        self._approvals = [_approval(asked, self.secrets) for asked in pending]

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._zero = time.perf_counter()
        if isinstance(event, events.RunStarted | events.RunFinished):
            return
        place = (event.scope, event.node)
        begins = isinstance(event, events.NodeStarted | events.NodeGated)
        index = self._add_step(place) if begins else self._under_way.get(place)
        if index is None:
            return
        if isinstance(event, events.TextStreamed):
            if ready := self._streams[index].add(event.text):
                self._steps[index]["streamed"] += ready
                self._send({"kind": "text", "index": index, "text": ready})
            return
        self._update(index, event)
        if self._steps[index]["state"] != "running":
            del self._under_way[place]
        self._send({"kind": "step", "index": index, "step": self._steps[index]})

    def _add_step(self, place: _Place) -> int | None:
        if len(self._steps) == _MOST_STEPS:
            self._omitted += 1
            return None
        scope, node = place
        label = self.plan.step_at(scope, node).node.label or node
        # Inside a Map, a scope's name also has the index of the item.
        parents = [self.plan.step_at(scope[:at], name).id for at, name in enumerate(scope)]
        item = "".join(map(str.removeprefix, scope, parents))
        self._under_way[place] = len(self._steps)
        self._steps.append(
            {"scope": parents, "item": item, "node": node, "label": label, "state": "running"}
            | {"start": self._now(), "end": None, "inputs": {}, "outputs": {}, "error": None}
            | {"printed": "", "streamed": "", "calls": [], "faults": []}
        )
        return self._under_way[place]

    def _update(self, index: int, event: events.Event) -> None:
        step = self._steps[index]
        end = step["end"] or self._now()
        match event:
            case events.NodeStarted(inputs=inputs):
                step["inputs"] = _shown(inputs, self.secrets)
            case events.NodeGated():
                step |= {"state": "gated", "end": step["start"]}
            case events.CheckpointSaved(when="after"):
                # Nodes that overlap are reported as finished in file order, which may be later.
                step["end"] = end
            case events.AttemptFailed(error=error):
                step |= {"state": "failed", "end": end, "error": error}
            case events.NodeFinished(state=state, outputs=outputs, error=error):
                step |= {"state": state, "end": end, "error": error}
                step["outputs"] = _shown(outputs, self.secrets)
            case events.Printed(text=text):
                step["printed"] = _shown(step["printed"] + text, self.secrets)
            case events.ModelCalled(_, _, provider, model, sent, received, error):
                tokens = {"tokensIn": sent, "tokensOut": received}
                step["calls"].append({"provider": provider, "model": model, **tokens})
                rest = self._streams.pop(index).flush() if index in self._streams else ""
                step["streamed"] = "" if error else step["streamed"] + rest
                # A played tape is asked by one node at a time, so new faults are this node's.
                faults = self.conversation.latest_faults if self.conversation else []
                faults = faults[self._faults_placed :]
                self._faults_placed += len(faults)
                step["faults"] += map(_fault, faults)

    def _send(self, update: Data) -> None:
        if self.publish:
            self.publish(update | {"run": self.id})

    def _now(self) -> float:
        # The page keeps the spelling of a number such as 2.0, and could then not add it up.
        milliseconds = round((time.perf_counter() - self._zero) * 1000, 2)
        return int(milliseconds) if milliseconds.is_integer() else milliseconds


def shown_as_text(value: Any, secrets: Secrets, is_answer: bool = False) -> str:
    if value is None or isinstance(value, str):
        return str((secrets.answer if is_answer else secrets.text)(value or ""))
    return json.dumps(_shown(value, secrets, is_answer), ensure_ascii=False, indent=2)


def _shown(value: Any, secrets: Secrets, is_answer: bool = False) -> Any:
    """Hides a value's secrets and then shortens it, since half a key would not be recognised."""
    try:
        secrets.add_fields(data := as_json_data(value))
        return _shortened(secrets.answer(data) if is_answer else secrets.data(data))
    except RecursionError:
        return {"(not shown)": "It contains itself, or is nested very deeply."}


def _shortened(value: Any) -> Any:
    if isinstance(value, str):
        more = len(value) - _LONGEST_TEXT
        return f"{value[:_LONGEST_TEXT]}… ({more:,} more characters)" if more > 0 else value
    if not isinstance(value, list | dict):
        return value
    more = len(value) - _MOST_ITEMS
    if isinstance(value, list):
        return [*map(_shortened, value[:_MOST_ITEMS]), *[f"… {more:,} more"] * (more > 0)]
    kept = {key: _shortened(item) for key, item in islice(value.items(), _MOST_ITEMS)}
    return kept | {"…": f"{more:,} more"} if more > 0 else kept


def _approval(asked: ApprovalRequest, secrets: Secrets) -> Data:
    request = _shown(asked.request, secrets)
    return {
        "id": asked.id,
        "node": asked.node,
        "message": asked.message,
        "request": request,
        # An edit of what is shortened or hidden would put those marks into the request.
        "isEditable": request is not None and request == asked.request,
        "expires": round(asked.expires * 1000),
    }


def _fault(call: Call) -> Data:
    spans = [vars(span) for span in spans_in(call.detail, call.diffs)]
    return {"outcome": call.outcome, "detail": call.detail, "spans": spans}
