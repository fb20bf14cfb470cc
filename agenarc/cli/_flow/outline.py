"""Describes a bundle in text, for `agenarc info` and the shell's `:info`."""

from collections.abc import Iterator

from agenarc.engine import Plan


def outline(plan: Plan) -> str:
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
    from agenarc.plugins import Catalog

    used = [step.traits.plugin for step in plan.all_steps()]
    embedded = [p for member in plan.family() for p in Catalog(member.bundle.root).embedded]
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
