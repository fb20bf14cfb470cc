"""One call in each dialect through its official SDK, reduced to what the SDK made of the reply."""

import json

import anthropic
import httpx2
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support import NOWHERE, user

DIALECTS = ("openai-chat", "openai-responses", "anthropic")


def sdk_for(dialect, transport=None, url=NOWHERE, strict=False):
    options = {"api_key": "unused", "max_retries": 0, "_strict_response_validation": strict}
    if transport:
        options["http_client"] = httpx2.Client(transport=transport)
    if dialect == "anthropic":
        return anthropic.Anthropic(base_url=url, **options)
    return openai.OpenAI(base_url=f"{url}/v1", **options)


def offering(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


def converse(dialect, sdk, stream, text="Hi", model="m", **settings):
    """The reply's text and its tool calls."""
    if dialect == "anthropic":
        body = {"model": model, "max_tokens": 40, "messages": [user(text)], **settings}
        if not stream:
            return read_message(sdk.messages.create(**body))
        with sdk.messages.stream(**body) as events:
            return read_message(events.get_final_message())
    if dialect == "openai-responses":
        if not stream:
            return read_response(sdk.responses.create(model=model, input=text, **settings))
        if stream == "raw":  # llama.cpp leaves out fields that the SDK's helper needs
            events = sdk.responses.create(model=model, input=text, stream=True, **settings)
            return "".join(e.delta for e in events if e.type == "response.output_text.delta"), []
        with sdk.responses.stream(model=model, input=text, **settings) as events:
            return read_response(events.get_final_response())
    body = {"model": model, "messages": [user(text)], **settings}
    if not stream:
        return read_completion(sdk.chat.completions.create(**body))
    state = ChatCompletionStreamState()
    for chunk in sdk.chat.completions.create(**body, stream=True):
        if chunk.choices:
            state.handle_chunk(chunk)
    return read_completion(state.current_completion_snapshot)


def read_message(message):
    text = "".join(block.text for block in message.content if block.type == "text")
    return text, [(b.name, b.input) for b in message.content if b.type == "tool_use"]


def read_response(response):
    calls = [item for item in response.output if item.type == "function_call"]
    return response.output_text, [(call.name, json.loads(call.arguments)) for call in calls]


def read_completion(completion):
    message = completion.choices[0].message
    functions = [call.function for call in message.tool_calls or []]
    functions += filter(None, [message.function_call])
    return message.content or "", [(f.name, json.loads(f.arguments or "{}")) for f in functions]
