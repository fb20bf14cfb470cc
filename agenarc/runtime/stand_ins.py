"""The providers of a played tape, which are the same whatever the user has configured."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from agenarc.config import Protocol, Provider
from agenarc.operators import ChatMessage, Choice, name_on_tape
from agenarc.runtime.variables import stand_in_values
from agenarc.tape import Player, Sent

# A reserved name that no resolver answers for. Requests to it never leave the process.
_NOWHERE = "http://tape.invalid"
_ENDPOINTS: dict[Protocol, str] = {"openai": "/chat/completions", "anthropic": "/v1/messages"}


class _Recorded(NamedTuple):
    turn: int
    system: str
    last_text: str
    provider: Provider


class StandIns:
    """What a node leaves to its provider, such as the model, comes from the recording."""

    def __init__(self, player: Player) -> None:
        self._player = player
        self._calls_seen = 0
        self._recorded = [
            _Recorded(index + 1, prompt.system, prompt.messages[-1].text, provider)
            for index, turn in player.tape.exchanges.items()
            if (prompt := turn.sent.prompt) and prompt.messages
            if (provider := _provider_of(turn.sent))
        ]
        self._unplayed = {recorded.turn: recorded for recorded in self._recorded}

    def variables(self, names: Collection[str]) -> dict[str, str]:
        """What stands for those of the flow's environment variables that are not set."""
        return stand_in_values(self._player.tape, names)

    def __call__(self, choices: list[Choice], messages: list[ChatMessage]) -> Iterator[Provider]:
        if not self._recorded:
            return map(_for_a_script, choices)
        system = "\n".join(str(m["content"]) for m in messages if m["role"] == "system")
        return self._as_recorded(choices, system, messages[-1]["content"])

    def _as_recorded(self, choices: list[Choice], system: str, text: str) -> Iterator[Provider]:
        """Follows the providers that the recording tried, and so passes over those it did not."""

        def unlikeness(recorded: _Recorded) -> tuple[bool, ...]:
            other_model = all(c.model not in (None, recorded.provider.model) for c in choices)
            return recorded.system != system, recorded.last_text != text, other_model

        tried: list[Provider] = []
        while choices:
            untried = [r for r in self._still_unplayed() if r.provider not in tried]
            likeliest = min(untried or self._recorded, key=unlikeness)
            if tried and (not untried or any(unlikeness(likeliest)[:2])):
                return
            tried.append(provider := likeliest.provider)
            choice = min(
                choices,
                key=lambda c: (c.model not in (None, provider.model), c.name != provider.name),
            )
            # A node that names no provider may have tried several.
            choices = choices[choices.index(choice) + bool(choice.name) :]
            name, model = choice.name or provider.name, choice.model or provider.model
            yield replace(provider, name=name, model=model)

    def _still_unplayed(self) -> list[_Recorded]:
        for call in self._player.calls[self._calls_seen :]:
            if call.turn and call.outcome != "miss":
                self._unplayed.pop(call.turn, None)
        self._calls_seen = len(self._player.calls)
        return list(self._unplayed.values())


def _for_a_script(choice: Choice) -> Provider:
    name, model = choice.name or "openai", choice.model or "tape"
    if name.lower() == "anthropic":
        return Provider(name, _NOWHERE, "", model, None, "anthropic")
    return Provider(name, f"{_NOWHERE}/v1", "", model, None, "openai")


def _provider_of(sent: Sent) -> Provider | None:
    """Its address is the recorded one, which only the tape's transport ever sees."""
    for protocol, endpoint in _ENDPOINTS.items():
        if sent.url.endswith(endpoint):
            address, body = sent.url.removesuffix(endpoint), sent.content
            name = name_on_tape(address, protocol)
            return Provider(name, address, "", body.get("model"), body.get("temperature"), protocol)
    return None
