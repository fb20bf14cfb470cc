"""Names a learner's ordinary slips in a flow, each with its file and line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text
from agenarc.engine import Plan
from agenarc.engine.events import NodeFinished
from agenarc.lab.slips import place

_BESIDE_CONFIG = ("idempotent", "checkpoint", "errorHandling")
_INSIDE_CONFIG = ("transactional", "max_iterations", "system_prompt", "providers", "history")
_TEXT_AS_NUMBER = re.compile(r"cannot test .*: ['\"].* (gt|gte|lt|lte) \d")
_MEASURING = " That compares the text itself. To measure it, use matchRegex, as in `(?s).{10}`."


def slips_in_flow(plan: Plan, bundle: Path, failures: list[NodeFinished]) -> list[str]:
    """Lists the nodes that failed by themselves, the settings that look wrong, and the warnings."""
    file = bundle / "flow.json" if bundle.is_dir() else bundle
    source = read_text(file) if file.suffix == ".json" else ""
    found = [
        (event.node, event.error + _MEASURING * bool(_TEXT_AS_NUMBER.search(event.error)))
        for event in failures
        if event.error and not event.scope and not _calls_model(plan, event.node)
    ]
    for node in plan.bundle.flow.nodes:
        found += ((node.id, slip) for slip in _slips_of(node.label, node.config, file.parent))
    for warning in plan.warnings:
        if warning.node in plan.graph.numbers:
            found.append((warning.node, warning.message + _proper_place(warning.message)))
    return [f"{place(file, _line_of(n, source))}: node '{n}': {slip}" for n, slip in found]


def _calls_model(plan: Plan, node: str) -> bool:
    """Such a node fails whenever the tape says so, which is no slip."""
    return plan.step_at((), node).traits.calls_model


def _slips_of(label: str | None, config: dict[str, Any], folder: Path) -> Iterator[str]:
    if (label or "").startswith("TODO") and not config:
        yield "its TODO is still open: it has no config."
    files = {path.relative_to(folder).as_posix() for path in folder.glob("prompts/*")}
    for key, value in config.items():
        name = re.sub(r"^(agrc:/?|\./|/)(?!/)", "", value) if isinstance(value, str) else None
        if name in files:
            yield f'{key} is the plain text "{value}". To read that file, write "agrc://{name}".'


def _proper_place(warning: str) -> str:
    key = found[1] if (found := re.search(r"unknown key '(\w+)'", warning)) else None
    if key in _BESIDE_CONFIG:
        return " It belongs beside `config`, and not inside it."
    return " It belongs inside `config`, at its top." if key in _INSIDE_CONFIG else ""


def _line_of(node: str, source: str) -> int:
    found = re.search(rf'"id"\s*:\s*{re.escape(json.dumps(node, ensure_ascii=False))}', source)
    return source.count("\n", 0, found.start()) + 1 if found else 1
