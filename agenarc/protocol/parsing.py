"""Turns the data of flow.json and manifest.json into models, reporting every problem at once.

A part that breaks the schema is reported and left out, so that the rest can still be checked.
"""

from typing import Any, TypeVar

from pydantic import ValidationError

from agenarc._base.values import MAX_NESTING, nested_too_deeply
from agenarc.errors import FileError
from agenarc.protocol.problems import ProblemLog, keys_of
from agenarc.protocol.schema import PORT_TYPES, Document, Edge, Flow, Manifest, Node, Permissions

# The type of a node whose own description is malformed. Only its id can be relied on.
UNREADABLE = "<unreadable>"

D = TypeVar("D", bound=Document)


def read_flow(data: Any, report: ProblemLog) -> Flow:
    """Makes a flow from a file's data. A malformed node or edge becomes an `UNREADABLE` one."""
    if not isinstance(data, dict):
        raise FileError(report.file, "should be a JSON object with 'version', 'nodes' and 'edges'")
    if nested_too_deeply(data):
        raise FileError(report.file, f"nested more than {MAX_NESTING} levels deep")
    try:
        flow = Flow.model_validate(data)
    except ValidationError:
        flow = _salvage(data, report)
    _warn_of_unknown_keys(flow, report)
    for node in flow.nodes:
        _check_node(node, report)
    for position, edge in enumerate(flow.edges):
        _warn_of_unknown_keys(edge, report, edge=position)
    return flow


def _salvage(data: dict[str, Any], report: ProblemLog) -> Flow:
    lists = {key: data[key] for key in ("nodes", "edges") if isinstance(data.get(key), list)}
    outline = _validate(Flow, data | {key: [] for key in lists}, report)
    flow = outline or Flow(version="1.0.0", nodes=[], edges=[])
    for position, item in enumerate(lists.get("nodes", ())):
        named = item.get("id") if isinstance(item, dict) else None
        node_id = named if isinstance(named, str) and named else f"nodes[{position}]"
        node = _validate(Node, item, report, node=node_id)
        flow.nodes.append(node or Node(id=node_id, type=UNREADABLE, label=""))
    for position, item in enumerate(lists.get("edges", ())):
        edge = _validate(Edge, item, report, edge=position)
        # The placeholder keeps later edges at their positions.
        flow.edges.append(edge or Edge(source=UNREADABLE, target=UNREADABLE))
    return flow


def _validate(model: type[D], data: Any, report: ProblemLog, **place: Any) -> D | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        report.add_invalid(error, data, model, **place)
        if isinstance(data, dict):
            report.warn_of_keys(data, model, **place)
        return None


def _check_node(node: Node, report: ProblemLog) -> None:
    _warn_of_unknown_keys(node, report, node=node.id)
    if node.error_handling:
        _warn_of_unknown_keys(node.error_handling, report, node=node.id)
    for port in (*node.inputs, *node.outputs):
        _warn_of_unknown_keys(port, report, node=node.id)
        if port.type not in PORT_TYPES:
            known = ", ".join(PORT_TYPES)
            report.warn(f"port '{port.name}' has type '{port.type}', not one of {known}.", node.id)


def read_manifest(data: Any, report: ProblemLog) -> Manifest:
    """Makes a manifest from a file's data. A malformed one gives the default manifest."""
    if isinstance(data, dict):
        data = _tidied(data, report)
    manifest = _validate(Manifest, data, report)
    if manifest is None:
        return Manifest()
    _warn_of_unknown_keys(manifest, report)
    permissions = manifest.permissions
    for key, value in (permissions.model_extra or {}).items():
        if key in permissions.paths:
            continue
        hint = report.suggest(key, keys_of(Permissions))
        if isinstance(value, str) and not hint and set(value.lower()) <= set("rwx-"):
            report.error(f"permissions.{key}: write three letters, as in 'rw-', not '{value}'.")
        else:
            report.warn(f"the unknown key 'permissions.{key}' is ignored.{hint}")
    return manifest


def _tidied(manifest: dict[str, Any], report: ProblemLog) -> dict[str, Any]:
    """Mends the slips that cannot be misunderstood, since bundles that work have them."""
    data = {key: value for key, value in manifest.items() if value not in (None, "", [])}
    if (hot_reload := str(data.get("hot_reload")).lower()) in ("true", "false"):
        data["hot_reload"] = hot_reload == "true"
    if isinstance(permissions := data.get("permissions"), dict):
        data["permissions"] = permissions = {k: v for k, v in permissions.items() if v is not None}
        for key, kind in (("gas_budget", int), ("allowed_modules", list)):
            if key in permissions:
                reason = "scripts have time and memory limits"
                report.warn(f"permissions.{key} has no effect: {reason}.")
            if type(permissions.get(key)) is not kind:
                permissions.pop(key, None)
    return data


def _warn_of_unknown_keys(part: Document, report: ProblemLog, **place: Any) -> None:
    if extra := part.model_extra:
        report.warn_of_keys(extra, type(part), **place)
