"""A player that gives an earlier playing's replies, or changed ones, whatever it is asked.

A tape answers only the requests that it knows. Once a reply has been changed, the agent sends
others, so an understudy goes by its place in the conversation instead.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from agenarc._base.secrets import Secrets
from agenarc.tape.dialects.neutral import Finish, Prompt, Reply, ToolCall, Usage
from agenarc.tape.file.exchange import TOOL_METHOD, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.file.turns import USER_DONE, USER_HEADER
from agenarc.tape.fresh_values import FreshValues
from agenarc.tape.ledger import Call, Ledger
from agenarc.tape.player import Player
from agenarc.tape.wire import Request, Response, encode_reply, rejection

Speaker = Literal["agent", "user", "harness"]
"""Who calls the model: the agent, a simulated user, or a judge, hook or check function."""

_AGAIN = "_again"
_TELLING_START = 60
_MOST_STOCK_REPLIES = 50


@dataclass(frozen=True)
class Cue:
    """One model call of a playing: how it is known again, and what it got."""

    scene: int
    """How many messages the agent had been sent by then."""
    speaker: Speaker
    part: tuple[str, ...]
    """Which of the agent's uses of a model it is, by its tools or else its instructions."""
    opening: tuple[str, str]
    """The instructions and the first question, which tell conversations apart."""
    asked: str
    form: tuple[str, bool]
    """Its dialect, and whether it streams."""
    reply: Reply | None
    """None for an error."""
    response: Response | None
    """None once the reply has been changed."""
    place: int
    """How many calls of any kind came before it."""
    turn: int
    ended: float | None

    def saying(self, reply: Reply) -> "Cue":
        """Gives the same cue with another reply."""
        finish: Finish = "tool_calls" if reply.calls else "stop"
        said = replace(reply, finish=finish, alternatives=())
        others = (said,) * len(reply.alternatives)
        return replace(self, reply=replace(said, alternatives=others), response=None)

    def repeating(self, call: ToolCall, at_once: bool) -> list["Cue"]:
        """Gives the cues that make one of its calls twice, in one reply or in two."""
        reply = self.reply
        assert reply
        again = replace(call, id=call.id and call.id + _AGAIN)
        if at_once:
            calls = (new for old in reply.calls for new in ((old, again) if old is call else [old]))
            return [self.saying(replace(reply, calls=tuple(calls)))]
        return [self, self.saying(replace(reply, chunks=(), calls=(again,), id=reply.id + _AGAIN))]


@dataclass(frozen=True)
class Lines:
    """All that an understudy needs to know of the playing that it stands in for."""

    cues: Sequence[Cue]
    heard: Sequence[str] = ()
    """The texts that the model was given, in which values that are new on each run first show."""
    values: Mapping[str, str] = field(default_factory=dict)
    """Further such values, by name."""
    parts: frozenset[tuple[str, ...]] = frozenset()
    """The agent's uses of a model in that playing, though a change may leave one no cue."""
    fresh: frozenset[str] | None = None
    """The words of `heard` that are new on each run. With None, any that differ are."""
    stock: str = "Okay, noted."
    """What the model says where no cue fits."""
    is_all_stock: bool = False
    """The stock reply is what this model would really say, to any question."""

    @classmethod
    def of(cls, player: Player, scenes: Sequence[int], values: Mapping[str, Any]) -> "Lines":
        """Reads a playing. `scenes` has the number of calls that came before each message."""
        cues, heard, scene = [], dict[str, None](), 0
        for number, call in enumerate(player.calls):
            while scene < len(scenes) and scenes[scene] <= number:
                scene += 1
            if (prompt := call.prompt) and call.turn:
                cues.append(_cue_of(player, call, prompt, scene, number))
                heard |= dict.fromkeys(_new_texts(prompt))
        texts = {name: value for name, value in values.items() if isinstance(value, str)}
        parts = frozenset(cue.part for cue in cues if cue.speaker == "agent")
        return cls(cues, list(heard), texts, parts)


class Understudy(Player):
    """Plays `lines` for model calls, and the tape for all else. Its turns need not be used."""

    def __init__(
        self, tape: Tape, path: Path, lines: Lines, values: Mapping[str, Any], secrets: Secrets
    ) -> None:
        super().__init__(tape, path, secrets=secrets, intervene=lambda call: None)
        self.unanswered = 0
        """How many of the harness's questions had no recorded answer."""
        self.has_stood_in = True
        """Some answer was not the tape's own, so its turns need not be used."""
        self.has_improvised = False
        """It answered a use of the model of which the first playing shows nothing."""
        self._lines, self._scene, self._is_aside, self._stock_replies = lines, 0, False, 0
        self._unplayed = list(lines.cues)
        self._fresh, self._values = FreshValues(lines.heard, lines.fresh), values

    def next_scene(self) -> None:
        """Notes that the agent is sent another message."""
        self._scene += 1

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Takes the block's model calls for the harness's, which get no made-up answers."""
        self._is_aside = True
        try:
            yield
        finally:
            self._is_aside = False

    @property
    def fresh(self) -> frozenset[str]:
        """The first playing's words that were others in this one."""
        return frozenset(self._fresh.learnt)

    @property
    def owes_calls(self) -> bool:
        """Whether a tool call that was due by now has not been made."""
        due = (cue for cue in self._unplayed if cue.scene <= self._scene)
        return any(cue.speaker == "agent" and cue.reply and cue.reply.calls for cue in due)

    @property
    def ledger(self) -> Ledger:
        return replace(super().ledger, unused={}) if self.has_stood_in else super().ledger

    def answer(self, request: Request) -> Response:
        if (prompt := request.prompt) and not request.over_limit():
            self.playback.scrubber.learn_later(request)
            call = self._perform(request, prompt)
        else:
            call = self._from_the_tape(request)
        self.calls.append(call)
        return call.response

    def _hear(self, prompt: Prompt) -> None:
        self._fresh.hear(_new_texts(prompt))

    def _perform(self, request: Request, prompt: Prompt) -> Call:
        self._hear(prompt)
        speaker = "harness" if self._is_aside else _speaker_of(request)
        if speaker == "user":
            cue = self._take([cue for cue in self._unplayed if cue.speaker == "user"])
            return self._say(request, cue, USER_DONE)
        if cue := self._asked_before(prompt):
            return self._say(request, cue)
        if speaker == "harness":
            self.unanswered += 1
            reason = "the tape has no answer to this question."
            return Call(request, rejection("miss", reason, request.dialect), "played")
        scene = [c for c in self._unplayed if c.speaker == "agent" and c.scene == self._scene]
        part, opening = _part_of(prompt), _opening_of(prompt)
        own = [cue for cue in scene if cue.part == part]
        same = [cue for cue in own if tuple(map(self._put_in, cue.opening)) == opening]
        if cue := self._take(same or own):
            return self._say(request, cue)
        return self._improvise(request, part)

    def _asked_before(self, prompt: Prompt) -> Cue | None:
        cues = (cue for cue in self._lines.cues if cue.speaker == "harness")
        alike = (cue for cue in cues if cue.part == _part_of(prompt))
        return next((cue for cue in alike if self._put_in(cue.asked) == prompt.user), None)

    def _take(self, cues: list[Cue]) -> Cue | None:
        if not cues:
            return None
        self._unplayed = [cue for cue in self._unplayed if cue is not cues[0]]
        return cues[0]

    def _improvise(self, request: Request, part: tuple[str, ...]) -> Call:
        """Gives again the answer with which this scene ends, or else the stock reply."""
        self._stock_replies += 1
        if self._stock_replies > _MOST_STOCK_REPLIES:
            reason = f"the agent asked {_MOST_STOCK_REPLIES} times more than it did on its tape."
            return Call(request, rejection("miss", reason, request.dialect), "played")
        agents = [cue for cue in self._lines.cues if cue.speaker == "agent"]
        is_known = part in self._lines.parts
        self.has_improvised |= not (is_known or self._lines.is_all_stock)
        answers = [
            cue
            for cue in agents
            if is_known and cue.scene == self._scene and cue.reply
            if is_final(cue.reply) and (cue.part == part or not cue.reply.calls)
        ]
        last = [cue for cue in answers if cue.part == part] or answers
        return self._say(request, last[-1] if last else None, self._lines.stock)

    def _say(self, request: Request, cue: Cue | None, otherwise: str = "") -> Call:
        if cue is None:
            reply = Reply((otherwise,), usage=Usage(1, 1), finish="stop", id="tape_stock")
            return Call(request, encode_reply(reply, request), "played", 1)
        if cue.ended is not None and (pace := self.playback.cursor.index.pace):
            pace.skip_to(cue.ended)
        said = cue.reply and self._as_of_now(cue.reply)
        is_as_before = said is None or (said is cue.reply and cue.form == _form_of(request))
        if cue.response and is_as_before:
            return Call(request, cue.response, "played", cue.turn)
        assert said
        return Call(request, encode_reply(said, request), "played", cue.turn)

    def _put_in(self, text: str) -> str:
        named = {old: self._values.get(name) for name, old in self._lines.values.items()}
        return self._fresh.put_in(text, named)

    def _as_of_now(self, reply: Reply) -> Reply:
        """Puts this run's ids into a reply. Gives the reply itself if it holds none."""
        calls = tuple(replace(call, arguments=self._put_in(call.arguments)) for call in reply.calls)
        text = self._put_in(reply.text)
        if calls == reply.calls and text == reply.text:
            return reply
        return replace(reply, calls=calls, chunks=(text,) if text else ())

    def _from_the_tape(self, request: Request) -> Call:
        """Plays a tool's or a server's turn, or else the likeliest one of the same tool or host."""
        cursor = self.playback.cursor
        if offer := cursor.find(request):
            call = cursor.advance(offer)
            call.response = replace(call.response, hold=None)  # it would wait for model turns
            return call
        sent, turns = cursor.view(request)[0], cursor.index.exchanges
        alike = [i for i, turn in turns.items() if _is_for_the_same(turn.sent, sent)]
        if not alike:
            return cursor.advance(cursor.explain(request))

        def unlikeness(index: int) -> tuple[bool, ...]:
            other = turns[index].sent
            return (
                other != sent,
                other.address.path != sent.address.path,
                index in cursor.index.used,
            )

        nearest = min(alike, key=unlikeness)
        return Call(request, turns[nearest].response, "played", nearest + 1)


CARRY_THE_REPLY = ("final_result", "generate_structured_output", "final_answer")
"""The tools through which pydantic-ai, AgentScope and smolagents receive a reply. Nothing runs."""


def is_final(reply: Reply) -> bool:
    """Whether a reply asks for no tool that does anything."""
    return all(call.name.startswith(CARRY_THE_REPLY) for call in reply.calls)


def _cue_of(player: Player, call: Call, prompt: Prompt, scene: int, place: int) -> Cue:
    request, (started, seconds) = call.request, player.timing_of(call)
    chunks = list(call.response.chunks)
    return Cue(
        scene,
        "harness" if call.maker else _speaker_of(request),
        _part_of(prompt),
        _opening_of(prompt),
        prompt.user,
        _form_of(request),
        call.reply if call.response.is_success else None,
        replace(call.response, chunks=chunks, hold=None, coming=None),
        place,
        call.turn or 1,
        None if started is None else started + (seconds or 0),
    )


def _speaker_of(request: Request) -> Speaker:
    if USER_HEADER in request.headers:
        return "user"
    return "harness" if request.is_of_harness else "agent"


def _part_of(prompt: Prompt) -> tuple[str, ...]:
    # Instructions may hold the state or the time, and mostly do so after their start.
    return tuple(sorted(prompt.tools)) or (re.sub(r"\S*\d\S*", "", prompt.system)[:_TELLING_START],)


def _opening_of(prompt: Prompt) -> tuple[str, str]:
    return prompt.system, next((m.text for m in prompt.messages if m.role == "user"), "")


def _form_of(request: Request) -> tuple[str, bool]:
    assert request.dialect
    return request.dialect.name, request.dialect.wants_stream(request.for_dialect)


def _new_texts(prompt: Prompt) -> Iterator[str]:
    yield prompt.system
    latest = takewhile(lambda message: message.role != "assistant", reversed(prompt.messages))
    news = (m for m in latest if m.role != "system" and not (m.call_id or "").endswith(_AGAIN))
    yield from reversed([message.text for message in news])


def _is_for_the_same(recorded: Sent, sent: Sent) -> bool:
    if recorded.method != sent.method or recorded.dialect:
        return False
    if sent.method == TOOL_METHOD:
        return recorded.url == sent.url
    return recorded.address.netloc == sent.address.netloc
