"""Catches a misspelt setting, which AgentScope would drop without a word."""

from typing import Any

from agentscope.app._router._schema import CreateAgentRequest, CreateSessionRequest
from pydantic import ValidationError, create_model

from agenarc._base.documents import format_mistake, mistakes_in
from agenarc.errors import AgenArcError

_SessionBody = create_model(
    "SessionBody", __base__=CreateSessionRequest, permission_mode=(Any, None)
)
_Bodies = create_model("Bodies", agent=CreateAgentRequest, session=_SessionBody)


def check_settings(agent: dict[str, Any], session: dict[str, Any]) -> None:
    """Refuses only unknown keys: `Session` adds the missing ones, and the service checks values."""
    settings = {"agent": agent, "session": session}
    try:
        _Bodies.model_validate(settings, extra="forbid")
    except ValidationError as error:
        mistakes = mistakes_in(error, settings, _Bodies)
        if unknown := [mistake for mistake in mistakes if mistake[1].startswith("unknown key")]:
            raise AgenArcError(" ".join(map(format_mistake, unknown))) from None
