"""How providers of one protocol differ in what they accept."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from agenarc._base.lenient import objects
from agenarc.config import KNOWN_ADDRESSES, Habits, Protocol, Provider, ReasoningRule, SchemaForm
from agenarc.operators.models.schemas import is_for_an_object, restricted

REASONING_FIELDS = ("reasoning_content", "reasoning_details", "reasoning")
THOUGHT_BLOCKS = ("thinking", "redacted_thinking")
CALL_SIGNATURE = "extra_content"
"""Where Gemini signs a tool call."""

# What a server of one's own takes, such as llama.cpp, Ollama or vLLM.
_USUAL = Habits("max_tokens", "as_written", "as_given", knows_developer=False)
_OPENAI = Habits("max_completion_tokens", "restricted", "as_given", knows_developer=True)
_ANTHROPIC = _USUAL._replace(schemas="restricted")
_JSON_ONLY = _USUAL._replace(schemas="json_object")
_BY_NAME = {
    "dashscope": _JSON_ONLY,
    "deepseek": _JSON_ONLY._replace(reasoning="required"),
    "groq": _JSON_ONLY._replace(reasoning="refused"),
    "moonshot": _JSON_ONLY,
    "siliconflow": _JSON_ONLY,
    "zhipu": _JSON_ONLY,
}
_OPENAI_HOSTS = (".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")
_OPENAI_MODEL = re.compile(r"gpt-[5-9]|o\d")


def habits_of(provider: Provider) -> Habits:
    """Gives the habits that a provider states, and for the rest those of its maker."""
    stated = {key: value for key, value in provider.habits._asdict().items() if value is not None}
    return _of_maker(provider)._replace(**stated)


def _of_maker(provider: Provider) -> Habits:
    if provider.protocol == "anthropic":
        return _ANTHROPIC
    host = urlsplit(provider.base_url).hostname or ""
    if host.endswith(_OPENAI_HOSTS) or _OPENAI_MODEL.match(provider.model or ""):
        return _OPENAI
    by_host = (name for name in _BY_NAME if urlsplit(KNOWN_ADDRESSES[name]).hostname == host)
    return _BY_NAME.get(next(by_host, provider.name.lower()), _USUAL)


def habits_shown(bodies: Iterable[dict[str, Any]], protocol: Protocol) -> Habits:
    """Reads a provider's habits from the requests that it was sent, so that a replay repeats them.

    That also keeps a recording good when what is known of its provider changes.
    """
    bodies = list(bodies)
    messages = [m for body in bodies for m in objects(body.get("messages"))]
    return Habits(
        "max_completion_tokens"
        if any("max_completion_tokens" in body for body in bodies)
        else "max_tokens",
        _schemas_shown(bodies, protocol),
        _reasoning_shown([m for m in messages if m.get("role") == "assistant"]),
        any(message.get("role") == "developer" for message in messages),
    )


def _schemas_shown(bodies: list[dict[str, Any]], protocol: Protocol) -> SchemaForm:
    if protocol == "anthropic":
        forms = objects([each.get("format") for each in _fields(bodies, "output_config")])
        if not forms:
            return "json_object"
        schemas = (form.get("schema") for form in forms)
        return "restricted" if all(restricted(s) == s for s in schemas) else "as_written"
    forms = _fields(bodies, "response_format")
    if any(form.get("type") == "json_object" for form in forms):
        return "json_object"
    schemas = (each.get("schema") for each in _fields(forms, "json_schema"))
    return "restricted" if all(map(is_for_an_object, schemas)) else "as_written"


def _reasoning_shown(answers: list[dict[str, Any]]) -> ReasoningRule:
    with_calls = [answer for answer in answers if answer.get("tool_calls")]
    if with_calls and all("reasoning_content" in answer for answer in with_calls):
        return "required"
    for answer in answers:
        blocks, calls = objects(answer.get("content")), objects(answer.get("tool_calls"))
        if (
            not answer.keys().isdisjoint(REASONING_FIELDS)
            or any(block.get("type") in THOUGHT_BLOCKS for block in blocks)
            or any(CALL_SIGNATURE in call for call in calls)
        ):
            return "as_given"
    return "refused"


def _fields(holders: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    return objects([holder.get(key) for holder in holders])
