"""Shows a run in a terminal: the answer on standard output, all else on standard error."""

import json
import re
import string
import sys
from typing import Any, TextIO

from agenarc._base.secrets import Secrets, apply_edits
from agenarc._base.values import as_json_data
from agenarc.engine import Plan, events
from agenarc.operators import Log
from agenarc.runtime import RunResult

_MOST_WARNINGS = 5
# The last word of a stream may yet grow into a secret, so it waits unless it is short and plain.
_WORD_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_PLAIN_WORD = re.compile(r"[A-Za-z']{0,8}[.,!?:;]*")
_LONGEST_SECRET = 4096


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show_warnings(plan: Plan) -> None:
    for warning in plan.warnings[:_MOST_WARNINGS]:
        note(str(warning))
    if (more := len(plan.warnings) - _MOST_WARNINGS) > 0:
        note(f"warning: {more} more; `agenarc validate` lists them all.")


class _AnswerLine:
    """Prints text as it comes, and still catches a secret that is split between two pieces."""

    def __init__(self, redactor: Secrets, out: TextIO) -> None:
        self.text = ""
        self._out = out
        self._redactor = redactor
        self._printed = 0
        self._word_start = 0

    def add(self, piece: str) -> None:
        self.text += piece
        tail = self.text[self._word_start :]
        length = len(tail) - len(tail.rstrip(_WORD_CHARACTERS))
        start = len(self.text) - (length if length < _LONGEST_SECRET else 0)
        self._print(len(self.text) if _PLAIN_WORD.fullmatch(self.text, start) else start)
        self._word_start = start

    def end(self) -> None:
        if self.text:
            self._print(len(self.text))
            print(file=self._out, flush=True)
        self.text, self._printed, self._word_start = "", 0, 0

    def _print(self, end: int) -> None:
        shown = self._printed - self._word_start
        edits = self._redactor.edits(self.text[self._word_start : end])
        unshown = [(max(a - shown, 0), b - shown, new) for a, b, new in edits if b > shown]
        piece = apply_edits(self.text[self._printed : end], unshown)
        print(piece, end="", file=self._out, flush=True)
        self._printed = max(self._printed, end)


class Display:
    """A listener for one run."""

    def __init__(
        self, plan: Plan, redactor: Secrets, *, as_json: bool, verbose: bool, logs: bool = True
    ) -> None:
        self.run_id: str | None = None
        self._plan = plan
        self._redactor = redactor
        self._as_json = as_json
        self._verbose = verbose
        self._logs = logs
        self._answering = None if as_json else _answering_node(plan)
        # Taken now, since what plugins print during the run is sent to standard error.
        self._answer = _AnswerLine(redactor, sys.stdout)
        self._last_log: str | None = None

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TextStreamed):
            if not event.scope and event.node == self._answering:
                self._answer.add(event.text)
        elif isinstance(event, events.NodeFinished):
            self._log(event)
        elif isinstance(event, events.ModelCalled):
            if (
                event.error
                and self._answer.text
                and not event.scope
                and event.node == self._answering
            ):
                self._answer.end()
                note("(the reply above is incomplete)")
        elif isinstance(event, events.Printed):
            print(self._redactor.text(event.text), end="", file=sys.stderr, flush=True)
        elif isinstance(event, events.RunStarted):
            self.run_id = event.run_id
        if self._verbose and (line := self._describe(event)):
            note(self._redactor.text(line))

    def finish(self, result: RunResult) -> None:
        if self._as_json:
            report = {"status": result.status, "run_id": result.run_id, "outputs": result.outputs}
            print(json.dumps(self._redactor.data(as_json_data(report)), ensure_ascii=False))
        elif result.status == "failed":
            self._answer.end()
            self._show_last_log()
        else:
            answer = self._text(result.answer, indent=2)
            if answer != self._answer.text:
                self._answer.end()
                self._answer.text = answer
            self._answer.end()
        if result.error:
            note(f"error: {result.error}")

    def _log(self, event: events.NodeFinished) -> None:
        """A Log at the flow's end is held back, since it is the answer unless another follows."""
        plan = self._plan
        for node in event.scope:
            plan = plan.steps[plan.graph.numbers[node]].traits.child or plan
        number = plan.graph.numbers[event.node]
        if not isinstance(plan.steps[number].operator, Log) or self._verbose or not self._logs:
            return
        parts = [self._text(v) for v in event.outputs.values() if v is not None and v != ""]
        if not parts:
            return
        line = self._redactor.text(" ".join(["[AGENARC]", *parts]))
        if not event.scope:
            self._show_last_log()
        if event.scope or not plan.graph.is_terminal(number):
            note(line)
        else:
            self._last_log = line

    def _show_last_log(self) -> None:
        if self._last_log:
            note(self._last_log)
        self._last_log = None

    def _text(self, value: Any, indent: int | None = None) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        data = self._redactor.data(as_json_data(value))
        return json.dumps(data, ensure_ascii=False, indent=indent)

    def _describe(self, event: events.Event) -> str | None:
        match event:
            case events.RunStarted(run_id, resumed):
                return f"{'Resuming' if resumed else 'Run'} {run_id}"
            case events.NodeFinished(scope, node, state, outputs, error):
                head = f"  {_name(scope, node)}: {state.upper()}{f' ({error})' if error else ''}"
                return f"{head}\n    Outputs: {self._text(outputs)}"
            case events.NodeGated(scope, node):
                return f"  {_name(scope, node)}: not run"
            case events.AttemptFailed(scope, node, error):
                return f"  {_name(scope, node)}: retrying ({error})"
            case events.ModelCalled(scope, node, provider, model, sent, received, error):
                outcome = error or f"{sent or '?'} tokens in, {received or '?'} out"
                return f"  {_name(scope, node)}: {provider}/{model}: {outcome}"
            case events.RunFinished(_, status, _):
                return f"Status: {status}"
        return None


def _name(scope: events.Scope, node: str) -> str:
    return "/".join((*scope, node))


def _answering_node(plan: Plan) -> str | None:
    """The node whose streamed text is sure to be the answer, if the flow shows one."""
    graph = plan.graph
    logs = [
        s.number
        for s in plan.steps
        if isinstance(s.operator, Log) and s.number not in graph.standby
    ]
    last = next(reversed(logs), None)
    if last is None:
        return None
    feeds = [link for link in graph.incoming[last] if link.target_port == "message"]
    if len(feeds) != 1 or feeds[0].source_port != "response" or feeds[0].source in graph.loop_of:
        return None
    # Every other Log must come before this one, and no Router may keep this one from running.
    before, pending = {last}, [last]
    while pending:
        sources = {link.source for link in graph.incoming[pending.pop()]} - before
        before |= sources
        pending += sources
    after_model = graph.reachable([feeds[0].source])
    if not before.issuperset(logs) or not (before & after_model).isdisjoint(graph.routers):
        return None
    return graph.ids[feeds[0].source]
