"""The LLM_Task node, which calls a model."""

import json
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from agenarc._base.documents import explain
from agenarc._base.text import shorten, unfenced
from agenarc._base.values import as_text, json_or_none
from agenarc.config import ConfigError, Provider
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.engine.events import ModelCalled, TextStreamed
from agenarc.engine.state import Inputs
from agenarc.errors import FileError, Halt, did_you_mean
from agenarc.operators.models.access import LEFT_THE_TAPE, Models, name_on_tape
from agenarc.operators.models.exchange import ChatMessage, Choice, ModelReply, ModelRequest

_RETRYABLE = ("rate_limit", "timeout", "connection_error", "api_error", "invalid_response")
_WHY_EMPTY = {
    **dict.fromkeys(("content_filter", "refusal"), "the provider's filter stopped it."),
    **dict.fromkeys(("length", "max_tokens"), "it ran out of max_tokens first."),
}
HOW_TO_GET_A_MODEL = (
    "To set up a provider, run `agenarc init`. To run without one, add `--tape NAME.tape.yaml`; "
    "each example has its tape beside it."
)


def _from_json(value: Any) -> Any:
    """Parses a setting that is text, as one from an `agrc://` file is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}.") from None


def _tools(tools: Any) -> list[dict[str, Any]]:
    """Takes each tool in its plain form, or as either protocol writes it."""
    tools = _from_json(tools)
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise ValueError("should be a list of objects with a name, a description and parameters.")
    plain = [dict(tool.get("function") or tool) for tool in tools]
    for position, tool in enumerate(plain):
        if not isinstance(tool.get("name"), str):
            raise ValueError(f"tool {position + 1} has no name.")
        tool.pop("type", None)
        schema = tool.pop("input_schema", {"type": "object", "properties": {}})
        tool.setdefault("parameters", schema)
    return plain


def _checked_schema(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    if not isinstance(schema := _from_json(schema), dict):
        raise ValueError("should be a JSON Schema object.")
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {error.message}.") from None
    return schema


class ProviderChoice(BaseModel):
    """A provider, and the model to ask it for."""

    model_config = ConfigDict(extra="forbid", defer_build=True, validate_by_name=True)

    name: str = Field(alias="provider")
    model: str | None = None


class LLMTask(Operator):
    """Calls a model, trying each provider in turn."""

    group = "Conversation"
    traits = Traits(
        inputs=("messages", "tools", "response_schema"),
        outputs=("response", "usage", "tool_calls", "parsed", "reasoning", "success", "error"),
        overlaps=True,
        effect=True,
        safe_to_repeat=True,
        calls_model=True,
    )

    class Settings(NodeSettings):
        provider: str | None = None
        providers: list[ProviderChoice] = Field(default_factory=list)
        model: str | None = Field(None, description="By default, the provider's own.")
        system_prompt: str = ""
        temperature: float | None = Field(None, ge=0)
        max_tokens: int | None = Field(None, ge=1)
        stream: bool = False
        tools: Annotated[list[dict[str, Any]], BeforeValidator(_tools)] = Field(
            default_factory=list, description="Each has a name, a description and parameters."
        )
        response_schema: Annotated[dict[str, Any] | None, BeforeValidator(_checked_schema)] = Field(
            None, description="A JSON Schema that the reply must meet."
        )

        @field_validator(
            "providers", mode="before", json_schema_input_type=list[str | ProviderChoice]
        )
        @classmethod
        def _read_providers(cls, providers: Any) -> Any:
            if not isinstance(providers, list):
                return providers
            return [{"provider": each} if isinstance(each, str) else each for each in providers]

    def inspect(self, site: Site) -> Traits:
        if not site.may_receive("messages"):
            site.warn("nothing is wired to 'messages', so it will fail if it runs.")
        return self.traits

    async def run(self, call: NodeCall) -> Outputs:
        return await _ask_in_turn(call, call.settings, call.inputs)

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs:
        kind = failure.kind if failure.kind.islower() else "unknown_error"
        error = {"type": kind, "message": failure.message, "retryable": kind in _RETRYABLE}
        nothing: Outputs = {"response": "", "usage": None, "tool_calls": [], "parsed": None}
        return nothing | {"success": False, "error": error}

    async def replay(self, call: NodeCall) -> None:
        if call.services.rewinds_tape:
            with suppress(NodeFailure):
                await self.run(call)


async def ask_model(call: NodeCall, messages: Any, /, **config: Any) -> Outputs:
    """Makes a model call for a script or a plugin, as an LLM_Task with this config would."""
    known = LLMTask.Settings.model_fields.keys() - NodeSettings.model_fields.keys()
    if unknown := min(config.keys() - known, default=None):
        problem = f"ask_model has no setting '{unknown}'.{did_you_mean(unknown, known)}"
        raise NodeFailure(problem, "validation_error")
    try:
        settings = LLMTask.Settings.model_validate(config)
    except ValidationError as error:
        raise NodeFailure(f"ask_model: {explain(error)}", "validation_error") from None
    messages = _messages(messages)
    if call.services.taped:
        given = settings.model_dump(exclude_unset=True, exclude_none=True)
        call.asked.append(deepcopy([messages, given]))
    outputs = await _ask_in_turn(call, settings, {"messages": messages})
    return {port: value for port, value in outputs.items() if port not in ("success", "error")}


async def ask_again(call: NodeCall) -> None:
    """Repeats a finished node's `ask_model` calls, if its run is resumed on a rewound tape."""
    for messages, config in call.asked if call.services.rewinds_tape else ():
        with suppress(NodeFailure):
            settings = LLMTask.Settings.model_validate(config)
            await _ask_in_turn(call, settings, {"messages": messages})


async def _ask_in_turn(call: NodeCall, settings: LLMTask.Settings, inputs: Inputs) -> Outputs:
    request = _request(settings, inputs)
    is_named = bool(settings.provider or settings.providers)
    failures: list[tuple[str, NodeFailure]] = []
    for provider in _providers(call, settings, request.messages):
        # With a tape it is named as a replay will name it, since later prompts may hold the name.
        as_on_tape = call.services.taped and not is_named
        name = name_on_tape(provider.base_url, provider.protocol) if as_on_tape else provider.name
        try:
            return await _ask(call, provider, request, name)
        except NodeFailure as failure:
            failures.append((provider.name, failure))
            if failure.kind == LEFT_THE_TAPE:
                break
    message = "; ".join(f"provider '{name}': {failure.message}" for name, failure in failures)
    raise NodeFailure(message, failures[-1][1].kind)


def _request(settings: LLMTask.Settings, inputs: Inputs) -> ModelRequest:
    tools, schema = inputs.get("tools"), inputs.get("response_schema")
    try:
        tools = settings.tools if tools is None else _tools(tools)
        schema = settings.response_schema if schema is None else _checked_schema(schema)
    except ValueError as error:
        raise NodeFailure(f"tools or response_schema: {error}", "validation_error") from None
    messages = _messages(inputs.get("messages"))
    if settings.system_prompt:
        messages.insert(0, {"role": "system", "content": settings.system_prompt})
    return ModelRequest(
        "", messages, settings.temperature, settings.max_tokens, settings.stream, tools, schema
    )


def _messages(given: Any) -> list[ChatMessage]:
    if given is None or given in ("", [], {}):
        problem = "nothing came in on 'messages'. Is the payload empty?"
        raise NodeFailure(problem, "validation_error")
    items = given if isinstance(given, list) else [given]
    if not any(isinstance(item, dict) and "role" in item for item in items):
        return [{"role": "user", "content": as_text(given)}]
    if not all(isinstance(item, dict) and "role" in item for item in items):
        raise NodeFailure("each of 'messages' needs a role and content.", "validation_error")
    return [item | {"content": _content(item.get("content"))} for item in items]


def _content(content: Any) -> Any:
    """Gives content that providers take: text or typed parts. Other data becomes JSON text."""
    parts = content if isinstance(content, list) else []
    are_typed = parts and all(isinstance(part, dict) and "type" in part for part in parts)
    return content if are_typed or content is None else as_text(content)


def _providers(
    call: NodeCall, settings: LLMTask.Settings, messages: list[ChatMessage]
) -> Iterable[Provider]:
    listed = [Choice(each.name, each.model or settings.model) for each in settings.providers]
    choices = listed or [Choice(settings.provider, settings.model)]
    models: Models = call.services.models
    try:
        return models.providers(choices, messages, call.warn)
    except (ConfigError, FileError) as error:
        message = f"Node '{call.step.id}' has no model to call. {error}\n{HOW_TO_GET_A_MODEL}"
        raise Halt(message) from None


async def _ask(call: NodeCall, provider: Provider, request: ModelRequest, name: str) -> Outputs:
    emit, place = call.run.emit, call.place
    temperature = provider.temperature if request.temperature is None else request.temperature
    request = request._replace(model=provider.model or "", temperature=temperature)
    called = ModelCalled(*place, provider.name, request.model, None, None, None)
    models: Models = call.services.models
    try:
        reply = await models.send(provider, request, lambda text: emit(TextStreamed(*place, text)))
        sent, received = reply.prompt_tokens, reply.completion_tokens
        called = called._replace(prompt_tokens=sent, completion_tokens=received)
        outputs = _read_reply(reply, request, name)
    except NodeFailure as failure:
        emit(called._replace(error=failure.message))
        raise
    emit(called)
    return outputs


def _read_reply(reply: ModelReply, request: ModelRequest, provider: str) -> Outputs:
    if not reply.text and not reply.tool_calls and (why := _WHY_EMPTY.get(reply.stop_reason or "")):
        raise NodeFailure(f"the reply is empty: {why}", "invalid_response")
    usage: dict[str, Any] = {"streaming": True}
    if not request.stream:
        sent, received = reply.prompt_tokens or 0, reply.completion_tokens or 0
        usage = {"prompt_tokens": sent, "completion_tokens": received}
        usage["total_tokens"] = sent + received
    calls = []
    for position, (given_id, name, arguments) in enumerate(reply.tool_calls):
        call_id = given_id or f"call_{len(request.messages)}_{position}"
        calls.append({"id": call_id, "name": name, "arguments": _arguments(name, arguments)})
    schema = request.response_schema
    parsed = _parsed(reply.text, schema) if schema is not None and not calls else None
    usage["provider"] = provider
    outputs = {"response": reply.text, "usage": usage, "tool_calls": calls, "parsed": parsed}
    if calls and reply.reasoning:
        outputs["reasoning"] = {"model": request.model, **reply.reasoning}
    return outputs | {"success": True, "error": None}


def _arguments(tool: str, text: str) -> dict[str, Any]:
    if isinstance(arguments := json_or_none(text or "{}"), dict):
        return arguments
    problem = f"the model called '{tool}' with arguments that are no JSON object"
    raise NodeFailure(f"{problem}: {shorten(text, 200)}", "invalid_response")


def _parsed(text: str, schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        value = json.loads(unfenced(text))
    except (ValueError, RecursionError):
        problem = f"the reply is not JSON: {shorten(text, 200)}"
        raise NodeFailure(problem, "invalid_response") from None
    # An empty registry keeps a $ref from being fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if error := best_match(validator.iter_errors(value)):
        problem = f"the reply breaks response_schema at {error.json_path}"
        raise NodeFailure(f"{problem}: {shorten(error.message, 300)}", "invalid_response")
    return value
