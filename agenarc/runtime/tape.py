"""Puts a tape between a run and its providers."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from agenarc import tape as tapes  # its names load on first use, so a run with no tape pays nothing
from agenarc._base.secrets import (
    MIN_SECRET_LENGTH,
    REDACTED,
    SECRET_PLACEHOLDER,
    Secrets,
    may_name_a_secret,
)
from agenarc.config import Protocol, Provider
from agenarc.operators import (
    SCHEMA_DEMAND,
    ChatMessage,
    Choice,
    ProviderSource,
    habits_shown,
    name_on_tape,
)

_ENDPOINTS: dict[Protocol, str] = {"openai": "/chat/completions", "anthropic": "/v1/messages"}
_DIGITS_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


class TapeLink(NamedTuple):
    """Carries a run's model calls over an httpx2 transport. `TapeLink.of` makes one for a tape."""

    transport: Any
    player: "tapes.Player | None" = None
    providers: ProviderSource | None = None
    """Takes the place of the configured providers."""
    fixes_clock: bool = True
    """False for a transport that only watches live calls: scripts keep the real time and chance."""
    rewinds: bool = True
    """A resumed run gets its tape from the start. False if the player goes on from where it is."""
    recording: dict[str, Any] | None = None
    """What a stored run keeps of its recording, so that `agenarc resume` can go on with that."""
    catches_up: bool = False
    """It goes on with a stopped recording, so the run's earlier calls must reach it again."""

    @classmethod
    def of(
        cls,
        player: "tapes.Player",
        *,
        provider: Provider | None = None,
        fixes_clock: bool = True,
        rewinds: bool = True,
    ) -> "TapeLink":
        """Links a player, for which no provider need be set up, or a recorder.

        A recorder calls the providers that the nodes name, or else only `provider`.
        """
        providers: ProviderSource | None = None
        if not player.is_recording:
            providers = _RecordedProviders(player)
        elif provider:
            providers = lambda choices, messages: [provider]  # noqa: E731
        return cls(player.transport(), player, providers, fixes_clock, rewinds)

    @property
    def is_replay(self) -> bool:
        """Whether the tape answers, so that no provider is called."""
        return self.player is not None and not self.player.is_recording

    def identity(self) -> dict[str, str] | None:
        """What a stored run keeps of the tape that it played, to play it again on resuming."""
        if not (self.player and self.is_replay and self.rewinds):
            return None
        return {"path": str(self.player.path.resolve()), "digest": self.player.tape.digest}


@contextmanager
def open_tape(
    tape: Path | None,
    record_to: Path | None = None,
    tell: Callable[[str], None] = print,
    secrets: Secrets | None = None,
    allow_hosts: Iterable[str] = (),
    *,
    is_one_run: bool = False,
    resumed: Mapping[str, Any] | None = None,
) -> Iterator[TapeLink | None]:
    """Plays `tape`, or records to `record_to` and then says what became of the recording.

    Plugins and scripts are on the tape too, apart from their traffic to `allow_hosts`.
    `resumed` is the `TapeLink.recording` of a stopped run, whose recording is to go on.
    """
    record_to = Path(resumed["path"]) if resumed else record_to
    if not (path := tape or record_to):
        yield None
        return
    player = None
    try:
        player = (
            tapes.open_player(path, secrets=secrets) if tape else _recorder(path, secrets, resumed)
        )
        link = TapeLink.of(player)
        if isinstance(player, tapes.Recorder):
            # Only a run that is all of its recording may replace the tape when it is resumed.
            about = {
                "path": str(path.resolve()),
                "replaces": player.replaces if is_one_run else None,
            }
            link = link._replace(recording=about, catches_up=bool(resumed))
        with (
            tapes.ending(player),
            tapes.attached(player, intercept=False),
            tapes.sealed(player, allow_hosts, tapes.ALLOW_BY_OPTION),
        ):
            yield link
    finally:
        for line in filter(None, [player.outcome, *player.remarks] if player else []):
            tell(line)


def _recorder(
    path: Path, secrets: Secrets | None, resumed: Mapping[str, Any] | None
) -> "tapes.Recorder":
    adds = resumed is not None and resumed["replaces"] != tapes.read_old(path).tape.digest
    options = tapes.RecordingOptions(resumes=resumed is not None)
    return tapes.Recorder(path, missing=adds, secrets=secrets, options=options)


def environment_for(tape: TapeLink | None, allowed: Collection[str]) -> Mapping[str, str]:
    """The variables that a run reads. A replay needs none that its recording was made with."""
    if tape and allowed and isinstance(tape.providers, _RecordedProviders):
        return os.environ | tape.providers.variables(allowed)
    return os.environ


class NamingTransport:
    """Tells the tape which parts of a request came from `{{env.NAME}}`, so that it stores names.

    The header that says so goes no further than the tape.
    """

    def __init__(self, transport: Any, names: Collection[str]) -> None:
        self._transport = transport
        values = {_placeholder_kind(name): os.environ.get(name, "") for name in names}
        self._values = {k: v for k, v in values.items() if len(v) >= MIN_SECRET_LENGTH}

    async def handle_async_request(self, request: Any) -> Any:
        if self._values:
            request.headers[tapes.MADE_HEADER] = json.dumps(self._values)
        return await self._transport.handle_async_request(request)


def _placeholder_kind(variable: str) -> str:
    return "env" + re.sub("[^a-z]", "", variable.lower().translate(_DIGITS_AS_LETTERS))


class _Recorded(NamedTuple):
    turn: int
    system: str
    last_text: str
    provider: Provider


class _RecordedProviders:
    """The providers of a played tape, which are the same whatever the user has configured.

    What a node leaves to its provider, such as the model, comes from the recording.
    """

    def __init__(self, player: "tapes.Player") -> None:
        self._player = player
        self._calls_seen = 0
        self._recorded: list[_Recorded] = []
        bodies: dict[Provider, list[dict[str, Any]]] = {}
        for index, turn in player.tape.exchanges.items():
            prompt = None if turn.sent.is_of_harness else turn.sent.prompt
            if prompt and prompt.messages and (provider := _provider_of(turn.sent)):
                last_text = prompt.messages[-1].text
                self._recorded.append(_Recorded(index + 1, prompt.system, last_text, provider))
                bodies.setdefault(_server_of(provider), []).append(turn.sent.content)
        self._habits = {key: habits_shown(sent, key.protocol) for key, sent in bodies.items()}
        self._unplayed = {recorded.turn: recorded for recorded in self._recorded}

    def variables(self, names: Collection[str]) -> dict[str, str]:
        """For each of these environment variables that is not set, what the tape has instead."""
        unset = [name for name in names if not os.environ.get(name)]
        turns = self._player.tape.exchanges.values() if unset else ()
        recorded = json.dumps([turn.sent.content for turn in turns])
        values = {}
        for name in unset:
            named = (m[0] for m in SECRET_PLACEHOLDER.finditer(recorded) if m[1] == name.upper())
            if (placeholder := f"<<tape:{_placeholder_kind(name)}:1>>") in recorded or (
                placeholder := next(named, "")
            ):
                values[name] = placeholder
            elif may_name_a_secret(name) and REDACTED in recorded:
                values[name] = REDACTED
        return values

    def __call__(self, choices: list[Choice], messages: list[ChatMessage]) -> Iterator[Provider]:
        if not self._recorded:
            return map(_for_a_script, choices)
        instructions = (m for m in messages if m["role"] in ("system", "developer"))
        system = "\n".join(str(message["content"]) for message in instructions)
        return self._as_recorded(choices, system, messages[-1]["content"])

    def _as_recorded(self, choices: list[Choice], system: str, text: str) -> Iterator[Provider]:
        """Follows the providers that the recording tried, and so passes over those it did not."""

        def unlikeness(recorded: _Recorded) -> tuple[bool, ...]:
            other_model = all(c.model not in (None, recorded.provider.model) for c in choices)
            return not _is_made_of(recorded.system, system), recorded.last_text != text, other_model

        tried: list[Provider] = []
        while choices:
            untried = [r for r in self._still_unplayed() if r.provider not in tried]
            likeliest = min(untried or self._recorded, key=unlikeness)
            if tried and (not untried or any(unlikeness(likeliest)[:2])):
                return
            tried.append(provider := likeliest.provider)
            fitting = [c for c in choices if c.model in (None, provider.model)] or choices
            choice = next((c for c in fitting if c.name == provider.name), fitting[0])
            # A node that names no provider may have tried several.
            choices = choices[choices.index(choice) + bool(choice.name) :]
            name, model = choice.name or provider.name, choice.model or provider.model
            habits = self._habits[_server_of(provider)]
            yield replace(provider, name=name, model=model, habits=habits)

    def _still_unplayed(self) -> list[_Recorded]:
        for call in self._player.calls[self._calls_seen :]:
            if call.turn and call.outcome != "miss":
                self._unplayed.pop(call.turn, None)
        self._calls_seen = len(self._player.calls)
        return list(self._unplayed.values())


def _server_of(provider: Provider) -> Provider:
    return replace(provider, temperature=None)


def _is_made_of(sent: str, system: str) -> bool:
    """Whether a recorded system text is this one, perhaps with a schema added for its provider."""
    return sent.partition(SCHEMA_DEMAND)[0].rstrip("\n") == system.rstrip("\n")


def _for_a_script(choice: Choice) -> Provider:
    name, model = choice.name or "openai", choice.model or tapes.SCRIPTED_MODEL
    if name.lower() == "anthropic":
        return Provider(name, tapes.TAPE_URL, "", model, None, "anthropic")
    return Provider(name, f"{tapes.TAPE_URL}/v1", "", model, None, "openai")


def _provider_of(sent: "tapes.Sent") -> Provider | None:
    """The provider that a recorded request went to. Only the tape ever sees its address."""
    for protocol, endpoint in _ENDPOINTS.items():
        if sent.url.endswith(endpoint):
            address, body = sent.url.removesuffix(endpoint), sent.content
            name = name_on_tape(address, protocol)
            return Provider(name, address, "", body.get("model"), body.get("temperature"), protocol)
    return None
