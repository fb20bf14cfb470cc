"""The credential whose model is a tape."""

import builtins
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from agentscope.credential import CredentialBase, OpenAICredential
from agentscope.model import ChatModelBase, OpenAIChatModel
from fastapi import HTTPException
from httpx2 import AsyncClient
from pydantic import ConfigDict, Field, SecretStr, model_validator

from agenarc.errors import AgenArcError
from agenarc.tape import Player
from agenarc.tape.folder import tape_named
from agenarc.tape.format import read_tape

_registered: dict[str, Player] = {}
_by_credential: dict[tuple[str, str], Player] = {}
_lock = threading.Lock()


class CredentialRefused(AgenArcError, HTTPException):
    """An HTTPException, so that the route answers 422 with the reason and not a bare 500."""

    def __init__(self, reason: Exception) -> None:
        HTTPException.__init__(self, 422, str(reason))


@contextmanager
def registered(name: str, player: Player) -> Iterator[None]:
    """Inside the block, every credential that names this tape gets this player."""
    with _lock:
        if name in _registered:
            raise AgenArcError(f"A player is already registered as '{name}'. Use another name.")
        _registered[name] = player
    try:
        yield
    finally:
        del _registered[name]


class TapeCredential(CredentialBase):
    """Plays a tape in place of a model provider."""

    model_config = ConfigDict(title="AgenArc tape", extra="forbid")

    type: Literal["tape"] = "tape"
    tape: str = Field(description="The tape's name: 'c1' plays c1.tape.yaml in the tape folder.")

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_clearly(cls, data: Any, handler: Any) -> Any:
        try:
            credential = handler(data)
            credential.player()
        except (AgenArcError, ValueError) as error:
            raise CredentialRefused(error) from None
        return credential

    @classmethod
    def get_chat_model_class(cls) -> builtins.type[ChatModelBase]:
        return TapeModel

    def player(self) -> Player:
        """The service rebuilds credentials for every turn, so the position is kept here, by id."""
        with _lock:
            if self.tape in _registered:
                return _registered[self.tape]
            key = (self.id, self.tape)
            if key not in _by_credential:
                path = tape_named(self.tape)
                _by_credential[key] = Player(read_tape(path), path)
            return _by_credential[key]


class TapeModel(OpenAIChatModel):
    """AgentScope's own OpenAI model, so that its real formatting and parsing run."""

    def __init__(self, credential: TapeCredential, model: str, **options: Any) -> None:
        client = AsyncClient(transport=credential.player().transport())
        super().__init__(
            OpenAICredential(api_key=SecretStr("tape"), base_url="http://tape.invalid/v1"),
            model,
            retry_delay=0,
            client_kwargs={"http_client": client, "max_retries": 0},
            **options,
        )
