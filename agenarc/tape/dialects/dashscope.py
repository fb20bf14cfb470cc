"""The dialect of Alibaba's DashScope API, whose messages are OpenAI's in another envelope."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

from agenarc._base.lenient import arguments_text, count, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest, halves
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.framing import ServerSentEvents, compact_json
from agenarc.tape.dialects.neutral import (
    Absence,
    ErrorReport,
    HostedCall,
    Message,
    Prompt,
    Reply,
    Usage,
)
from agenarc.tape.dialects.openai_chat import OpenAIChat
from agenarc.tape.dialects.stand_ins import SCRIPTED_MODEL, embedding_of, estimate_tokens

_CHAT = OpenAIChat("openai-chat")
_TEXT_PATH = "/services/aigc/text-generation/generation"
_MULTIMODAL_PATH = "/services/aigc/multimodal-generation/generation"
_UNFINISHED = "null"
_NO_CHOICES = Absence("an output without text or choices")
_CODES = {
    401: "InvalidApiKey",
    403: "AccessDenied",
    404: "ModelNotFound",
    429: "Throttling",
    503: "ModelUnavailable",
}


class NamedResults(ServerSentEvents):
    """Events as DashScope sends them. Its SDK knows an error only by the lines before the data."""

    def frame(self, event: Any) -> bytes:
        data = dict(event)
        status = data.pop("status_code", 200)
        head = "event:result\n" if status == 200 else f"event:error\nstatus:{status}\n"
        return f"{head}:HTTP_STATUS/{status}\ndata:".encode() + compact_json(data) + b"\n\n"


class DashScope(Dialect):
    path_end = (_TEXT_PATH, _MULTIMODAL_PATH)
    history_key = "input"
    kept_headers = ("x-dashscope-sse",)
    framing = NamedResults()
    noise_keys = frozenset({"usage", "request_id"})
    model_endpoints = r"/services/(?:aigc|embeddings|rerank)/.+|/api/v1/apps/[^/]+/completion$"
    account_endpoints = r"(?<=/api/v1)/(?:tokenizer|models)\b.*"
    address, address_variable = "https://dashscope.aliyuncs.com/api/v1", "DASHSCOPE_HTTP_BASE_URL"
    key_variables = ("DASHSCOPE_API_KEY",)

    def recognises(self, body: Json) -> bool:
        # Models that draw or speak share the multimodal path, and some take no messages.
        return not mapping(body.get("input")).keys().isdisjoint({"messages", "prompt"})

    def is_sent_by_sdk(self, headers: Mapping[str, str]) -> bool:
        return headers.get("user-agent", "").startswith("dashscope/")

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return self.is_sent_by_sdk(headers) or super().is_own_request(path, headers)

    def wants_stream(self, request: ProviderRequest) -> bool:
        headers = request.headers
        accepts_events = headers.get("accept") == self.framing.content_type
        return accepts_events or headers.get("x-dashscope-sse") == "enable"

    def choices_wanted(self, request: ProviderRequest) -> int:
        return count(_parameters(request).get("n")) or 1

    def tools_of(self, request: ProviderRequest) -> list[tuple[str, frozenset[str]]]:
        return super().tools_of(request._replace(body=_parameters(request)))

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        return _CHAT.chosen_tools(request._replace(body=_parameters(request)))

    def hidden_tools(self, request: ProviderRequest, reply: Reply, content: bytes) -> str | None:
        return _CHAT.hidden_tools(request._replace(body=_parameters(request)), reply, content)

    def matched_fields(self, request: ProviderRequest) -> Json:
        """Leaves streaming out, since not every tape holds the header that asks for it."""
        return request.body | ({"(multimodal)": True} if _is_multimodal(request) else {})

    def messages_of(self, body: Json) -> list[Message]:
        asked = mapping(body.get("input"))
        others = sorted(asked.keys() - {"messages", "prompt"})  # such as an older `history`
        messages = [Message("user", place=f"input.{key}", raw=asked[key]) for key in others]
        messages += (replace(m, place=f"input.{m.place}") for m in _CHAT.messages_of(asked))
        if (prompt := asked.get("prompt")) is not None:
            messages.append(Message("user", text_of(prompt), place="input.prompt", raw=prompt))
        return messages

    def read_item(self, item: Json, place: str) -> list[Message]:
        return _CHAT.read_item(item, place)

    def history_fault(self, prompt: Prompt) -> str | None:
        """Checks that calls are answered. A result without an id answers the next that waits."""
        messages, waiting = [], list[str]()
        for message in prompt.messages:
            if message.role != "tool":
                waiting = [call.id for call in message.calls]
            elif waiting and not message.call_id:
                message = replace(message, call_id=waiting.pop(0))
            messages.append(message)
        return super().history_fault(replace(prompt, messages=tuple(messages)))

    def read_reply(self, body: Json) -> Reply:
        if not (choices := _choices_of(body)):
            return Reply(finish="stop", unread=(_NO_CHOICES,))
        return _with_envelope(_CHAT.read_reply({"choices": choices}), [body])

    def read_stream(self, events: list[Json]) -> Reply:
        choices: dict[int, list[Json]] = {}
        for choice in (choice for event in events for choice in _choices_of(event)):
            choices.setdefault(choice["index"], []).append(choice)
        deltas = [
            {"choices": [choice | {"delta": choice.get("message")}]}
            for pieces in choices.values()
            for choice in (pieces[-1:] if _repeat_each_other(pieces) else pieces)
        ]
        if not choices:
            is_broken = all("code" in event for event in events)
            return Reply(unread=() if is_broken else (_NO_CHOICES,))
        return _with_envelope(_CHAT.read_stream(deltas), events)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        choices = enumerate((reply, *reply.alternatives))
        return _envelope([_write_choice(c, index, request) for index, c in choices], reply, request)

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        is_incremental = bool(_parameters(request).get("incremental_output"))
        for index, choice in enumerate((reply, *reply.alternatives)):
            for position, piece in _pieces(choice, is_incremental):
                yield _envelope([_write_choice(piece, index, request, position)], reply, request)

    def write_error(self, status: int, message: str) -> Json:
        return self.write_report(ErrorReport(status, message))

    def write_report(self, error: ErrorReport) -> Json:
        usual = "InvalidParameter" if error.status < 500 else "InternalError"
        code = error.code or _CODES.get(error.status, usual)
        return {"code": code, "message": error.message, "request_id": "tape"}

    def write_broken_stream(
        self, reply: Reply, error: ErrorReport, request: ProviderRequest
    ) -> Iterator[Json]:
        yield from self.write_stream(reply, request)
        yield self.write_report(error) | {"status_code": error.status}

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        path = urlsplit(request.url).path
        if path.endswith("/services/embeddings/text-embedding/text-embedding"):
            asked = mapping(request.body.get("input")).get("texts")
            texts = [string(text) for text in (asked if isinstance(asked, list) else [asked])]
            size = count(_parameters(request).get("dimension")) or 1024
            rows = [
                {"text_index": i, "embedding": embedding_of(t, size)} for i, t in enumerate(texts)
            ]
            return _answer({"embeddings": rows}, {"total_tokens": estimate_tokens(texts)})
        if not self.is_sent_by_sdk(request.headers):
            return None
        if path.endswith("/tokenizer"):
            tokens = self.tokens_in(request)
            output = {"token_ids": list(range(tokens)), "tokens": [""] * tokens}
            return _answer(output, {"input_tokens": tokens})
        if method == "GET" and path.endswith("/models"):
            return _answer({"total": 1, "models": [{"model": SCRIPTED_MODEL}]}, {})
        return None

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        messages = [{"role": m.role, "content": m.text} for m in prompt.messages]
        body = {"model": prompt.model, "input": {"messages": messages}}
        return ProviderRequest(_TEXT_PATH, body | {"parameters": {"result_format": "message"}}, {})

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        variable = self.address_variable
        if recording and os.environ.get("DASHSCOPE_API_REGION") and not os.environ.get(variable):
            return {}  # only the SDK knows that region's address
        return {variable: f"{url}/api/v1"}

    def path_under(self, base: str, path: str) -> str:
        return (base or "/api/v1") + path.removeprefix("/api/v1")


def _parameters(request: ProviderRequest) -> Json:
    return mapping(request.body.get("parameters"))


def _is_multimodal(request: ProviderRequest) -> bool:
    return _MULTIMODAL_PATH in request.url


def _answer(output: Json, usage: Json, request_id: str = "tape") -> Json:
    return {"output": output, "usage": usage, "request_id": request_id}


def _choices_of(body: Json) -> list[Json]:
    """Gives a reply's choices in OpenAI's form, whichever `result_format` it has."""
    output = mapping(body.get("output"))
    choices = objects(output.get("choices"))
    if not choices and "text" in output:
        choices = [{"message": {"content": output["text"]}}]
    readable = []
    for position, choice in enumerate(choices):
        message = mapping(choice.get("message"))
        reason = choice.get("finish_reason") or output.get("finish_reason")
        readable.append(
            {
                "index": count(choice.get("index", position)),
                "message": message | {"content": text_of(message.get("content"), "")},
                "finish_reason": None if reason == _UNFINISHED else reason,
            }
        )
    return readable


def _repeat_each_other(pieces: list[Json]) -> bool:
    """Whether each event holds all that came before, as it does without `incremental_output`."""

    def said(piece: Json) -> list[str]:
        message = piece["message"]
        functions = (mapping(call.get("function")) for call in objects(message.get("tool_calls")))
        calls = "".join(string(f.get("name")) + string(f.get("arguments")) for f in functions)
        return [string(message.get("reasoning_content")), message["content"], calls]

    texts = [said(piece) for piece in pieces]
    pairs = (pair for before, after in pairwise(texts) for pair in zip(before, after, strict=True))
    # Parallel calls may read the same, but then each has its own id.
    ids = [[c.get("id") for c in objects(piece["message"].get("tool_calls"))] for piece in pieces]
    keeps_calls = all(after[: len(before)] == before for before, after in pairwise(ids))
    return keeps_calls and all(after.startswith(before) for before, after in pairs)


def _with_envelope(reply: Reply, events: list[Json]) -> Reply:
    """Adds what stands beside the choices: the usage, the id, and the tools that DashScope ran."""
    usage: Json = {}
    output: Json = {}
    for event in events:
        usage |= mapping(event.get("usage"))
        output |= {key: value for key, value in mapping(event.get("output")).items() if value}
    read = mapping(usage.get("prompt_tokens_details"))
    counts = Usage(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(read.get("cached_tokens")),
        count(read.get("cache_creation_input_tokens")),
        count(mapping(usage.get("output_tokens_details")).get("reasoning_tokens")),
    )
    counts = settled(counts, *(usage.get(f"{k}_tokens") for k in ("input", "output", "total")))
    found = objects(mapping(output.get("search_info")).get("search_results"))
    plugins = mapping(usage.get("plugins")).items()
    ran = {name: count(mapping(about).get("count")) for name, about in plugins}
    searches = min(ran.pop("search", 0), 100) or int(bool(found))
    hosted = (HostedCall("", "web_search", "{}", arguments_text(found) if found else None),)
    unread = [f"a run of the plugin {name}" for name, times in ran.items() if times]
    unread += ["a run of a tool in tool_info"] if "tool_info" in output else []
    reply_id = string(events[-1].get("request_id")) if events else ""
    return replace(
        reply, usage=counts, id=reply_id, hosted=hosted * searches, unread=(*reply.unread, *unread)
    )


def _pieces(reply: Reply, is_incremental: bool) -> Iterator[tuple[int, Reply]]:
    """Gives what each event says, with the position of its first call among the reply's."""
    thinking = "" if is_incremental else reply.thinking
    if reply.thinking:
        yield 0, Reply(thinking=reply.thinking)
    for number, chunk in enumerate(reply.chunks, 1):
        yield 0, Reply((chunk,) if is_incremental else reply.chunks[:number], thinking)
    if not is_incremental:
        if reply.finish or reply.calls:
            yield 0, reply
        return
    for position, call in enumerate(reply.calls):
        first, *rest = halves(call.arguments) or [""]
        yield position, Reply(calls=(replace(call, arguments=first),))
        for half in rest:
            yield position, Reply(calls=(replace(call, id="", name="", arguments=half),))
    if reply.finish:
        yield 0, Reply(finish=reply.finish)


def _write_choice(reply: Reply, index: int, request: ProviderRequest, first_call: int = 0) -> Json:
    parts = [{"text": reply.text}] if reply.text else []
    content = parts if _is_multimodal(request) else reply.text
    message: Json = {"role": "assistant", "content": content}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    for position, call in enumerate(reply.calls, first_call):
        function = ({"name": call.name} if call.name else {}) | {"arguments": call.arguments}
        written = {"index": position, "id": call.id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(written)
    return {"index": index, "message": message, "finish_reason": reply.finish or _UNFINISHED}


def _envelope(choices: list[Json], reply: Reply, request: ProviderRequest) -> Json:
    """Writes the form that was asked for. The default depends on the model, so that gets both."""
    form = "message" if _is_multimodal(request) else _parameters(request).get("result_format")
    output: Json = {"choices": choices} if form != "text" or reply.calls else {}
    if form != "message":
        first = choices[0]
        output |= {"text": first["message"]["content"], "finish_reason": first["finish_reason"]}
    tokens = reply.usage
    usage: Json = {"input_tokens": tokens.input, "output_tokens": tokens.output}
    usage["total_tokens"] = tokens.input + tokens.output
    if tokens.cached or tokens.cache_written:
        details = {"cached_tokens": tokens.cached}
        usage["prompt_tokens_details"] = details | {
            "cache_creation_input_tokens": tokens.cache_written
        }
    if tokens.reasoning:
        usage["output_tokens_details"] = {"reasoning_tokens": tokens.reasoning}
    return _answer(output, usage, reply.id)
