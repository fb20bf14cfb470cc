"""Script_Node, which runs a flow's own Python."""

import ast
import keyword
import re
import warnings
from functools import lru_cache
from textwrap import dedent
from typing import Any, Literal, NamedTuple

from pydantic import Field

from agenarc._base.values import with_ordered_sets
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.operators.models.task import ask_again
from agenarc.operators.scripts import dialect
from agenarc.operators.scripts.job import ScriptHost, ScriptJob
from agenarc.vfs import SCHEME, AddressError, NoSuchFile

_SECONDS = 30
_PLACEHOLDER = re.compile(r"\{\{\s*\w[\w.-]*\s*\}\}")
_NO_SCRIPT = "there is no script. Give one in config.script, or on the 'script' port."
# Python's own libraries need far more room than the manifest's usual limit.
_LEAST_DEVELOPER_MEMORY_MB = 2048


class ScriptNode(Operator):
    """Runs Python: one expression, or statements that set `result`."""

    traits = Traits(
        inputs=None, outputs=("result", "success", "error"), uses_context=True, timeout=_SECONDS
    )
    group = "Logic"
    usual_inputs = ("input",)
    verbatim = ("script", "script_trust_level")

    class Settings(NodeSettings):
        script: str | None = Field(default=None, description="Source, or a file's agrc:// address.")
        script_trust_level: Literal["locked", "trusted", "developer"] = "trusted"

    def inspect(self, site: Site) -> Traits:
        level = site.settings.script_trust_level
        if source := site.settings.script:
            try:
                is_file = source.startswith(SCHEME)
                text = site.files.read_source(source) if is_file else source
                _warn_of_slips(_parse(text, level), site)
            except NoSuchFile as error:
                (site.warn if site.files.is_writable(source) else site.error)(f"script: {error}")
            except AddressError as error:
                site.error(f"script: {error}")
            except NodeFailure as failure:
                site.will_fail(f"script: {failure}")
        elif not site.may_receive("script"):
            site.will_fail(_NO_SCRIPT)
        if level == "developer":
            return self.traits._replace(effect=True, unconfined=True)
        return self.traits

    async def run(self, call: NodeCall) -> Outputs:
        services, level = call.services, call.settings.script_trust_level
        parsed = _parse(_source(call), level)
        megabytes = call.run.plan.bundle.manifest.permissions.max_memory_mb
        if level == "developer":
            megabytes = max(megabytes, _LEAST_DEVELOPER_MEMORY_MB)
        script = ScriptJob(
            parsed.source,
            parsed.is_expression,
            _variables(with_ordered_sets(call.inputs), parsed),
            megabytes * 2**20,
            call.settings.timeout or _SECONDS,
            f"{call.run.path}{call.step.id}#{call.number}" if services.taped else None,
            call.context.execution_id,
            call.context.graph_id,
        )
        runners = services.scripts
        run = runners.run_unconfined if level == "developer" else runners.confined.run
        result = await run(script, ScriptHost(call, script.memory_bytes))
        return {"result": result, "success": True, "error": None}

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs:
        return {"result": None, "success": False, "error": failure.message}

    async def replay(self, call: NodeCall) -> None:
        await ask_again(call)


def _source(call: NodeCall) -> str:
    if source := call.settings.script:
        return str(call.files.read_source(source) if source.startswith(SCHEME) else source)
    source = call.inputs.get("script")
    if not source or not isinstance(source, str):
        raise NodeFailure(_NO_SCRIPT)
    # An address that comes along an edge is just text.
    defaults = [port.default for port in call.step.node.inputs if port.name == "script"]
    is_address = source in defaults and source.startswith(SCHEME)
    return call.files.read_source(source) if is_address else source


class _Parsed(NamedTuple):
    source: str
    """The source as it is to run."""
    is_expression: bool
    reads: set[str]
    binds: set[str]
    placeholder: str | None
    """The first text in it that looks like a template."""


def _warn_of_slips(parsed: _Parsed, site: Site) -> None:
    if parsed.placeholder:
        advice = "A script is no template: use context.get, or an input."
        site.warn(f"script: {parsed.placeholder} stays as it is. {advice}")
    if "input" in parsed.reads - parsed.binds and not site.may_receive("input"):
        site.warn("script: `input` is None, since no edge has it as its targetPort.")


@lru_cache(maxsize=1024)
def _parse(source: str, level: str) -> _Parsed:
    if source[:1] in " \t":
        source = dedent(source)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(tree, "<script>", "exec")  # Finds a `return` outside any function.
    except SyntaxError as error:
        problem = f"SyntaxError: {error.msg} (line {error.lineno})"
        raise NodeFailure(problem, "SyntaxError") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise NodeFailure(f"SyntaxError: {error}", "SyntaxError") from None
    is_one_value = len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
    is_expression = is_one_value and not source.rstrip().endswith(";")
    if level == "locked" and not is_expression:
        raise NodeFailure("a locked script must be one expression.", "SyntaxError")
    if level != "developer" and (refusal := dialect.unsupported(tree)):
        raise NodeFailure(refusal, "SyntaxError")
    reads, binds = _names_read(tree), dialect.bound_names(tree)
    if not is_expression and "result" in reads - binds:
        source += "\nresult = None"  # It was an input, and not what the script gives.
    texts = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant))
    found = (_PLACEHOLDER.search(text) for text in texts if isinstance(text, str))
    return _Parsed(source, is_expression, reads, binds, next((m[0] for m in found if m), None))


def _names_read(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    updated = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    names = (node for node in nodes if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load) or name in updated}


def _variables(inputs: dict[str, Any], parsed: _Parsed) -> dict[str, Any]:
    named = {
        name: value
        for name, value in inputs.items()
        if name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("_")
        # Unless the script reads it, `result` is only what the script gives.
        if name != "result" or name in parsed.reads
    }
    return {"input": None, **named, "inputs": inputs, "_inputs": inputs}
