"""A Python function, or a method of an object that lasts for the case, as a target."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    contextmanager,
)
from functools import partial, reduce
from pathlib import Path
from typing import Any

from pydantic import Field

from agenarc._base.rest.tasks import noting_task
from agenarc._base.rest.watch import Leftover
from agenarc._base.user_modules import CannotImport, UserModules
from agenarc._base.values import as_data
from agenarc.cases.placeholders import UnknownPlaceholder, fill, may_be_in, names_in
from agenarc.cases.project import project_python
from agenarc.cases.targets import Action, StepResult, Target, langgraph, stop_on
from agenarc.errors import AgenArcError, RunFailed, describe_error, did_you_mean

_FAILURES = (Exception, SystemExit, asyncio.CancelledError)
_NOTHING: Any = object()


class NoSuchAttribute(AgenArcError):
    """A key of the target names what the agent's object, or its result, does not have."""


class PythonTarget(Target):
    """A Python function, or an object that is kept from step to step."""

    offers = Target.offers | {"state", "resume"}
    own_placeholders = ("chat",)
    imports_agent = True

    python: str
    """MODULE:FUNCTION, sync or async. The function may be dotted."""
    method: str | None = None
    """With it, `python` makes an object once for the case, and this method gets each message."""
    init: dict[str, Any] = Field(default_factory=dict)
    """With method: the keyword arguments with which the object is made."""
    input: Any = None
    """What a chat's text is sent as. In it, `{{chat}}` is that text."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of each call. If one holds `{{chat}}`, the message is given only there."""
    objects: dict[str, str] = Field(default_factory=dict)
    """Keyword arguments that are Python objects, each as MODULE:NAME."""
    carry: dict[str, str] = Field(default_factory=dict)
    """Keyword arguments that are an attribute or method of the previous call's result."""
    state: str | None = None
    """MODULE:FUNCTION that gives the agent's state, or an attribute or method of the object."""

    @property
    def module(self) -> str:
        return self.python.rpartition(":")[0]

    @property
    def has_state(self) -> bool:
        return bool(self.state or self._graph)

    @property
    def declares_state(self) -> bool:
        return bool(self.state)

    @property
    def agent_object(self) -> object:
        return self._kept

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(["reorder", *["interrupt"] * (self._turn is not None)])

    def why_not(self, name: str, action: str | None) -> str | None:
        may_be_graph = (self.method or self.python).rpartition(".")[2] in langgraph.METHODS
        if may_be_graph and name in langgraph.OFFERS:
            return None
        if name == "state" and not self.state:
            return "name the function that gives it, as the target's `state`."
        if name == "resume":
            return "this is for a LangGraph graph, as in `python: app:graph.invoke`."
        return super().why_not(name, action)

    def possible_values(self, evidence: str) -> tuple[str, ...]:
        return langgraph.STATUSES if evidence == "status" else ()

    def mistakes(self, folder: Path) -> Iterable[tuple[str, str]]:
        if self.init and not self.method:
            yield "init", "this goes with `method`. For each call's arguments, use `kwargs`."
        if self.state and ":" not in self.state and not self.method:
            yield "state", "expected MODULE:FUNCTION. An attribute's name goes with `method`."
        if self.input is not None and not _holds_chat(self.input):
            yield "input", "this has no {{chat}}, so no step's text would reach the agent."
        if self.input is not None and _holds_chat(self.kwargs):
            yield "input", "`kwargs` has {{chat}} too. Give the message in one of them."
        for name in sorted(self.objects.keys() & {*self.kwargs, *self.carry}):
            yield "objects", f"the argument '{name}' is given twice."

    def load(self) -> None:
        if (python := project_python(self.scene.folder)) and (problem := python.why_no_worker()):
            raise AgenArcError(problem)
        self._named = self.scene.function(self.python)
        modules = UserModules(self.scene.folder)
        self._objects = {key: modules.value(name) for key, name in self.objects.items()}
        self._kept = self._previous = _NOTHING
        self._graph: langgraph.CompiledGraph | None = None
        self._turn: asyncio.Future[Any] | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        # One loop for all steps, since a client that a step opened may serve the next.
        with asyncio.Runner() as self._runner:
            self._runner.get_loop().set_task_factory(noting_task)
            self._residents = set(threading.enumerate())
            self._entered = AsyncExitStack()
            self.scene.runs_here(partial(stop_on, self._runner.get_loop(), self._cancel))
            try:
                yield
            finally:
                if self._kept is not _NOTHING:
                    self.awaited(self._entered.aclose())

    def perform(self, action: Action) -> StepResult:
        try:
            result = self._call(action)
        except (NoSuchAttribute, UnknownPlaceholder, langgraph.NoGraph):
            raise  # the case's mistake, which it must not be able to expect
        except _FAILURES as error:
            return StepResult(error=describe_error(error), trace=traceback.format_exc())
        self.settle()
        return result

    def read(self, evidence: str) -> Any:
        try:
            if evidence == "status":
                return self._as_graph("status").status(self._keywords(None))
            return as_data(self._state())
        except (NoSuchAttribute, UnknownPlaceholder, CannotImport, langgraph.NoGraph, RunFailed):
            raise
        except Exception as error:
            raise RunFailed(f"{self.state or evidence} raised {describe_error(error)}") from error

    def awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Runs a coroutine on the agent's own event loop."""
        return self._runner.run(coroutine)

    def _call(self, action: Action) -> StepResult:
        function, given, keywords = self._function(), action.value, self._keywords(action.value)
        if action.name == "chat" and self.input is not None:
            given = fill(self.input, {**self.scene.values, "chat": given})
        if action.name in langgraph.RESUMING:
            given = self._as_graph(action.name).command(action, keywords)
        elif self._graph and action.name == "chat" and self.input is None:
            given = self._graph.input_for(given)
        keywords = self._graph.on_thread(keywords) if self._graph else keywords
        for name, path in self.carry.items() if self._previous is not _NOTHING else ():
            keywords[name] = self._value_at(self._previous, path, "carry")
        arguments = () if _holds_chat(self.kwargs) else (given,)
        self._previous = returned = self._settled(function(*arguments, **keywords), is_turn=True)
        result = self.answer(returned)
        if self._graph:
            picks_reply = self.output is None and action.name != "input"
            return self._graph.result(result, keywords, picks_reply)
        return result

    def _keywords(self, message: Any) -> dict[str, Any]:
        filled = fill(self.kwargs, {**self.scene.values, "chat": message})
        return {**filled, **self._objects}

    def _function(self) -> Callable[..., Any]:
        function = _attribute(self._object(), self.method, "method") if self.method else self._named
        self._graph = self._graph or langgraph.CompiledGraph.behind(function, self._settled)
        return function

    def _object(self) -> Any:
        """Makes the object on first use, so that its model calls are checked like the others."""
        if self._kept is _NOTHING:
            made = self._settled(self._named(**fill(self.init, self.scene.values)))
            has_method = hasattr(made, str(self.method).partition(".")[0])
            if isinstance(made, AbstractAsyncContextManager) and not has_method:
                made = self.awaited(self._entered.enter_async_context(made))
            elif isinstance(made, AbstractContextManager) and not has_method:
                made = self._entered.enter_context(made)
            self._kept = made
        return self._kept

    def _as_graph(self, what: str) -> langgraph.CompiledGraph:
        self._function()
        if self._graph is None:
            advice = " Name the function that gives it, as the target's `state`." * (
                what == "state"
            )
            raise langgraph.NoGraph(f"{what}: {self.python} is not of a LangGraph graph.{advice}")
        return self._graph

    def _state(self) -> Any:
        if not self.state:
            return self._as_graph("state").values(self._keywords(None))
        if ":" not in self.state:
            return self._value_at(self._object(), self.state, "state")
        function = self.scene.function(self.state)
        takes_object = self.method and inspect.signature(function).parameters
        return self._settled(function(self._object()) if takes_object else function())

    def _value_at(self, owner: Any, path: str, key: str) -> Any:
        found = _attribute(owner, path, key)
        return self._settled(found()) if inspect.isroutine(found) else found

    def _leftovers(self) -> list[Leftover]:
        return self._left_in_process(self._runner.get_loop(), self._residents)

    def _let_run(self, seconds: float) -> None:
        self._runner.run(asyncio.sleep(seconds))  # the agent's own tasks run meanwhile

    def _cancel(self) -> bool:
        return self._turn is not None and self._turn.cancel()

    async def _awaited(self, work: Awaitable[Any], is_turn: bool) -> Any:
        if is_turn:
            self._turn = asyncio.current_task()
        return await work

    def _settled(self, result: Any, is_turn: bool = False) -> Any:
        """Awaits the result, and joins the pieces of a stream."""
        if inspect.isawaitable(result):
            result = self._runner.run(self._awaited(result, is_turn))
        if inspect.isasyncgen(result):
            pieces = self._runner.run(self._awaited(_gathered(result), is_turn))
        elif inspect.isgenerator(result):
            pieces = list(result)
        else:
            return result
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


def _holds_chat(data: Any) -> bool:
    return any(may_be_in(name, {"chat": None}) for name in names_in(data))


def _attribute(owner: Any, path: str, key: str) -> Any:
    """Follows a dotted name through attributes, and through the keys of a dict."""

    def inner(outer: Any, name: str) -> Any:
        if isinstance(outer, dict) and name in outer:
            return outer[name]
        if (found := getattr(outer, name, _NOTHING)) is _NOTHING:
            advice = did_you_mean(name, map(str, outer) if isinstance(outer, dict) else dir(outer))
            raise NoSuchAttribute(
                f"target.{key}: a {type(outer).__name__} has no '{name}'.{advice}"
            )
        return found

    return reduce(inner, path.split("."), owner)


async def _gathered(pieces: AsyncIterable[Any]) -> list[Any]:
    return [piece async for piece in pieces]
