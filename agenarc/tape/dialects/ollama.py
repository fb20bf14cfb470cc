"""The dialects of Ollama's own API: chats, and completions of one prompt."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from agenarc._base.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.framing import JsonLines
from agenarc.tape.dialects.neutral import (
    Absence,
    Finish,
    Message,
    Prompt,
    Reply,
    ToolCall,
    Usage,
    role_of,
)
from agenarc.tape.dialects.stand_ins import (
    CREATED_AS_TEXT,
    SCRIPTED_MODEL,
    TAPE_HOST,
    embedding_of,
    estimate_tokens,
)

_PORT = 11434
_DETAILS = {"format": "gguf", "family": SCRIPTED_MODEL}
_LISTING = {"models": [{"name": SCRIPTED_MODEL, "model": SCRIPTED_MODEL, "details": _DETAILS}]}
_FIXED_ANSWERS: dict[str, Json] = {
    "tags": _LISTING,
    "ps": _LISTING,
    "version": {"version": "0.0.0"},
    "pull": {"status": "success"},
    "show": {
        "template": "{{ .Tools }}{{ .Prompt }}",
        "details": _DETAILS,
        "model_info": {f"{SCRIPTED_MODEL}.context_length": 131_072},
        "capabilities": ["completion", "tools", "thinking", "vision", "embedding"],
    },
}


class OllamaDialect(Dialect):
    """What Ollama's two protocols share: all but where the messages and the reply's text stand."""

    unmatched_keys = frozenset({"keep_alive"})
    framing = JsonLines()
    noise_keys = frozenset({"created_at", "prompt_eval_count", "eval_count"}) | {
        f"{part}_duration" for part in ("total", "load", "prompt_eval", "eval")
    }
    model_endpoints = r"/api/embed$"
    address, address_variable = f"http://127.0.0.1:{_PORT}", "OLLAMA_HOST"
    key_variables = ("OLLAMA_API_KEY",)

    @abstractmethod
    def _write_content(self, reply: Reply) -> Json:
        """Writes the fields that hold what the model says."""

    def is_sent_by_sdk(self, headers: Mapping[str, str]) -> bool:
        return headers.get("user-agent", "").startswith(("ollama-", "ollama/"))

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return self.is_sent_by_sdk(headers) or super().is_own_request(path, headers)

    def wants_stream(self, request: ProviderRequest) -> bool:
        return request.body.get("stream") is not False

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        return super().callable_tools(request) or set()

    def history_fault(self, prompt: Prompt) -> str | None:
        return None  # the model's template is given any history

    def read_reply(self, body: Json) -> Reply:
        message = mapping(body.get("message"))
        calls = _read_calls(message)
        finish: Finish = "tool_calls" if calls else "stop"
        if body.get("done_reason") == "length":
            finish = "length"
        is_known = not body.keys().isdisjoint({"message", "response", "done", "error"})
        read, written = body.get("prompt_eval_count"), body.get("eval_count")
        return Reply(
            chunks=(string(message.get("content") or body.get("response")),),
            thinking=string(message.get("thinking") or body.get("thinking")),
            calls=calls,
            usage=settled(Usage(count(read), count(written)), read, written),
            finish=finish if body.get("done") else None,
            unread=() if is_known else (Absence("a body without a message"),),
        )

    def read_stream(self, events: list[Json]) -> Reply:
        reply = super().read_stream(events)
        has_called = reply.calls and reply.finish == "stop"
        return replace(reply, finish="tool_calls") if has_called else reply

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        body = {"model": self.model_of(request), "created_at": CREATED_AS_TEXT}
        body |= self._write_content(reply)
        if not reply.finish:
            return body | {"done": False}
        reason = "length" if reply.finish == "length" else "stop"
        counts = {"prompt_eval_count": reply.usage.input, "eval_count": reply.usage.output}
        return body | {"done": True, "done_reason": reason, **counts}

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        yield from super().write_stream(replace(reply, calls=(), finish=None), request)
        if reply.finish and reply.calls:  # a call is sent whole or not at all
            yield self.write_reply(Reply(calls=reply.calls), request)
        if reply.finish:
            yield self.write_reply(Reply(usage=reply.usage, finish=reply.finish), request)

    def write_error(self, status: int, message: str) -> Json:
        return {"error": message}

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        address, body = urlsplit(request.url), request.body
        _, is_api, action = address.path.rpartition("/api/")
        model = string(body.get("model") or body.get("name"))
        is_addressed = address.netloc.endswith((f":{_PORT}", TAPE_HOST))
        # Any service may have an /api/tags.
        if not is_api or not (is_addressed or self.is_sent_by_sdk(request.headers) or model):
            return None
        size = count(body.get("dimensions")) or 768
        if action == "embeddings" and "prompt" in body:
            return {"embedding": embedding_of(string(body["prompt"]), size)}
        if action == "embed":
            asked = body.get("input")
            texts = [string(text) for text in (asked if isinstance(asked, list) else [asked])]
            vectors, tokens = [embedding_of(text, size) for text in texts], estimate_tokens(texts)
            return {"model": model, "embeddings": vectors, "prompt_eval_count": tokens}
        if model and address.path.endswith(self.path_end):  # with nothing to say, it loads a model
            return self.write_reply(Reply(finish="stop"), request) | {"done_reason": "load"}
        return _FIXED_ANSWERS.get(action)

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        """Asks for a chat, which any model that completes a prompt answers too."""
        messages = [{"role": m.role, "content": m.text} for m in prompt.messages]
        body = {"model": prompt.model, "messages": messages, "stream": False}
        return ProviderRequest("/api/chat", body, {})

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        litellm = {} if recording else {"OLLAMA_API_BASE": url}
        return super().environment(url, recording) | litellm


class OllamaChat(OllamaDialect):
    path_end = "/api/chat"
    history_key = "messages"

    def recognises(self, body: Json) -> bool:
        # A web app's own /api/chat names no model, or has messages made of `parts`.
        messages = objects(body.get("messages"))
        return bool(messages and string(body.get("model"))) and "parts" not in messages[0]

    def messages_of(self, body: Json) -> list[Message]:
        """Reads the history. A result that names no tool answers the next call that waits."""
        messages = super().messages_of(body)
        waiting: list[ToolCall] = []
        for index, message in enumerate(messages):
            if message.role != "tool":
                waiting = list(message.calls)
            elif waiting:
                call = next((call for call in waiting if message.answers(call)), waiting[0])
                waiting.remove(call)
                messages[index] = replace(message, name=message.name or call.name)
        return messages

    def read_item(self, item: Json, place: str) -> list[Message]:
        text = text_of(item.get("content"))
        if item.get("role") != "tool":
            return [Message(role_of(item), text, _read_calls(item))]
        name = string(item.get("tool_name") or item.get("name"))
        return [Message("tool", text, call_id=string(item.get("tool_call_id")) or None, name=name)]

    def request_fault(self, request: ProviderRequest) -> str | None:
        for index, message in enumerate(objects(request.body.get("messages"))):
            if isinstance(message.get("content"), list | dict):
                return (
                    f"messages[{index}].content is not text. Ollama rejects that: join its parts."
                )
            functions = (mapping(c.get("function")) for c in objects(message.get("tool_calls")))
            if any(isinstance(function.get("arguments"), str) for function in functions):
                return (
                    f"messages[{index}] has a call whose arguments are text. Ollama rejects that: "
                    "send them as an object."
                )
        return None

    def _write_content(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.thinking:
            message["thinking"] = reply.thinking
        if reply.calls:
            message["tool_calls"] = [_write_call(call) for call in reply.calls]
        return {"message": message}


class OllamaGenerate(OllamaDialect):
    path_end = "/api/generate"
    history_key = "prompt"
    system_key = "system"
    thread_keys = frozenset({"context"})

    def recognises(self, body: Json) -> bool:
        return bool(string(body.get("model")) and string(body.get("prompt")))

    def read_item(self, item: Json, place: str) -> list[Message]:
        return []  # the prompt is one text

    def _write_content(self, reply: Reply) -> Json:
        return {"response": reply.text} | ({"thinking": reply.thinking} if reply.thinking else {})


def _read_calls(message: Json) -> tuple[ToolCall, ...]:
    calls = []
    for call in objects(message.get("tool_calls")):
        function = mapping(call.get("function"))
        arguments = arguments_text(function.get("arguments") or {})
        calls.append(ToolCall(string(call.get("id")), string(function.get("name")), arguments))
    return tuple(calls)


def _write_call(call: ToolCall) -> Json:
    arguments: Any = mapping(call.args)  # Ollama can send nothing but an object
    function = {"name": call.name, "arguments": arguments}
    return ({"id": call.id} if call.id else {}) | {"function": function}
