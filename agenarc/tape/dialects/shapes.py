"""Tells a model call that no dialect reads from a request to an ordinary service."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from agenarc.tape.dialects.base import Json
from agenarc.tape.dialects.lenient import objects, string

# An SDK names itself after its client's class. OpenAI's Agents SDK puts its own name there.
_MODEL_SDK = re.compile(r"(?:\w*(?:OpenAI|Anthropic)\w*|Agents)/(?:Python|JS|JavaScript)\b")
_COMPLETION_KEYS = frozenset({"model", "n_predict", "max_tokens", "cache_prompt", "temperature"})


def _has_roles(body: Json) -> bool:
    messages = objects(body.get("messages"))
    return bool(messages) and all("role" in m and "parts" not in m for m in messages)


def _is_completion(body: Json) -> bool:
    return "prompt" in body and not _COMPLETION_KEYS.isdisjoint(body)


def _is_cohere_call(body: Json) -> bool:
    return "model" in body and (_has_roles(body) or "chat_history" in body or "prompt" in body)


def _is_generation(body: Json) -> bool:
    """Whether it is for Text Generation Inference or SGLang."""
    has_only_inputs = body.keys() <= {"inputs", "parameters", "stream"}
    return "sampling_params" in body or (has_only_inputs and bool(string(body.get("inputs"))))


_SHAPES: dict[str, Callable[[Json], bool]] = {
    r"/completions?": _is_completion,
    r"/v[12]/(?:chat|generate)": _is_cohere_call,
    r"/generate(?:_stream)?": _is_generation,
    r"/api/generate": lambda body: "model" in body and any(map(body.get, ("images", "system"))),
    r"/v1/responses": lambda body: isinstance(body.get("input"), str | list),
    r"/responses/compact": lambda body: "model" in body,
    r"/v1/messages": lambda body: _has_roles(body) and "max_tokens" in body,
}


@lru_cache(256)
def shapes_at(path: str) -> list[Callable[[Json], bool]]:
    """Gives the tests of a body that make a POST to this path a model call."""
    return [fits for end, fits in _SHAPES.items() if re.search(f"{end}/?$", path)]


def is_from_model_sdk(headers: Mapping[str, str]) -> bool:
    """Whether OpenAI's or Anthropic's SDK sent it. Other vendors' have x-stainless headers too."""
    return _MODEL_SDK.match(headers.get("user-agent", "")) is not None
