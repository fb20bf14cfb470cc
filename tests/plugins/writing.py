"""Short ways to write plugins in tests."""

import json
import sys
from textwrap import dedent

from tests.engine.drawing import node


def use(node_id, plugin="kit", function="Op", **config):
    return node(node_id, "Plugin", plugin=plugin, function=function, **config)


def source(node_id, plugin="kit", **config):
    return node(node_id, "Plugin", plugin=plugin, **config)


def python_plugin(code, name="kit", place="plugins", **manifest):
    """Its files, for a bundle."""
    return {
        f"{place}/{name}/agenarc.json": json.dumps({"name": name, **manifest}),
        f"{place}/{name}/plugin.py": dedent(code),
    }


def returning(value):
    """The source of an operator `Op` whose output `value` is this expression."""
    head = "class Op:\n    async def execute(self, inputs, context):\n"
    return f"{head}        return {{'value': {value}}}\n"


def external_plugin(code, *arguments, name="kit", **config):
    config = {"command": [sys.executable, "-S", "main.py", *arguments], **config}
    return {
        f"plugins/{name}/agenarc.json": json.dumps({"loader": "external", "config": config}),
        f"plugins/{name}/main.py": dedent(code),
    }


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
