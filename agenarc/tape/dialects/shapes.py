"""The one rule that tells a model call which no dialect reads from a request to another service.

It decides both what must not reach a server on replay, and what a check cannot see into.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from agenarc._base.lenient import objects, string
from agenarc.tape.dialects.base import Json

# An SDK names itself after its client's class. OpenAI's Agents SDK puts its own name there.
_MODEL_SDK = re.compile(r"(?:\w*(?:OpenAI|Anthropic)\w*|Agents)/(?:Python|JS|JavaScript)\b")
_COMPLETION_KEYS = frozenset({"model", "n_predict", "max_tokens", "cache_prompt", "temperature"})
_SAMPLING_KEYS = frozenset({"max_tokens", "max_completion_tokens", "temperature", "top_p"})
_PROMPT_KEYS = frozenset({"messages", "prompt", "contents", "input", "inputs", "chat_history"})
_WRITES = re.compile(
    r"/(?:completions?|chat|generate(?:_stream)?|responses(?:/compact)?|interactions|batches"
    r"|threads(?:/[^/]+)?/runs|invoke(?:-with-response-stream)?|invocations|predictions)/?$"
    r"|:\w*(?:[gG]enerateContent|[pP]redict)$|/services/aigc/(?:text|multimodal)-"
    r"|/sessions/[^/]+/text$|/retrieveAndGenerate(?:Stream)?$"
)
_WRITES_NOTHING = re.compile(
    r"embed|count[-_]?tokens|input_tokens|tokeniz|moderations|rerank|/audio/|/images/|/api/show",
    re.IGNORECASE,
)
_APP_ROUTE = re.compile(
    r"/(?:chat|generate|invoke|invocations|predict(?:ions)?|interactions|batches)"
    r"(?:[/_-]stream)?/?$"
)
_TOKEN_COUNTS = re.compile(
    rb'"(?:(?:completion|output|generated)_tokens|outputTokens'
    rb'|\w*(?:generation|candidates)_?token_?count|eval_count|tokens_predicted)"\s*:\s*\d',
    re.IGNORECASE,
)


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


@lru_cache(256)
def is_writing_path(path: str) -> bool:
    """Whether some protocol has a model write at this path."""
    return bool(_WRITES.search(path) or shapes_at(path))


def is_from_model_sdk(headers: Mapping[str, str]) -> bool:
    """Whether OpenAI's or Anthropic's SDK sent it. Other vendors' have x-stainless headers too."""
    return _MODEL_SDK.match(headers.get("user-agent", "")) is not None


def has_model_shape(path: str, body: Json) -> bool:
    """Whether a POST is a model call by its path and its body, whoever serves it."""
    if any(fits(body) for fits in shapes_at(path)):
        return True
    return prompts_a_model(path, body) and not _APP_ROUTE.search(path)


def prompts_a_model(path: str, body: Json) -> bool:
    """Whether a POST names a model and prompts it, as one to an app's own route may do too."""
    if "model" not in body:
        return _has_roles(body) and not _SAMPLING_KEYS.isdisjoint(body)
    messages = objects(body.get("messages"))
    if any("parts" in message for message in messages) and _APP_ROUTE.search(path):
        return False  # as a chat page sends them to its app
    is_said = any("role" in item for item in objects(body.get("input")))
    has_prompt = is_said or any(map(body.get, ("messages", "contents", "prompt")))
    return bool(has_prompt or (is_writing_path(path) and any(map(body.get, _PROMPT_KEYS))))


def has_model_write(path: str, body: Json, is_for_provider: bool, answer: bytes) -> bool:
    """Whether a model wrote the `answer` to a POST. Counting tokens or embedding is not writing."""
    if _WRITES_NOTHING.search(path):
        return False
    has_path = is_writing_path(path)
    if (has_path and is_for_provider) or prompts_a_model(path, body):
        return True
    return (has_path or not _PROMPT_KEYS.isdisjoint(body)) and bool(_TOKEN_COUNTS.search(answer))
