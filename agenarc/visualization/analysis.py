"""What the engine makes of a flow or a prompt that is being edited and has not been saved."""

from typing import Any

from agenarc._base.values import as_json_data, as_text, parse_json
from agenarc.engine import Key, Step, Template, TemplateError, descend
from agenarc.engine.state import ExecutionContext
from agenarc.errors import FileError
from agenarc.protocol import Location, Problem
from agenarc.runtime import open_draft
from agenarc.visualization.catalog import ports_of
from agenarc.visualization.workspace import Workspace

_MOST_PROBLEMS = 500


def analyse(workspace: Workspace, bundle: str, text: str) -> dict[str, Any]:
    """Finds the problems that `agenarc validate` would in a flow's text, and each node's ports."""
    location = workspace.location_of(bundle)
    reference = workspace.reference(location.path)
    if reference is None:
        raise FileError(bundle, "is not a bundle that can be opened here.")
    with open_draft(location, workspace.locate(reference["file"]), text) as (plan, problems):
        own_file = plan.bundle.flow_file if plan else None
        errors_first = sorted(problems, key=lambda problem: problem.severity != "error")
        return {
            "problems": [_problem(p, own_file) for p in errors_first[:_MOST_PROBLEMS]],
            "nodes": [_node(workspace, step) for step in plan.steps] if plan else [],
            "hasEventSources": bool(plan and any(map(_gives_events, plan.steps))),
        }


def _problem(problem: Problem, own_file: str | None) -> dict[str, Any]:
    return problem._asdict() | {"file": None if problem.file == own_file else problem.file}


def _node(workspace: Workspace, step: Step) -> dict[str, Any]:
    ports = ports_of(step.operator, step.traits)
    child = step.traits.child and _child(workspace, step.traits.child.bundle.location)
    return {"id": step.id, "type": step.node.type, "ports": ports, "child": child}


def _child(workspace: Workspace, location: Location) -> dict[str, str] | str:
    return workspace.reference(location.path) or (
        f"This child is zipped, or outside the bundle. To see it: agenarc visualize {location.name}"
    )


def _gives_events(step: Step) -> bool:
    plugin = step.traits.plugin
    return bool(plugin and (plugin.manifest.type == "event" or not step.config.get("function")))


def preview(source: str, context: ExecutionContext, samples: dict[str, str]) -> dict[str, Any]:
    """Renders a template. A sample, as JSON or as text, stands in for the context's value."""
    values = {name: _sample(text) for name, text in samples.items()}

    def from_run(key: Key) -> Any:
        return f"${key[1]}" if key[0] == "env" and len(key) == 2 else context.lookup(key)

    def lookup(key: Key) -> Any:
        return from_run(key) if (sample := descend(values, key)) is None else sample

    keys: dict[Key, Any] = {}
    text, problem = "", None
    try:
        template = Template(source)
        keys = {key: from_run(key) for key in template.keys()}  # noqa: SIM118
        text = template.render(lookup)
    except TemplateError as error:
        problem = str(error)
    listed = [
        {"name": ".".join(key), "value": "" if value is None else as_text(as_json_data(value))}
        for key, value in keys.items()
    ]
    return {"text": text, "error": problem, "keys": listed}


def _sample(text: str) -> Any:
    try:
        return parse_json(text, "the sample")
    except FileError:
        return text
