"""The OpenAI chat completions protocol."""

from types import SimpleNamespace
from typing import Any

import openai as sdk

from agenarc.config import Habits
from agenarc.engine import NodeFailure
from agenarc.operators.models import exchange
from agenarc.operators.models.exchange import (
    ChatMessage,
    ModelReply,
    ModelRequest,
    ModelToolCall,
    OnText,
)
from agenarc.operators.models.habits import CALL_SIGNATURE
from agenarc.operators.models.schemas import is_for_an_object

Client = sdk.AsyncOpenAI
HttpClient = sdk.DefaultAsyncHttpx2Client


async def send(
    client: Client, request: ModelRequest, habits: Habits, on_text: OnText
) -> ModelReply:
    answer = await client.chat.completions.create(**_parameters(request, habits))
    if request.stream:
        async with answer:
            if (whole := await exchange.unstreamed(answer.response)) is None:
                return await _read_stream(answer, on_text)
        answer = sdk.types.chat.ChatCompletion.construct(**whole)
    if not getattr(answer, "choices", None) or answer.choices[0].message is None:
        raise exchange.not_a_reply(answer)
    reader = _ReplyPieces()
    if (text := reader.add(answer.choices[0].message)) and request.stream:
        on_text(text)
    return reader.reply(answer.usage, answer.choices[0].finish_reason)


def _parameters(request: ModelRequest, habits: Habits) -> dict[str, Any]:
    parameters: dict[str, Any] = {"model": request.model, "messages": []}
    if request.temperature is not None:
        parameters["temperature"] = request.temperature
    if request.max_tokens:
        parameters[str(habits.token_limit)] = request.max_tokens
    if request.stream:
        parameters |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        parameters["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    messages = request.messages
    if (schema := request.response_schema) is not None:
        is_object = is_for_an_object(schema)
        if habits.schemas == "as_written" or (habits.schemas == "restricted" and is_object):
            named = {"name": "response", "schema": schema}
            parameters["response_format"] = {"type": "json_schema", "json_schema": named}
        else:
            messages = exchange.asking_for(schema, messages)
            if is_object:
                parameters["response_format"] = {"type": "json_object"}
    parameters["messages"] = [_message(message, request.model, habits) for message in messages]
    return parameters


def _message(given: ChatMessage, model: str, habits: Habits) -> ChatMessage:
    message, reasoning = exchange.apart_from_reasoning(given, model)
    if message["role"] == "developer" and not habits.knows_developer:
        message["role"] = "system"
    if isinstance(message["content"], list):
        message["content"] = [_part(part) for part in message["content"]]
    if (calls := message.get("tool_calls")) and habits.reasoning != "refused":
        if habits.reasoning == "required":
            message.setdefault("reasoning_content", "")
        message |= reasoning.get("fields", {})
        if signed := reasoning.get("signatures"):
            message["tool_calls"] = [
                call | {CALL_SIGNATURE: signature} if signature else call
                for call, signature in zip(calls, [*signed, *[None] * len(calls)], strict=False)
            ]
    return message


def _part(part: dict[str, Any]) -> dict[str, Any]:
    """Converts an image or a document that is written as Anthropic takes it."""
    source = part.get("source")
    if part["type"] not in ("image", "document") or not isinstance(source, dict):
        return part
    if source.get("type") == "text":
        return {"type": "text", "text": source.get("data")}
    url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
    if part["type"] == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    file = {"filename": part.get("title") or "document.pdf", "file_data": url}
    return {"type": "file", "file": file}


async def _read_stream(chunks: Any, on_text: OnText) -> ModelReply:
    reader = _ReplyPieces()
    usage = stop_reason = None
    async for chunk in chunks:
        usage = chunk.usage or usage
        for choice in chunk.choices or ():
            stop_reason = choice.finish_reason or stop_reason
            if choice.delta and (text := reader.add(choice.delta)):
                on_text(text)
    if not stop_reason:
        raise exchange.cut_short()
    return reader.reply(usage, stop_reason)


class _ReplyPieces:
    """Puts a reply together from one message, or from a stream's pieces of one."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._calls: list[ModelToolCall] = []
        self._open_calls: dict[int, int] = {}
        self._signatures: dict[int, Any] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._details: list[dict[str, Any]] = []

    def add(self, piece: Any) -> str:
        """Takes in a piece, and returns its text."""
        content = piece.content
        if isinstance(content, list):  # Mistral's reasoning models send typed parts.
            content = "".join(part["text"] for part in content if part["type"] == "text")
        self._texts.append(text := content or piece.refusal or "")
        for part in piece.tool_calls or ():
            self._add_to_call(part)
        if piece.function_call:  # the protocol's older form, which has no id
            self._add_to_call(SimpleNamespace(id="", index=0, function=piece.function_call))
        if extra := piece.model_extra:
            for field in ("reasoning_content", "reasoning"):
                if isinstance(extra.get(field), str):
                    self._thoughts.setdefault(field, []).append(extra[field])
            for detail in extra.get("reasoning_details") or ():
                self._add_detail(detail)
        return text

    def _add_to_call(self, part: Any) -> None:
        function, index = part.function, getattr(part, "index", None)
        name, arguments = (function.name, function.arguments or "") if function else ("", "")
        place = self._open_calls.get(index or 0)
        # Some servers send each call whole, with no index or all with the same one.
        if place is None or (name and (index is None or part.id not in self._ids_at(place))):
            place = self._open_calls[index or 0] = len(self._calls)
            self._calls.append(ModelToolCall("", "", ""))
        call = self._calls[place]
        self._calls[place] = ModelToolCall(
            call.id or part.id, call.name or name, call.arguments + arguments
        )
        if signature := getattr(part, CALL_SIGNATURE, None):
            self._signatures[place] = signature

    def _ids_at(self, place: int) -> tuple[str | None, ...]:
        return None, "", self._calls[place].id

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """Joins the pieces in which OpenRouter streams one block of reasoning."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            text = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: text}
        else:
            self._details.append(dict(detail))

    def reply(self, usage: Any, stop_reason: str | None) -> ModelReply:
        if not all(call.name for call in self._calls):
            raise NodeFailure("the answer is malformed: a call names no tool.", "invalid_response")
        fields: dict[str, Any] = {name: "".join(texts) for name, texts in self._thoughts.items()}
        if self._details:
            fields = {"reasoning_details": self._details}  # They hold the text as well.
        reasoning: dict[str, Any] = {"fields": fields} if any(fields.values()) else {}
        if self._signatures:
            reasoning["signatures"] = list(map(self._signatures.get, range(len(self._calls))))
        sent, received = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
        return ModelReply("".join(self._texts), self._calls, sent, received, stop_reason, reasoning)
