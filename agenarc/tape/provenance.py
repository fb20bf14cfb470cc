"""Tells what a model made up from what it was told."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from agenarc._base.text_edits import map_text
from agenarc.tape.dialects.neutral import Reply
from agenarc.tape.encoded_text import decoded_texts
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.wire import decode_reply

_CONVERSATIONS_KEPT = 8


class Provenance:
    """Keeps what was said to the model and by it, in order. Who first said a value decides."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._said: list[tuple[bool, Any]] = []
        self._heard: set[int] = set()
        self._last: dict[str, Any] = {}
        """The latest value of each key, though a request in between did not have it."""
        self._histories: deque[tuple[str, list[Any]]] = deque(maxlen=_CONVERSATIONS_KEPT)
        self._is_made_up: dict[str, bool] = {}

    def hear(self, content: Any) -> Any:
        """Takes note of a request's body, and gives what of it the requests before did not have."""
        if isinstance(content, dict):
            last = self._last | self._latest_like(content)
            self._last = last | content
            changed = {key: value for key, value in content.items() if value != last.get(key)}
            content = changed | {
                key: self._unheard(_after_common_start(last[key], changed[key]))
                for key in HISTORY_KEYS
                if isinstance(changed.get(key), list) and isinstance(last.get(key), list)
            }
        self._said.append((False, content))
        return content

    def _latest_like(self, content: dict[str, Any]) -> dict[str, Any]:
        """Finds the histories that began as this request's do, where conversations take turns."""
        found = {}
        for key in HISTORY_KEYS:
            if isinstance(history := content.get(key), list) and history:
                alike = (h for h in self._histories if h[0] == key and h[1][0] == history[0])
                if earlier := next(alike, None):
                    found[key] = earlier[1]
                    self._histories.remove(earlier)
                self._histories.appendleft((key, history))
        return found

    def _unheard(self, items: list[Any]) -> list[Any]:
        """Leaves out the entries that it has been given before, as after a new system message."""
        new = [item for item in items if id(item) not in self._heard]
        self._heard.update(map(id, new))  # `_said` keeps them alive
        return new

    def hear_reply(self, reply: Reply) -> None:
        for call in reply.hosted:  # the provider's own tools told the model before it answered
            self._said += [(True, call.arguments), (False, call.result)]
        self._said.append((True, list(_own_words(reply))))

    def hear_more(self, texts: list[str], by_model: bool) -> None:
        """Takes note of what was said in another spelling, such as base64."""
        self._said += [(by_model, texts)] * bool(texts)

    def is_made_up(self, value: str) -> bool:
        """Whether a model said the value before anyone else had."""
        if value not in self._is_made_up:
            on_tape = next((turn for turn in self._on_tape if _holds(turn[1], value)), None)
            said = [(False, on_tape[0]), (True, on_tape[1]), *self._said] if on_tape else self._said
            first = next((by_model for by_model, data in said if _holds(data, value)), None)
            if first is None:
                return False
            self._is_made_up[value] = first
        return self._is_made_up[value]

    @cached_property
    def _on_tape(self) -> list[tuple[Any, Any]]:
        """What each turn asked and said. Its recording may not have known a value for a secret."""
        turns: list[tuple[Any, Any]] = []
        for turn in self._tape.turns:
            if not isinstance(turn, Exchange):
                turns.append((None, turn.model_dump(include={"say", "choices", "call", "think"})))
            elif reply := decode_reply(turn.response, turn.sent.dialect):
                turns.append((turn.sent.content, list(_own_words(reply))))
        return turns


def _after_common_start(old: list[Any], new: list[Any]) -> list[Any]:
    if new[: len(old)] == old:
        return new[len(old) :]
    return new[next((n for n, item in enumerate(new) if item != old[n]), len(new)) :]


def _own_words(reply: Reply) -> Iterator[Any]:
    """Leaves out what hosted tools returned, which is real."""
    for choice in (reply, *reply.alternatives):
        arguments = [call.arguments for call in (*choice.calls, *choice.hosted)]
        yield from (choice.text, choice.thinking, choice.refusal, *arguments)
        yield from decoded_texts([choice.text, *arguments])


def _holds(data: Any, value: str) -> bool:
    spellings, texts = {value, value.replace("\\", "\\\\").replace('"', '\\"')}, list[str]()
    spellings.add(value.replace("\n", "\\n"))

    def collect(text: str, key: str | None) -> str:
        texts.append(text)
        return text

    map_text(data, collect)
    return any(spelling in text for text in texts for spelling in spellings)
