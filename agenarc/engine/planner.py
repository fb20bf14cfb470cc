"""Makes a plan from a bundle, and reports everything that can be known to be wrong with it."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from pydantic import ValidationError

from agenarc.engine.contract import LoadChild, Operator, Plan, Site, Step, Traits
from agenarc.engine.templates import Expandable, Key, TemplateError
from agenarc.graph import Graph, build_graph
from agenarc.protocol import UNREADABLE, ProblemLog
from agenarc.protocol.schema import Edge, Flow, Node
from agenarc.vfs import AddressError, BundleFiles, NoSuchFile

Operators = Mapping[str, Operator]

_FAILURE_PORTS = {"error", "success"}
# The scheduler needs these before any context exists.
_NEVER_TEMPLATED = ("output_to_context", "max_iterations")


class _Unknown(Operator):
    """Stands for a type that was reported, so that its edges are not reported as well."""

    traits = Traits(inputs=None, outputs=None)


class Planner:
    """Plans the bundle that `files` belong to."""

    def __init__(
        self, files: BundleFiles, operators: Operators, report: ProblemLog, load_child: LoadChild
    ) -> None:
        self._files = files
        self._bundle = bundle = files.bundle
        self._operators = operators
        self._report = report
        self._make_site = partial(Site, files, report, load_child, self._check_key)
        self._ids = {node.id: None for node in bundle.flow.nodes}
        self._wired = {e.source for e in bundle.flow.edges if e.source_port in _FAILURE_PORTS}
        types = {node.type for node in bundle.flow.nodes} & operators.keys()
        self._writes_files = any(operators[name].writes_files for name in types)
        # Each node and port that a key names, how it was written, and by which node.
        self._ports_read: list[tuple[str, Key, str, str]] = []

    def plan(self) -> Plan:
        flow = self._bundle.flow
        steps = [self._step(number, node) for number, node in enumerate(flow.nodes)]
        graph = build_graph(flow, self._report, {s.number for s in steps if s.traits.routes})
        _check_wiring(graph, steps, flow, self._report)
        self._check_ports_read(steps, graph.numbers)
        for node_id in self._bundle.manifest.immutable_ids:
            if node_id not in self._ids:
                hint = self._report.suggest(node_id, self._ids)
                self._report.warn(f"the manifest's immutable node '{node_id}' is not here.{hint}")
        return Plan(self._files, graph, steps)

    def _step(self, number: int, node: Node) -> Step:
        operator = self._operators.get(node.type)
        if operator is None and node.type != UNREADABLE:
            hint = self._report.suggest(node.type, self._operators)
            known = f" The types are: {', '.join(sorted(self._operators))}."
            self._report.error(f"unknown type '{node.type}'.{hint or known}", node.id)
        step = Step(number, node, operator or _Unknown())
        if operator is None:
            return step
        for port in node.inputs:
            if port.default is not None and (value := self._parse(step, port.name, port.default)):
                step.defaults[port.name] = value
        if node.config and not self._configure(step):
            step.traits = operator.traits._replace(inputs=None, outputs=None)
            return step
        stores_failure = not _FAILURE_PORTS.isdisjoint(step.stores.values())
        step.failure_is_data = node.id in self._wired or stores_failure
        handled, may_receive = self._is_handled(step), partial(self._may_receive, step)
        step.traits = operator.inspect(self._make_site(node, step.settings, handled, may_receive))
        step.saves = step.traits.effect or node.checkpoint or not node.idempotent
        return step

    def _may_receive(self, step: Step, port: str) -> bool:
        return port in step.defaults or not self._fed.isdisjoint([(step.id, port), (step.id, "*")])

    @cached_property
    def _fed(self) -> set[tuple[str | None, str | None]]:
        """Each node and port that an edge feeds. A fallback may be handed any port."""
        flow = self._bundle.flow
        wired = {(e.target, e.target_port or e.source_port) for e in flow.edges if e.source_port}
        return {*wired, *((node.fallback_id, "*") for node in flow.nodes)}

    def _is_handled(self, step: Step) -> bool:
        handling = step.node.error_handling
        if handling is None:
            return step.failure_is_data or bool(self._bundle.flow.error_node)
        if handling.strategy == "fallback" and not handling.fallback_node:
            self._report.warn("'fallback' has no fallbackNode, so a failure ends the run.", step.id)
        return step.failure_is_data or handling.strategy != "abort"

    def _configure(self, step: Step) -> bool:
        """Splits the config into constants and templates. False if the constants are invalid."""
        model = step.operator.Settings
        if model.model_config.get("extra") != "allow":
            self._report.warn_of_keys(step.node.config, model, node=step.id)
        for key, raw in step.node.config.items():
            if raw is None or (value := self._parse(step, key, raw)) is None:
                continue
            if value.is_constant:
                step.config[key] = value.expand()
            else:
                step.templated[key] = value
        from_files = self._constant_files(step)
        try:
            step.settings = model.model_validate(step.config)
            if from_files:
                model.model_validate(step.config | from_files)
        except ValidationError as error:
            self._report.add_invalid(error, step.config | from_files, model, node=step.id)
            return False
        for key, source in step.settings.output_to_context.items():
            if (ref := source.get("ref", "")).startswith("outputs."):
                step.stores[key] = ref.removeprefix("outputs.")
            else:
                example = '{"ref": "outputs.PORT"}'
                self._report.error(f"output_to_context.{key} should be {example}.", step.id)
        return True

    def _constant_files(self, step: Step) -> dict[str, Any]:
        """The config keys that come from files without placeholders, as those files are now."""
        values = {}
        for key, value in step.templated.items():
            with suppress(TemplateError, AddressError):  # `_parse` has reported these.
                if all(template.constant is not None for template in value.templates()):
                    values[key] = value.expand()
        return values

    def _parse(self, step: Step, name: str, raw: Any) -> Expandable | None:
        operator = step.operator
        if isinstance(raw, str) and raw.startswith("arc://"):
            advice = "An address starts with agrc://."
            self._report.warn(f"{name}: {raw} stays as text. {advice}", step.id)
        if name in operator.verbatim or name in _NEVER_TEMPLATED:
            return Expandable(raw, None, verbatim=True)
        value = None
        try:
            value = Expandable(raw, None if name in operator.addresses else self._files)
            for template in value.templates():
                for key in dict.fromkeys(template.keys()):
                    self._check_key(key, "{{" + ".".join(key) + "}}", step.id)
        except NoSuchFile as error:
            # The flow may write the file before this node reads it.
            may_appear = self._writes_files and self._files.is_writable(error.address)
            say = self._report.warn if may_appear else self._report.error
            say(f"{name}: {error}", step.id)
        except (TemplateError, AddressError) as error:
            self._report.error(f"{name}: {error}", step.id)
        return value

    def _check_key(self, key: Key, written: str, node_id: str) -> None:
        if len(key) < 2:
            return
        if key[0] == "env" and key[1] not in self._bundle.manifest.permissions.allowed_env:
            advice = f"add '{key[1]}' to permissions.allowed_env in the manifest"
            self._report.warn(f"{written} is always empty: {advice}.", node_id)
        if key[0] != "nodes":
            return
        end = next((n for n in range(2, len(key) + 1) if ".".join(key[1:n]) in self._ids), None)
        if end is None:
            hint = self._report.suggest(key[1], self._ids)
            self._report.warn(f"{written} is always empty: no such node.{hint}", node_id)
        elif port := key[end + (key[end : end + 1] == ("outputs",)) :]:
            self._ports_read.append((".".join(key[1:end]), port, written, node_id))

    def _check_ports_read(self, steps: list[Step], numbers: dict[str, int]) -> None:
        for source, port, written, node_id in self._ports_read:
            traits = steps[numbers[source]].traits
            if traits.outputs is None or traits.ports_are_hints:
                continue
            names = {".".join(port[:end]) for end in range(1, len(port) + 1)}
            if names.isdisjoint([*traits.outputs, "_error"]):
                hint = self._report.suggest(port[0], traits.outputs)
                problem = f"'{source}' has no output '{port[0]}'.{hint}"
                self._report.warn(f"{written} is always empty: {problem}", node_id)


def _check_wiring(graph: Graph, steps: list[Step], flow: Flow, report: ProblemLog) -> None:
    """Checks that edges and declarations name ports that exist."""
    for link in graph.links:
        if link.source_port and link.edge is not None:
            edge = flow.edges[link.edge]
            _check_source(steps[link.source], link.source_port, report, edge=link.edge)
            target = steps[link.target]
            # A Router's edge with no targetPort only lets a node run that has inputs of its own.
            is_fed = target.defaults or len(graph.incoming[link.target]) > 1
            if edge.target_port or not (is_fed and graph.is_choice(link)):
                _check_target(target, edge, link.target_port, link.edge, report)
    for step in steps:
        for key, port in step.stores.items():
            _check_source(step, port, report, prefix=f"output_to_context.{key}: ")
        for name in step.defaults:
            if step.traits.inputs is not None and name not in step.traits.inputs:
                report.warn(_no_port(step, "input", name, step.traits.inputs, report), step.id)
        for declared in step.node.outputs:
            if (real := step.traits.outputs) is not None and declared.name not in real:
                report.warn(_no_port(step, "output", declared.name, real, report), step.id)


def _check_source(
    step: Step, port: str, report: ProblemLog, prefix: str = "", edge: int | None = None
) -> None:
    known = [declared.name for declared in step.node.outputs] or step.traits.outputs
    if known is not None and port not in known and port != "_error":
        say = report.warn if step.traits.ports_are_hints and not step.node.outputs else report.error
        say(prefix + _no_port(step, "output", port, known, report), step.id, edge)


def _check_target(step: Step, edge: Edge, port: str, position: int, report: ProblemLog) -> None:
    declared = [declared.name for declared in step.node.inputs]
    known = declared or step.traits.inputs
    if known is not None and port not in known and not step.traits.joins:
        say = report.error if declared and edge.target_port else report.warn
        say(_no_port(step, "input", port, known, report), step.id, position)


def _no_port(step: Step, kind: str, port: str, known: Collection[str], report: ProblemLog) -> str:
    listing = f" It has: {', '.join(known)}." if known else ""
    return f"'{step.id}' has no {kind} '{port}'.{report.suggest(port, known) or listing}"
