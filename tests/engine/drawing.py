"""Short ways to write flows in tests."""

import json
import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

_NODE_KEYS = ("errorHandling", "checkpoint", "idempotent", "inputs", "outputs")


def node(node_id, kind, /, defaults=None, **config):
    """Keywords go to `config`, but for a node's own keys. `defaults` gives ports their values."""
    fields = {key: config.pop(key) for key in _NODE_KEYS if key in config}
    if defaults:
        fields["inputs"] = [{"name": n, "type": "any", "default": v} for n, v in defaults.items()]
    config |= config.pop("config", {})
    return {"id": node_id, "type": kind, "label": node_id, "config": config, **fields}


START = node("start", "Trigger")


def script(node_id, source, **config):
    return node(node_id, "Script_Node", script=source, **config)


def log(node_id, **config):
    return node(node_id, "Log", **config)


def llm(node_id, **config):
    return node(node_id, "LLM_Task", **{"provider": "main", "model": "tiny", **config})


def count(node_id, **config):
    """Adds one to the context key of its own name."""
    source = f"result = context.get('{node_id}', 0) + 1\ncontext.set('{node_id}', result)"
    return script(node_id, source, **config)


def repeat(node_id, key, times, **config):
    """Selects `again` until the context's `key` reaches `times`, and then `done`."""
    below = [{"ref": key, "operator": "notExists"}, {"ref": key, "operator": "lt", "value": times}]
    conditions = [{"or": below, "output": "again"}]
    return node(node_id, "Router", conditions=conditions, default="done", **config)


def edge(text):
    """From `a.port > b.port`. Either port may be left out."""
    fields = {}
    for role, end in zip(("source", "target"), text.split(" > "), strict=True):
        fields[role], _, port = end.partition(".")
        if port:
            fields[f"{role}Port"] = port
    return fields


def flow(nodes, edges="", **more):
    """`edges` is one string, with commas between them."""
    listed = [edge(text.strip()) for text in edges.split(",") if text.strip()]
    return {"version": "1.0.0", "nodes": nodes, "edges": listed, **more}


def write_bundle(folder, nodes, edges="", manifest=None, files=None, **more):
    contents = {"flow.json": json.dumps(flow(nodes, edges, **more)), **(files or {})}
    if manifest is not None:
        contents["manifest.json"] = json.dumps(manifest)
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def check_transcripts(cli, page):
    """Runs each `$ agenarc` command of a manual's page, and returns how many there were."""
    commands = re.findall(r"^\$ agenarc ((?:.*\\\n)*.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    for command, shown in commands:
        assert cli(*shlex.split(command.replace("\\\n", ""))).out == shown
    return len(commands)
