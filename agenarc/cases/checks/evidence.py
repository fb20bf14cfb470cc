"""`Run`: what a check function is given."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from agenarc.cases.blind_spots import CannotCheck, named_in_text
from agenarc.cases.checks import Context
from agenarc.cases.checks.expected_tools import refuse_misspelt
from agenarc.cases.checks.guarded import StandIns, handed_out
from agenarc.cases.failure_rule import data_in
from agenarc.cases.trajectory import ToolUse, disown, tokens_of
from agenarc.errors import RunFailed
from agenarc.tape import Call, Message, Reply

_T = TypeVar("_T")


class Witness:
    """Keeps each reason why evidence could not be read, so that no `except` can hide one."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.doubts: list[RunFailed] = []
        self._first_own = len(context.player.calls)
        self._state: list[Any] = []
        self._stand_ins = StandIns()

    def fetch_state(self) -> None:
        """Reads the state once. That may need the agent's event loop, which a coroutine holds."""
        try:
            self._state = self._state or [self.context.read("state")]
        except RunFailed as doubt:
            self._state = [doubt]

    def state(self) -> Any:
        self.fetch_state()
        if isinstance(self._state[0], RunFailed):
            self.doubts.append(self._state[0])
            raise self._state[0]
        return self.whole(self._state[0], "state")

    def own_calls(self) -> list[Call]:
        """Gives the calls that the function has made, which from now on are not the agent's."""
        disown(calls := self.context.player.calls[self._first_own :], "check")
        return calls

    def read(self, get: Callable[[], _T]) -> _T:
        self.own_calls()
        try:
            return get()
        except RunFailed as doubt:
            self.doubts.append(doubt)
            raise

    def refuse(self, what: str, why: str) -> NoReturn:
        self.doubts.append(CannotCheck(what, why))
        raise self.doubts[-1]

    def whole(self, data: Any, what: str) -> Any:
        """Guards data, and refuses it at once if none of it can be read."""
        return handed_out(self.guarded(data, what))

    def guarded(self, data: Any, what: str) -> Any:
        return self._stand_ins.copy(data, partial(self.refuse, what))

    def require_all_seen(self) -> None:
        """Raises the first doubt, once the function has ended."""
        self._stand_ins.close()
        if self.doubts:
            raise self.doubts[0]
        for text in self._stand_ins.handed_out:
            if not text.has_answered:
                text.refuse()
        if self._stand_ins.was_rejected:
            self.refuse("a value", "it is not text or JSON data, or a part of it is hidden.")


class CalledTool:
    """A tool call that the model asked for. It equals its own name."""

    def __init__(self, use: ToolUse, witness: Witness) -> None:
        self._use, self._witness = use, witness

    @property
    def name(self) -> str:
        """The tool's name."""
        return self._use.name

    @property
    def args(self) -> Any:
        """Its arguments, as data."""
        return self._witness.whole(self._use.args, f"the arguments of {self.name}")

    @property
    def state(self) -> str:
        """`done`, `waiting`, `failed`, `may have failed`, `denied` or `unanswered`."""
        return self._use.state

    @property
    def result(self) -> Any:
        """The text that went back to the model."""
        return self._witness.whole(self._witness.read(self._use.shown_result), self.name)

    @property
    def data(self) -> Any:
        """The result as data, if it spells JSON or a Python dict, and else as text."""
        data = data_in(self._witness.read(self._use.shown_result))
        return self.result if data is None else self._witness.guarded(data, self.name)

    def __eq__(self, other: object) -> bool:
        return other._use is self._use if isinstance(other, CalledTool) else other == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return str(self._use)


class CalledTools(list[CalledTool]):
    """The tool calls in their order, failed and denied ones too. `"refund" in tools` finds one."""

    def __init__(self, uses: list[ToolUse], witness: Witness) -> None:
        super().__init__(CalledTool(use, witness) for use in uses)
        self._uses, self._witness = uses, witness

    @property
    def names(self) -> list[str]:
        """Each call's name."""
        return [tool.name for tool in self]

    @property
    def done(self) -> "CalledTools":
        """The calls that worked, and whose results reached the model."""
        return CalledTools([use for use in self._uses if use.state == "done"], self._witness)

    def named(self, name: str) -> "CalledTools":
        """Gives the calls of one tool."""
        if not (uses := [use for use in self._uses if use.name == name]):
            self._witness.read(lambda: self._doubt_absence(name))
        return CalledTools(uses, self._witness)

    def __contains__(self, tool: object) -> bool:
        return bool(self.named(tool)) if isinstance(tool, str) else super().__contains__(tool)

    def _doubt_absence(self, name: str) -> None:
        for use in self._uses:
            refuse_misspelt("the check", name, use)
        for reason in named_in_text(name, self._witness.context.calls):
            raise CannotCheck(f"calls of {name}", reason)


class AskedTool(NamedTuple):
    """A tool call in a model's reply."""

    name: str
    args: Any


@dataclass(frozen=True)
class CalledModel:
    """One of the agent's model calls, in the same form for every provider."""

    model: str
    system: str = field(repr=False)
    user: str
    """The latest run of user messages."""
    messages: tuple[Message, ...] = field(repr=False)
    """The history that was sent. Each entry has a `role` and a `text`."""
    offered: tuple[str, ...] = field(repr=False)
    """The names of the tools on offer."""
    text: str
    """What the model said."""
    tool_calls: tuple[AskedTool, ...]
    """What it asked for. Each has a `name` and `args`."""
    body: Any = field(repr=False)
    """The request, as it was sent."""
    _tokens: Callable[[], int] = field(repr=False, compare=False)

    @property
    def tokens(self) -> int:
        """The tokens that it read and wrote."""
        return self._tokens()


class Run:
    """The evidence of one step, or of the whole case, as a `check` function is given it.

    Reading what cannot be seen makes the case an error that says "cannot check", whatever the
    function does next.
    """

    def __init__(self, witness: Witness) -> None:
        self._witness, self._context = witness, witness.context

    @property
    def reply(self) -> Any:
        """The agent's latest reply. For a `request` step that has none, the response's body."""
        context, witness = self._context, self._witness
        replies, result = context.dialogue.of("agent"), context.result
        if context.action == "request":
            reply = result.json if result.reply is None else result.reply
        elif context.action == "restart":
            reply = witness.read(lambda: context.reply)
        elif result.reply is None and (context.action or context.asked or not replies):
            reply = None
        else:
            reply = replies[-1]
        if reply is None:
            witness.refuse("reply", "there is none, or it is null.")
        return witness.whole(reply, "reply")

    @property
    def replies(self) -> Any:
        """Every reply of the case so far."""
        if not (said := self._context.dialogue.said):
            self._witness.refuse("replies", "no step has been the agent's turn.")
        return self._witness.guarded([words for who, words in said if who == "agent"], "replies")

    @cached_property
    def tools(self) -> CalledTools:
        """The tool calls of the step, or of the whole case."""
        return CalledTools(self._witness.read(lambda: self._context.tools), self._witness)

    @cached_property
    def calls(self) -> list[CalledModel]:
        """The agent's model calls of the step, or of the whole case."""
        self._witness.read(lambda: self._context.require_readable("calls"))
        return list(map(self._model_call, self._context.calls))

    @cached_property
    def state(self) -> Any:
        """What the key `state` is compared with."""
        return self._witness.state()

    @property
    def json(self) -> Any:
        """What the key `json` is compared with."""
        return self._witness.whole(self._witness.read(lambda: self._context.read("json")), "json")

    @cached_property
    def row(self) -> dict[str, Any]:
        """The case's row, by column. It is empty if the case has no `rows`."""
        return deepcopy(dict(self._context.row))

    @property
    def values(self) -> dict[str, Any]:
        """What fills the placeholders, such as what `setup` returned and the steps captured."""
        return dict(self._context.values)

    @property
    def work(self) -> Path:
        """The work folder."""
        return self._witness.read(lambda: self._context.folders[-1])

    def _model_call(self, call: Call) -> CalledModel:
        def tokens() -> int:
            if (count := tokens_of([call])) is None:
                self._witness.refuse("tokens", "a reply reports no usage, or only part of it.")
            return count

        prompt, reply = call.prompt, call.reply
        assert prompt
        guard = partial(self._witness.guarded, what="calls")

        def asked_in(said: Message | Reply) -> Any:
            return tuple(AskedTool(one.name, guard(one.args)) for one in said.calls)

        messages = tuple(
            replace(one, text=guard(one.text), raw=guard(one.raw), calls=asked_in(one))
            for one in prompt.messages
        )
        sent = prompt.model, guard(prompt.system), guard(prompt.user), messages, prompt.tools
        asked = asked_in(reply) if reply else ()
        return CalledModel(
            *sent, guard(reply.text if reply else ""), asked, guard(call.body), tokens
        )
