"""Shows a flow and its runs. Of a run, only the answer goes to standard output."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from agenarc import plugins
from agenarc._base.secret_stream import SecretStream
from agenarc._base.secrets import Secrets
from agenarc._base.values import as_json_data
from agenarc.cli import note
from agenarc.engine import Plan, events
from agenarc.operators import Log
from agenarc.runtime import RunResult

_MOST_WARNINGS = 5


def show_warnings(plan: Plan) -> None:
    for warning in plan.warnings[:_MOST_WARNINGS]:
        note(str(warning))
    if (more := len(plan.warnings) - _MOST_WARNINGS) > 0:
        note(f"warning: {more} more; `agenarc validate` lists them all.")


class Display:
    """The listener that shows one run."""

    answers_a_user = True
    """Whether its standard output is the user's answer, and not a log."""

    def __init__(
        self, plan: Plan, secrets: Secrets, verbose: bool, as_json: bool = False, logs: bool = True
    ) -> None:
        self.run_id: str | None = None
        self._plan = plan
        self._secrets = secrets
        self._as_json = as_json
        self._verbose = verbose
        self._logs = logs
        self._answering = _answering_node(plan) if self.answers_a_user and not as_json else None
        # Taken now, since what plugins print during the run is sent to standard error.
        self._out = sys.stdout
        self._stream = SecretStream(secrets, self.answers_a_user)
        self._written = ""
        self._last_log: str | None = None

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextStreamed((), self._answering, text):
                self._write_answer(text)
            case events.ModelCalled((), self._answering) if event.error and self._written:
                self._end_answer()
                note("(the reply above is incomplete)")
            case events.NodeFinished():
                self._secrets.add_fields(event.outputs if self._verbose else None)
                self._log(event)
            case events.Printed():
                print(self._secrets.text(event.text), end="", file=sys.stderr, flush=True)
            case events.RunStarted():
                self.run_id = event.run_id
        if self._verbose and (line := self._describe(event)):
            note(self._secrets.text(line))

    def finish(self, result: RunResult) -> None:
        """Shows the result. What has been streamed of the answer is not shown again."""
        if self._as_json:
            report: dict[str, Any] = {"status": result.status, "run_id": result.run_id}
            report["outputs"] = result.outputs
            if result.approvals:
                report["approvals"] = [asked._asdict() for asked in result.approvals]
            print(self._text(report, is_answer=self.answers_a_user))
        elif result.status == "failed":
            self._end_answer()
            self._show_last_log()
        elif (answer := self._text(result.answer, 2, self.answers_a_user)) != self._written:
            self._end_answer()
            self._write_answer(answer)
        self._end_answer()
        if result.error:
            note(f"error: {result.error}")
        for asked in result.approvals:
            request = "" if asked.request is None else f"\n  {self._text([asked.request])[1:-1]}"
            # As JSON, so that no line of a model's or a user's can pass for one of ours.
            message = json.dumps(asked.message, ensure_ascii=False)[1:-1]
            note(self._secrets.text(f"Approval {asked.id}, at '{asked.node}': {message}{request}"))

    def _write_answer(self, piece: str) -> None:
        self._written += piece
        print(self._stream.add(piece), end="", file=self._out, flush=True)

    def _end_answer(self) -> None:
        if self._written:
            print(self._stream.flush(), file=self._out, flush=True)
        self._written = ""

    def _log(self, event: events.NodeFinished) -> None:
        """Shows a Log. A final one waits, since it is the answer unless another follows."""
        step = self._plan.step_at(event.scope, event.node)
        if not isinstance(step.operator, Log) or self._verbose or not self._logs:
            return
        parts = [self._text(v) for v in event.outputs.values() if v is not None and v != ""]
        if not parts:
            return
        line = self._secrets.text(" ".join(["[AGENARC]", *parts]))
        if not event.scope:
            self._show_last_log()
        if event.scope or not self._plan.graph.is_terminal(step.number):
            note(line)
        else:
            self._last_log = line

    def _show_last_log(self) -> None:
        if self._last_log:
            note(self._last_log)
        self._last_log = None

    def _text(self, value: Any, indent: int | None = None, is_answer: bool = False) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        data = as_json_data(value)
        self._secrets.add_fields(data)
        data = self._secrets.answer(data) if is_answer else self._secrets.data(data)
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
    logs = {s.number for s in plan.steps if isinstance(s.operator, Log)}.difference(graph.standby)
    if not logs:
        return None
    last = max(logs)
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


def outline(plan: Plan) -> str:
    """Describes a bundle, for `agenarc info` and the shell's `:info`."""
    return "\n".join([*_heading(plan), *_plugins(plan), "", *_structure(plan)])


def _heading(plan: Plan) -> Iterator[str]:
    manifest = plan.bundle.manifest
    paths = manifest.permissions.paths
    fields = {
        "Bundle": plan.bundle.location.name,
        "Name": manifest.name,
        "Version": manifest.version,
        "Description": manifest.description,
        "Author": manifest.author,
        "Flow format": plan.bundle.flow.version,
        "Autonomy": f"level_{manifest.autonomy}",
        "Paths": ", ".join(f"{path} {rights}" for path, rights in paths.items()),
        "Environment": ", ".join(plan.allowed_env),
    }
    yield from (f"{name}: {value}" for name, value in fields.items() if value)
    for member in plan.family():
        if nodes := [step.id for step in member.steps if step.traits.unconfined]:
            place = "" if member is plan else f" in {member.bundle.location.name}"
            yield f"Runs unconfined (developer) Python with your rights{place}: {', '.join(nodes)}"


def _plugins(plan: Plan) -> Iterator[str]:
    used = [step.traits.plugin for step in plan.all_steps()]
    embedded = [p for one in plan.family() for p in plugins.Catalog(one.bundle.root).embedded]
    names = dict.fromkeys(
        f"{plugin.name} ({plugin.manifest.kind}, {plugin.origin})"
        for plugin in (*used, *embedded)
        if plugin and plugin.origin != "built-in"
    )
    if names:
        yield f"Has plugins, which run with your rights: {', '.join(names)}"


def _structure(plan: Plan) -> Iterator[str]:
    yield f"Nodes ({len(plan.steps)}):"
    for step in plan.steps:
        node, child = step.node, step.traits.child
        yield f"  [{node.type}] {node.id}" + (f": {node.label}" if node.label else "")
        if plugin := step.traits.plugin:
            function = step.config.get("function") or "a source of events"
            yield f"      plugin: {plugin.name}, {function}"
        if child:
            yield f"      bundle: {child.bundle.location.name}"
        outputs = [port.name for port in node.outputs] or (child and step.traits.outputs)
        for kind, ports in (("inputs", [port.name for port in node.inputs]), ("outputs", outputs)):
            if ports:
                yield f"      {kind}: {', '.join(ports)}"
    yield f"Edges ({len(plan.bundle.flow.edges)}):"
    yield from (f"  {edge}" for edge in plan.bundle.flow.edges)
