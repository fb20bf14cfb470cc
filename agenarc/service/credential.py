"""The credential whose model is a tape."""

import builtins
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from agentscope.credential import CredentialBase, CredentialFactory
from agentscope.model import ChatModelBase, ModelCard
from fastapi import HTTPException
from pydantic import ConfigDict, Field, model_validator

from agenarc.errors import AgenArcError
from agenarc.service.models import (
    CHAT_MODELS,
    MODELS_BY_DIALECT,
    TapeEmbeddingModel,
    chat_model_for,
)
from agenarc.tape import SCRIPTED_MODEL, Player, read_tape, tape_named

_registered: dict[str, Player] = {}
_by_credential: dict[tuple[str, str], Player] = {}
_lock = threading.Lock()


class CredentialRefused(AgenArcError, HTTPException):
    """A tape credential is not valid. As an HTTPException, it gives a 422 with the reason."""

    def __init__(self, reason: Exception) -> None:
        HTTPException.__init__(self, 422, str(reason))


@contextmanager
def registered(name: str, player: Player) -> Iterator[None]:
    """Gives this player to every credential that names this tape, inside the block."""
    with _lock:
        if name in _registered:
            raise AgenArcError(f"A player is already registered as '{name}'. Use another name.")
        _registered[name] = player
    try:
        yield
    finally:
        del _registered[name]


@contextmanager
def own_credential_types() -> Iterator[None]:
    """Lets apps in the block accept tape credentials, and ends with it the types that they add.

    AgentScope keeps types for the whole process, and a module loaded anew would clash with itself.
    """
    CredentialFactory.register_credential(TapeCredential)
    before = list(CredentialFactory._classes)
    try:
        yield
    finally:
        if CredentialFactory._classes != before:
            CredentialFactory._classes, CredentialFactory._adapter = before, None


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

    def get_chat_model_class(self) -> builtins.type[ChatModelBase]:  # type: ignore[override]
        """Gives the model class for the provider that this tape was recorded with."""
        player = self.player()
        if player is None or player.model is None:
            return MODELS_BY_DIALECT["openai-chat"]
        dialect, model = player.model
        if dialect not in MODELS_BY_DIALECT:
            raise AgenArcError(
                f"The tape '{self.tape}' speaks {dialect}, and a service's model speaks only "
                f"{', '.join(MODELS_BY_DIALECT)}. Record it again in one of those."
            )
        return chat_model_for(player, dialect, model)

    @classmethod
    def get_chat_model_classes(cls) -> list[builtins.type[ChatModelBase]]:
        return list(CHAT_MODELS)

    @classmethod
    def get_embedding_model_class(cls) -> builtins.type[TapeEmbeddingModel]:
        return TapeEmbeddingModel

    @classmethod
    def list_models(cls) -> list[ModelCard]:
        card = ModelCard(
            name=SCRIPTED_MODEL,
            label="AgenArc tape",
            status="active",
            context_size=128_000,
            output_size=8192,
            parameter_schema=MODELS_BY_DIALECT["openai-chat"].Parameters.model_json_schema(),
            parameters_overrides={},
        )
        return [card]

    def player(self) -> Player | None:
        """Gives this credential's player, or None if it is in another process at AGENARC_TAPE_URL.

        The service rebuilds credentials for every turn, so players are kept here, by id.
        """
        with _lock:
            if self.tape in _registered:
                return _registered[self.tape]
            key, path = (self.id, self.tape), tape_named(self.tape)
            if os.environ.get("AGENARC_TAPE_URL"):
                return None
            if key not in _by_credential:
                # Nobody will read this ledger, so a drift has to fail its turn.
                _by_credential[key] = Player(read_tape(path), path, plays_drift=False)
            return _by_credential[key]
