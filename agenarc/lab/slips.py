"""Names a learner's ordinary slips in Python, each with its file and line.

A slip explains a check that has failed. It never decides a verdict.
"""

import ast
import builtins
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, Self

from agenarc._base.syntax import own_nodes, parsed_file
from agenarc._base.text import with_short_paths
from agenarc._base.user_modules import installed_folders
from agenarc.errors import did_you_mean

__all__ = ["LearnersCode", "place", "place_of"]

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_AWAITABLE_PARAMETERS = {"send", "receive", "next_handler", "call_next"}
_AWAITED_HOOKS = {"on_model_call", "on_system_prompt"}
_AWAITED_FACTORIES = {"extra_agent_tools", "extra_agent_middlewares"}
_HANDS_ON = re.compile(r"next_handler\(|call_next\(|\bapp\(")


def place(file: str | Path, line: int) -> str:
    return f"{with_short_paths(str(file))}:{line}"


def place_of(function: Callable[..., Any]) -> str | None:
    """Says where a function is defined, if that is in Python."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else None


@dataclass(frozen=True)
class LearnersCode:
    """The assembly's file, and whatever else is neither installed nor the lab's."""

    file: str | None = None
    lab_folder: Path | None = None

    @classmethod
    def around(cls, build: Callable[..., Any], lab_folder: Path) -> Self:
        return cls(getattr(inspect.getmodule(build), "__file__", None), lab_folder)

    def slip_behind(self, error: BaseException) -> str | None:
        """Names the learner's line that an exception, or one of its causes, came from."""
        for cause in _with_causes(error):
            if found := self._raised_at(cause) or self._called_wrongly(cause):
                return found
        return None

    def slips_in_source(self) -> list[str]:
        """Finds the slips that raise nothing where they are made, such as a missing `await`."""
        found = sorted(_slips_in(parsed_file(self.file or "")))
        return [f"{place(self.file or '', line)}: {slip}" for line, slip in found]

    def holds(self, file: str) -> bool:
        """Whether a source file is the learner's."""
        is_labs = self.lab_folder and Path(file).is_relative_to(self.lab_folder)
        return file == self.file or not (is_labs or file.startswith((*installed_folders(), "<")))

    def _raised_at(self, error: BaseException) -> str | None:
        if isinstance(error, SyntaxError) and error.filename and self.holds(error.filename):
            return f"{place(error.filename, error.lineno or 1)}: SyntaxError: {error.msg}."
        steps = list(traceback.walk_tb(error.__traceback__))
        own = [step for step in steps if self.holds(step[0].f_code.co_filename)]
        if not own:
            return None
        frame, line = own[-1]
        file = frame.f_code.co_filename
        is_from_below = frame is not steps[-1][0] and not isinstance(error, TypeError)
        if is_from_below and _HANDS_ON.search(linecache.getline(file, line)):
            return None  # it only passed through a middleware, as a provider's error does
        return f"{place(file, line)}: {_described(error)}{_advice(error, frame)}"

    def _called_wrongly(self, error: BaseException) -> str | None:
        """A call that does not fit a signature fails in the caller, which is the framework."""
        if isinstance(error, TypeError) and (called := re.match(r"(\S+)\(\) ", str(error))):
            for function in _functions(parsed_file(self.file or "")):
                if function.name == called[1].rpartition(".")[2]:
                    where = place(self.file or "", function.lineno)
                    return f"{where}: {_described(error)} Keep the starter's parameters."
        return None


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if id(current := waiting.pop(0)) not in seen:
            seen.add(id(current))
            yield current
            waiting += filter(None, [current.__cause__, *getattr(current, "exceptions", ())])


def _described(error: BaseException) -> str:
    message = str(error)
    if isinstance(error, ImportError):
        message = message.removesuffix(f" ({error.path})")
    return f"{type(error).__name__}: {message.rstrip('.')}."


def _advice(error: BaseException, frame: FrameType) -> str:
    message = str(error)
    if re.search(r"(Posix|Windows)Path", message):
        return " A Path was given where text is needed: wrap it in str(...)."
    if "'coroutine' object" in message:
        return " An `await` is missing."
    if isinstance(error, NameError) and error.name:
        known = [*frame.f_locals, *frame.f_globals, *dir(builtins)]
        return did_you_mean(error.name, known) or " Import or define it."
    if isinstance(error, AttributeError) and error.name:
        return did_you_mean(error.name, dir(error.obj))
    if isinstance(error, ModuleNotFoundError) and error.name:
        import pkgutil

        package, _, name = error.name.rpartition(".")
        folders = getattr(sys.modules.get(package), "__path__", []) if package else None
        return did_you_mean(name, [module.name for module in pkgutil.iter_modules(folders)])
    if isinstance(error, ImportError) and (wanted := re.search(r"name '(\w+)'", message)):
        module = sys.modules.get(error.name or "")
        return did_you_mean(wanted[1], [*getattr(module, "__all__", ()), *dir(module)])
    return ""


def _functions(tree: ast.AST) -> list[_Function]:
    return [node for node in ast.walk(tree) if isinstance(node, _Function)]


def _slips_in(tree: ast.Module) -> Iterator[tuple[int, str]]:
    functions = _functions(tree)
    awaitable = {f.name for f in functions if isinstance(f, ast.AsyncFunctionDef)}
    awaitable |= {*_AWAITABLE_PARAMETERS, "self.app"}
    must_be_async = _AWAITED_HOOKS | {
        ast.unparse(node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg in _AWAITED_FACTORIES
    }
    for function in functions:
        nodes = list(own_nodes(function))
        if isinstance(function, ast.AsyncFunctionDef):
            yield from _not_awaited(nodes, awaitable)
        elif function.name in must_be_async:
            yield function.lineno, f"{function.name} is awaited, so define it with `async def`."
        if _forgets_to_return(function, nodes):
            slip = f"{function.name} ends without a `return` of its result, so it gives None."
            yield function.body[-1].lineno, slip
        if _takes_message(function) and not any("send" in name for name in _names(nodes)):
            yield function.lineno, f"{function.name} never calls `send`, so nothing is sent."
    for node in ast.walk(tree):
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and re.match(r"sqlite\S*(:memory:|://$)", text):
            yield getattr(node, "lineno", 1), "an in-memory database dies with its process."


def _takes_message(function: _Function) -> bool:
    """Whether it stands in for ASGI's `send`."""
    return function.name.startswith("send") and [a.arg for a in function.args.args] == ["message"]


def _names(nodes: list[ast.AST]) -> list[str]:
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]


def _not_awaited(nodes: list[ast.AST], awaitable: set[str]) -> Iterator[tuple[int, str]]:
    iterated = (node.iter for node in nodes if isinstance(node, ast.AsyncFor))
    awaited = (node.value for node in nodes if isinstance(node, ast.Await))
    later = _names([part for value in (*awaited, *iterated) for part in ast.walk(value)])
    for node in nodes:
        if not isinstance(node, ast.Expr | ast.Return | ast.Assign):
            continue
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in later:
            continue
        if isinstance(node.value, ast.Call) and (name := ast.unparse(node.value.func)) in awaitable:
            yield node.lineno, f"{name}(...) is not awaited, so it never runs. Put `await` first."


def _forgets_to_return(function: _Function, nodes: list[ast.AST]) -> bool:
    promised = ast.unparse(function.returns) if function.returns else "None"
    if "None" in promised or isinstance(function.body[-1], ast.Raise):
        return False
    returns = any(isinstance(node, ast.Return) and node.value for node in nodes)
    return not returns and not any(isinstance(n, ast.Yield | ast.YieldFrom) for n in nodes)
