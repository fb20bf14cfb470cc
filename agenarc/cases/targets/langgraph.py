"""All that a Python target knows of LangGraph: a graph's input, thread, reply and interrupts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import takewhile
from typing import Any, Self

from agenarc._base.text import plural
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.targets import Action, StepResult
from agenarc.errors import AgenArcError, RunFailed

METHODS = ("invoke", "ainvoke", "stream", "astream")
RESUMING = ("confirm", "result", "resume")
OFFERS = (*RESUMING, "status", "state")
STATUSES = ("idle", "interrupted")

Keywords = dict[str, Any]


class NoGraph(AgenArcError):
    """The case asks of its target what only a graph with a checkpointer can do."""


@dataclass(frozen=True)
class CompiledGraph:
    """A compiled graph. Each method that reads it takes the keyword arguments of its calls."""

    compiled: Any
    is_async: bool
    settled: Callable[[Any], Any]

    @classmethod
    def behind(cls, function: Any, settled: Callable[[Any], Any]) -> Self | None:
        """Gives the graph whose method this is, if it is one."""
        owner = getattr(function, "__self__", None)
        kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(owner).__mro__}
        if ("langgraph", "Pregel") not in kinds:
            return None
        return cls(owner, function.__name__.startswith("a"), settled)

    def input_for(self, text: str) -> Any:
        """Makes a chat's text a message, if the graph has a list of them."""
        has_messages = "messages" in self.compiled.channels
        return {"messages": [{"role": "user", "content": text}]} if has_messages else text

    def on_thread(self, keywords: Keywords) -> Keywords:
        """Gives the calls a thread, if the checkpointer would lack one."""
        config = keywords.get("config") or {}
        chosen = config.get("configurable") or {}
        preset = (self.compiled.config or {}).get("configurable") or {}
        if not self.compiled.checkpointer or "thread_id" in {*chosen, *preset}:
            return keywords
        return keywords | {"config": config | {"configurable": chosen | {"thread_id": "case"}}}

    def command(self, action: Action, keywords: Keywords) -> Any:
        """Makes the input that goes on from where the graph was interrupted."""
        if action.args is not None:
            raise NoGraph("args: a graph takes what its interrupt asks for. Use a `resume` step.")
        snapshot, value = self._snapshot(keywords, action.name), action.value
        if not _is_interrupted(snapshot):
            raise RunFailed(f"there is nothing to {action.name}: the graph is not interrupted.")
        waiting = [one.id for task in snapshot.tasks for one in task.interrupts]
        if not waiting:
            if value is not True:
                raise RunFailed("the graph is at a breakpoint, which only `confirm: true` passes.")
            return None
        values = value if action.name == "result" else [value] * len(waiting)
        if len(values) != len(waiting):
            raise RunFailed(f"{plural(len(waiting), 'interrupt')} to answer, not {len(values)}.")
        resume = dict(zip(waiting, values, strict=True))
        return import_module("langgraph.types").Command(resume=resume)

    def result(self, given: StepResult, keywords: Keywords, picks_reply: bool) -> StepResult:
        """Finds the reply among the messages. A graph that waits need not have one yet."""
        if given.error and self.compiled.checkpointer and self.status(keywords) == "interrupted":
            return replace(given, error=None)
        messages = given.json.get("messages") if isinstance(given.json, dict) else None
        if not (picks_reply and isinstance(messages, list)):
            return given
        if not all(isinstance(one, dict) and "content" in one for one in messages):
            return given
        of_turn = takewhile(lambda one: _author(one) not in ("human", "user"), reversed(messages))
        last = next((one for one in of_turn if _author(one) in ("ai", "assistant")), None)
        return replace(given, reply=last and _text_of(last["content"]))

    def status(self, keywords: Keywords) -> str:
        """Says whether it waits to be resumed."""
        return STATUSES[_is_interrupted(self._snapshot(keywords, "status"))]

    def values(self, keywords: Keywords) -> Any:
        """Gives the state that the checkpointer has stored."""
        return self._snapshot(keywords, "state").values

    def _snapshot(self, keywords: Keywords, what: str) -> Any:
        if not self.compiled.checkpointer:
            problem = "the graph stores nothing. Compile it with a checkpointer."
            raise NoGraph(f"{what}: {problem}") if what in RESUMING else CannotCheck(what, problem)
        read = self.compiled.aget_state if self.is_async else self.compiled.get_state
        return self.settled(read(self.on_thread(keywords).get("config") or {}))


def _is_interrupted(snapshot: Any) -> bool:
    """A node that has raised is also yet to run, but waits for no answer."""
    has_failed = any(task.error for task in snapshot.tasks)
    return any(task.interrupts for task in snapshot.tasks) or bool(snapshot.next and not has_failed)


def _author(message: dict[str, Any]) -> Any:
    return message.get("role") or message.get("type")


def _text_of(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
