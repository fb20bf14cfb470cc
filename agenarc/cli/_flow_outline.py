"""A bundle described in text."""

from collections.abc import Iterator

from agenarc.engine.plan import Plan


def outline(plan: Plan) -> str:
    return "\n".join([*_heading(plan), "", *_structure(plan)])


def _heading(plan: Plan) -> Iterator[str]:
    manifest = plan.bundle.manifest
    fields = {
        "Bundle": plan.bundle.location.name,
        "Name": manifest.name,
        "Version": manifest.version,
        "Description": manifest.description,
        "Author": manifest.author,
        "Flow format": plan.bundle.flow.version,
        "Autonomy": f"level_{manifest.autonomy}",
        "Paths": ", ".join(
            f"{path} {rights}" for path, rights in manifest.permissions.paths.items()
        ),
        "Environment": ", ".join(
            dict.fromkeys(
                n for p in plan.family() for n in p.bundle.manifest.permissions.allowed_env
            )
        ),
    }
    yield from (f"{name}: {value}" for name, value in fields.items() if value)
    for member in plan.family():
        if nodes := [step.id for step in member.steps if step.traits.unconfined]:
            place = "" if member is plan else f" in {member.bundle.location.name}"
            yield f"Runs unconfined (developer) Python with your rights{place}: {', '.join(nodes)}"
        if member.bundle.root and any(member.bundle.root.glob("**/plugins/*/agenarc.json")):
            yield f"Has plugins, which run with your rights: {member.bundle.location.name}"


def _structure(plan: Plan) -> Iterator[str]:
    yield f"Nodes ({len(plan.steps)}):"
    for step in plan.steps:
        node, child = step.node, step.traits.child
        yield f"  [{node.type}] {node.id}" + (f": {node.label}" if node.label else "")
        if child:
            yield f"      bundle: {child.bundle.location.name}"
        outputs = [port.name for port in node.outputs] or (child and step.traits.outputs)
        for kind, ports in (("inputs", [port.name for port in node.inputs]), ("outputs", outputs)):
            if ports:
                yield f"      {kind}: {', '.join(ports)}"
    yield f"Edges ({len(plan.bundle.flow.edges)}):"
    yield from (f"  {edge}" for edge in plan.bundle.flow.edges)
