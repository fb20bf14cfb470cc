"""`agenarc plugins`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agenarc.cli._flow.options import JsonOption

if TYPE_CHECKING:
    from agenarc.plugins.listing import OperatorInfo, PluginInfo


def plugins(
    bundle: Annotated[Path | None, typer.Argument(help="List this bundle's own as well.")] = None,
    as_json: JsonOption = False,
    include_dir: Annotated[
        bool, typer.Option("--include-dir", help="Print the folder of the C++ header.")
    ] = False,
) -> None:
    """List the plugins that were found, and where. None of their code is run."""
    from pydantic_core import to_jsonable_python

    from agenarc.plugins import CPP_FOLDER, listing
    from agenarc.protocol import Location, Opener

    if include_dir:
        print(CPP_FOLDER)
        return
    with ExitStack() as cleanup:
        # Only opened, and not validated: a flow that lacks a plugin is the reason to look.
        root = bundle and Opener(cleanup, []).open(Location.of(bundle)).root
        found = listing.list_plugins(root)
    for number, info in enumerate(found):
        if bundle and root and info.origin == "bundle":  # a zip's `root` is a temporary folder
            found[number] = info._replace(folder=bundle / info.folder.relative_to(root))
    if as_json:
        data = [i._asdict() | {"operators": [o._asdict() for o in i.operators]} for i in found]
        print(json.dumps(data, default=to_jsonable_python))
    else:
        print("\n".join(map(_describe, found)))


def _describe(info: "PluginInfo") -> str:
    title = f"{info.name} {info.version}".strip()
    is_built_in = info.origin == "built-in"
    place = "built-in" if is_built_in else f"{info.kind}, {info.origin}: {info.folder}"
    if info.hidden:
        lines = ["hidden by the one of this name above"]
    elif info.problem:
        lines = [f"cannot be used: {info.problem}"]
    else:
        lines = [_signature(operator) for operator in info.operators]
    return "\n  ".join([f"{title} ({place})", *lines])


def _signature(operator: "OperatorInfo") -> str:
    inputs, outputs = (
        "?" if ports is None else ", ".join(port.name for port in ports)
        for ports in (operator.inputs, operator.outputs)
    )
    call = f"{operator.function}({inputs}) -> {outputs or 'nothing'}"
    name = call if operator.function else "events"
    return f"{name}: {operator.description}" if operator.description else name
