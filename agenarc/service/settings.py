"""Catching a misspelt setting, which AgentScope would drop without a word."""

from collections.abc import Iterator
from typing import Any, get_args

from agentscope.app._router._schema import CreateAgentRequest, CreateSessionRequest
from pydantic import BaseModel

from agenarc.errors import AgenArcError, did_you_mean


def check_settings(agent: dict[str, Any], session: dict[str, Any]) -> None:
    problems = [
        *_unknown_keys("agent", agent, CreateAgentRequest),
        *_unknown_keys("session", session, CreateSessionRequest, "permission_mode"),
    ]
    if problems:
        raise AgenArcError(" ".join(problems))


def _unknown_keys(place: str, given: Any, model: type[BaseModel], *more: str) -> Iterator[str]:
    if not isinstance(given, dict) or model.model_config.get("extra") == "allow":
        return
    known = [*model.model_fields, *more]
    for key, value in given.items():
        if key not in known:
            advice = did_you_mean(key, known) or f" The keys here are: {', '.join(known)}."
            yield f"{place}: unknown key '{key}'.{advice}"
        elif field := model.model_fields.get(key):
            kinds = get_args(field.annotation) or [field.annotation]
            inner = [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]
            yield from _unknown_keys(f"{place}.{key}", value, inner[0]) if len(inner) == 1 else ()
