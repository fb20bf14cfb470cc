"""The dialect of Google's Gemini API, which Vertex AI speaks too."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any
from urllib.parse import unquote, urlsplit

from agenarc._base.lenient import (
    arguments_text,
    count,
    field,
    mapping,
    objects,
    snake_case,
    string,
    text_of,
)
from agenarc.tape.dialects import google_sign_in
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.gemini_reading import of_kind, read_call, read_events
from agenarc.tape.dialects.neutral import ErrorReport, Finish, Message, Prompt, Reply, Usage
from agenarc.tape.dialects.stand_ins import SCRIPTED_MODEL, embedding_of

_SIGNATURE = "dGFwZQ=="  # clients decode it, so it has to be base64
_FINISH_REASONS: dict[Finish | None, str] = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
    529: "UNAVAILABLE",
}
_MODEL_LIST = re.compile(r"(?:/v1(?:beta|alpha)?|/publishers/google)/models(?:/([^/:]+))?$")


class Gemini(Dialect):
    path_end = (":generateContent", ":streamGenerateContent")
    history_key = "contents"
    system_key = "systemInstruction"
    unmatched_keys = frozenset({"labels"})
    delta_keys = frozenset({"text"})
    json_text_keys = frozenset[str]()
    model_endpoints = (
        r"/models/[^/]+:(?:(?:streamG|g)enerateContent|co(?:unt|mpute)Tokens|embedContent"
        r"|batchEmbedContents|predictLongRunning)$|/v1(?:beta|alpha)/interactions$"
        r"|(?:/v1beta|/publishers/google)/models/[^/]+:predict$"  # any ML server has a :predict
        rf"|{google_sign_in.TOKEN_PATH}$"
    )
    account_endpoints = (
        r"(?:(?<=/v1)|(?<=/v1beta))/(?:models|files|cachedContents|batches|interactions)\b.*"
        r"|/publishers/google/models\b.*"
    )
    sdk_header = "x-goog-api-client"
    address = "https://generativelanguage.googleapis.com"
    address_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")

    def model_of(self, request: ProviderRequest) -> str:
        return model_and_verb(request)[0]

    def wants_stream(self, request: ProviderRequest) -> bool:
        return _asks_in_pieces(request) and "alt=sse" in urlsplit(request.url).query

    def choices_wanted(self, request: ProviderRequest) -> int:
        return count(field(mapping(field(request.body, "generationConfig")), "candidateCount")) or 1

    def tools_of(self, request: ProviderRequest) -> list[tuple[str, frozenset[str]]]:
        tools = []
        for tool in _listed(request.body.get("tools")):
            for about in _listed(field(tool, "functionDeclarations")):
                schema = mapping(about.get("parameters") or field(about, "parametersJsonSchema"))
                tools.append(
                    (string(about.get("name")), frozenset(mapping(schema.get("properties"))))
                )
            kinds = map(snake_case, tool)
            tools += ((kind, frozenset()) for kind in kinds if kind != "function_declarations")
        return tools

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        """Knows that a cache may hold tools, and that computer use has functions of its own."""
        names = {name for name, _ in self.tools_of(request)}
        return None if "computer_use" in names or field(request.body, "cachedContent") else names

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        config = mapping(field(mapping(field(request.body, "toolConfig")), "functionCallingConfig"))
        if string(config.get("mode")).upper() == "NONE":
            return set()
        names = field(config, "allowedFunctionNames")
        return set(map(string, names)) if names and isinstance(names, list) else None

    def messages_of(self, body: Json) -> list[Message]:
        if isinstance(only := body.get("contents"), dict):
            body = body | {"contents": [only]}
        messages = super().messages_of(body)
        if (system := body.get(place := "system_instruction")) is not None:
            messages.insert(0, Message("system", self.read_system(system), place=place, raw=system))
        return messages

    def read_system(self, system: Any) -> str:
        return string(system) or text_of(_listed(mapping(system).get("parts")))

    def read_item(self, item: Json, place: str) -> list[Message]:
        parts = _listed(item.get("parts"))
        results = [_read_result(result, place) for result in of_kind(parts, "functionResponse")]
        rest = [part for part in parts if field(part, "functionResponse") is None]
        if results and not rest:
            return results
        said = Message(
            "assistant" if item.get("role") in ("model", "assistant") else "user",
            text_of([part for part in rest if not part.get("thought")]),
            tuple(map(read_call, of_kind(rest, "functionCall"))),
            place=place,
            raw=item | {"parts": rest} if results else item,
        )
        return [*results, said]

    def history_fault(self, prompt: Prompt) -> str | None:
        """Counts the results of each turn's calls, as Gemini does. It pays no heed to their ids."""
        said = (message for message in prompt.messages if message.role != "system")
        calls, place = 0, ""
        for is_model, run in groupby(said, lambda message: message.role == "assistant"):
            turn = list(run)
            if is_model:  # a client may keep each event of a stream as an entry of its own
                calls, place = sum(len(message.calls) for message in turn), turn[0].place
                continue
            results = [message for message in turn if message.role == "tool"]
            if results and not calls:
                return (
                    f"{results[0].place} is a function response, but no function call comes before "
                    "it. Gemini rejects this history: send the turn that made the call first."
                )
            if len(results) != calls:
                return (
                    f"{place} has {calls} function call(s), and the next turn has {len(results)} "
                    "response(s). Gemini rejects this history: answer each call once."
                )
        return _signature_fault(prompt) if _checks_signatures(prompt.model) else None

    def read_reply(self, body: Json) -> Reply:
        return read_events([body], "stop")

    def read_stream(self, events: list[Json]) -> Reply:
        return read_events(events, None)

    def write_reply(self, reply: Reply, request: ProviderRequest) -> Any:
        choices = enumerate((reply, *reply.alternatives))
        body = self._envelope([self._candidate(c, i, request) for i, c in choices], reply, request)
        body["usageMetadata"] = _write_usage(reply.usage)
        return [body] if _asks_in_pieces(request) else body  # without alt=sse, a stream is a list

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Json]:
        endings = []
        for index, choice in enumerate((reply, *reply.alternatives)):
            pieces = [Reply(thinking=choice.thinking)] if choice.thinking else []
            pieces += (Reply((chunk,)) for chunk in choice.chunks if chunk)
            # The last words come with the finish, so that no event is without a part.
            last = pieces.pop() if pieces and reply.finish and not choice.calls else Reply()
            for piece in pieces:
                yield self._envelope([self._candidate(piece, index, request)], reply, request)
            ending = replace(choice, chunks=last.chunks, thinking=last.thinking)
            endings.append(self._candidate(ending, index, request))
        if reply.finish:
            usage = {"usageMetadata": _write_usage(reply.usage)}
            yield self._envelope(endings, reply, request) | usage

    def _envelope(self, candidates: list[Json], reply: Reply, request: ProviderRequest) -> Json:
        model = self.model_of(request)
        return {"candidates": candidates, "modelVersion": model, "responseId": reply.id}

    def _candidate(self, reply: Reply, index: int, request: ProviderRequest) -> Json:
        parts: list[Json] = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
        calls: list[Json] = [
            {"functionCall": ({"id": c.id} if c.id else {}) | {"name": c.name, "args": c.args}}
            for c in reply.calls
        ]
        reason = _FINISH_REASONS.get(reply.finish, "STOP")
        if not all(isinstance(call.args, dict) for call in reply.calls):
            calls, reason = [], "MALFORMED_FUNCTION_CALL"  # Gemini hands on no such call
        if calls and (reply.signature or _checks_signatures(self.model_of(request))):
            calls[0]["thoughtSignature"] = reply.signature or _SIGNATURE
        if reply.text or not (parts or calls):
            parts.append({"text": reply.text})
        candidate = {"content": {"role": "model", "parts": parts + calls}, "index": index}
        return candidate | ({"finishReason": reason} if reply.finish else {})

    def write_error(self, status: int, message: str) -> Json:
        return self.write_report(ErrorReport(status, message))

    def write_report(self, error: ErrorReport) -> Json:
        usual = "INVALID_ARGUMENT" if error.status < 500 else "INTERNAL"
        name = error.code or _STATUSES.get(error.status, usual)
        return {"error": {"code": error.status, "message": error.message, "status": name}}

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        body, verb = request.body, model_and_verb(request)[1]
        if method == "GET":
            path = urlsplit(request.url).path
            may_be_openais = "/v1/models" in path and not self.is_sent_by_sdk(request.headers)
            return None if may_be_openais else _list_models(path)
        if verb == "countTokens":
            asked = mapping(field(body, "generateContentRequest")) or body
            return {"totalTokens": self.tokens_in(request._replace(body=asked))}
        if verb == "embedContent":
            return {"embedding": _embed(self.read_system(body.get("content")), body)}
        if verb == "batchEmbedContents":
            batch = objects(body.get("requests"))
            return {"embeddings": [_embed(self.read_system(a.get("content")), a) for a in batch]}
        if verb == "predict" and "embedding" in self.model_of(request):
            settings = mapping(body.get("parameters"))
            texts = (string(instance.get("content")) for instance in objects(body.get("instances")))
            return {"predictions": [{"embeddings": _embed(text, settings)} for text in texts]}
        return None

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        contents = [
            {"role": "model" if m.role == "assistant" else "user", "parts": [{"text": m.text}]}
            for m in prompt.messages
            if m.role != "system"
        ]
        body = {"systemInstruction": {"parts": [{"text": prompt.system}]}, "contents": contents}
        return ProviderRequest(f"/v1beta/models/{prompt.model}:generateContent", body, {})

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        # Vertex's address depends on the location, so a recording leaves it to the client.
        vertex = {} if recording else {"GOOGLE_VERTEX_BASE_URL": url}
        return super().environment(url, recording) | vertex

    def placeholder_files(self) -> dict[str, str]:
        if google_sign_in.has_credentials(os.environ):
            return {}
        return {"GOOGLE_APPLICATION_CREDENTIALS": google_sign_in.placeholder_account()}

    def is_sign_in(self, url: str, content: str) -> bool:
        return google_sign_in.is_sign_in(url, content)

    def answer_sign_in(self, url: str) -> Json | None:
        return google_sign_in.answer(url)

    def address_for(self, path: str, headers: Mapping[str, str]) -> str | None:
        if "/publishers/" in path or "/locations/" in path:
            return os.environ.get("GOOGLE_VERTEX_BASE_URL")
        return super().address_for(path, headers)

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return self.is_sent_by_sdk(headers) or super().is_own_request(path, headers)

    def authorise(self, headers: dict[str, str], key: str) -> None:
        for name in ("authorization", "x-goog-api-key"):
            headers.pop(name, None)
        if key:
            headers["x-goog-api-key"] = key


def model_and_verb(request: ProviderRequest) -> tuple[str, str]:
    """Reads the `MODEL:VERB` with which the paths of Google's APIs end."""
    last = unquote(urlsplit(request.url).path.rstrip("/").rpartition("/")[2])
    model, colon, verb = last.rpartition(":")
    return (model, verb) if colon else ("", "")


def _asks_in_pieces(request: ProviderRequest) -> bool:
    return model_and_verb(request)[1] == "streamGenerateContent"


def _listed(value: Any) -> list[Json]:
    """Reads a list of objects. A request may give a single one bare."""
    return [value] if isinstance(value, dict) else objects(value)


def _read_result(result: Json, place: str) -> Message:
    """Reads a function's response. Clients wrap one that is no object, each under its own key."""
    response = mapping(result.get("response"))
    failed = response.keys() == {"error"} and bool(response["error"])
    value: Any = response
    if len(response) == 1 and response.keys() <= {"result", "output", "content", "return_value"}:
        (value,) = response.values()
    elif response.keys() == {"name", "content"} and response["name"] == result.get("name"):
        value = response["content"]
    call_id, name = string(result.get("id")) or None, string(result.get("name"))
    return Message("tool", arguments_text(value), (), call_id, failed, place, result, name)


def _checks_signatures(model: str) -> bool:
    return model.startswith("gemini-3") and "image" not in model


def _signature_fault(prompt: Prompt) -> str | None:
    """Checks the first call of each step since the user last spoke, as Gemini 3 does."""
    first_calls: list[Message] = []
    is_new_step = True
    for message in prompt.messages:
        if message.role == "user":
            first_calls = []
        if message.calls and is_new_step:
            first_calls.append(message)
        is_new_step = message.role != "assistant" or (is_new_step and not message.calls)
    for message in first_calls:
        parts = _listed(message.raw.get("parts"))
        if not field(next(p for p in parts if of_kind([p], "functionCall")), "thoughtSignature"):
            return (
                f"{message.place} calls '{message.calls[0].name}' without its thoughtSignature. "
                "Gemini 3 rejects this history: send the model's parts back as they came."
            )
    return None


def _write_usage(usage: Usage) -> Json:
    counts = {
        "promptTokenCount": usage.input,
        "candidatesTokenCount": usage.output - usage.reasoning,
        "totalTokenCount": usage.input + usage.output,
    }
    details = {"cachedContentTokenCount": usage.cached, "thoughtsTokenCount": usage.reasoning}
    return counts | {name: tokens for name, tokens in details.items() if tokens}


def _embed(text: str, settings: Json) -> Json:
    settings = mapping(field(settings, "embedContentConfig")) | settings
    return {"values": embedding_of(text, count(field(settings, "outputDimensionality")) or 768)}


def _list_models(path: str) -> Json | None:
    if not (found := _MODEL_LIST.search(path)):
        return None
    is_vertex = "/publishers/" in path
    name = f"{'publishers/google/' * is_vertex}models/{found[1] or SCRIPTED_MODEL}"
    model = {"name": name, "supportedGenerationMethods": ["generateContent", "countTokens"]}
    return model if found[1] else {"publisherModels" if is_vertex else "models": [model]}
