"""Our reading of real providers' replies against their SDKs', on the cassettes in a folder."""

import json
import os
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from agenarc.tape import read_cassette
from agenarc.tape.wire import decode_reply
from tests.tape.sdks import DIALECTS, read_completion, read_message, read_response, sdk_for

FOLDER = os.environ.get("AGENARC_CASSETTES")
CASSETTES = sorted(Path(FOLDER).glob("*/*.yaml")) if FOLDER else []

pytestmark = pytest.mark.skipif(not CASSETTES, reason="AGENARC_CASSETTES names no cassettes")


def as_anthropic_reads(sdk, stream):
    body = {"model": "m", "max_tokens": 9, "messages": []}
    if stream:
        with sdk.beta.messages.stream(**body) as events:
            message = events.get_final_message()
    else:
        message = sdk.beta.messages.create(**body)
    usage = message.usage
    cached = usage.cache_read_input_tokens or 0
    read = usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0)
    hosted = [b.name for b in message.content if b.type in ("server_tool_use", "mcp_tool_use")]
    return *read_message(message), hosted, (read, cached, read + usage.output_tokens)


def as_responses_reads(sdk, stream):
    response = sdk.responses.create(model="m", input="", stream=stream)
    if stream:
        response = [event.response for event in response if hasattr(event, "response")][-1]
    calls = (item for item in response.output if item.type.endswith("_call"))
    hosted = [getattr(c, "name", c.type[:-5]) for c in calls if c.type != "function_call"]
    usage = response.usage
    counts = usage and (
        usage.input_tokens,
        usage.input_tokens_details.cached_tokens,
        usage.total_tokens,
    )
    return *read_response(response), hosted, counts


def as_chat_reads(sdk, stream):
    completion = sdk.chat.completions.create(model="m", messages=[], stream=stream)
    if stream:
        chunks = list(completion)
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in (chunk for chunk in chunks if chunk.choices):
            delta = chunk.choices[0].delta
            if isinstance(delta.content, list):  # Mistral's thinking, which this SDK cannot join
                delta.content = "".join(part.get("text", "") for part in delta.content)
            state.handle_chunk(chunk)
        completion = state.current_completion_snapshot
        completion.usage = next((chunk.usage for chunk in chunks[::-1] if chunk.usage), None)
    usage = completion.usage
    cached = usage and usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens
    counts = usage and (usage.prompt_tokens, cached or 0, usage.total_tokens)
    return *read_completion(completion), [], counts


READERS = dict(zip(DIALECTS, (as_chat_reads, as_responses_reads, as_anthropic_reads), strict=True))


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("cassette", CASSETTES, ids=lambda path: path.stem)
def test_a_real_reply_reads_as_its_sdk_reads_it_and_its_request_is_not_refused(cassette):
    for turn in read_cassette(cassette).exchanges.values():
        dialect, response = turn.sent.dialect, turn.response
        if not dialect or dialect.name not in READERS or response.status != 200:
            continue
        assert dialect.request_fault(turn.sent.for_dialect) is None
        assert dialect.history_fault(turn.sent.prompt) is None

        reply = decode_reply(response, dialect)
        headers = {"content-type": response.headers.get("content-type", "application/json")}
        served = httpx2.Response(200, headers=headers, content=response.content)
        sdk = sdk_for(dialect.name, httpx2.MockTransport(lambda _, served=served: served))
        is_stream = response.framing(dialect) is not None
        if is_stream and not response.is_success:
            with pytest.raises((openai.APIError, anthropic.APIError)):
                READERS[dialect.name](sdk, is_stream)
            continue
        if reply.unread or not response.is_success:
            body = json.loads(response.content)
            assert body.get("status") == "queued" or not (body.get("choices") or body.get("output"))
            continue
        calls = [(call.name, call.args) for call in reply.calls]
        usage = reply.usage.total and (reply.usage.input, reply.usage.cached, reply.usage.total)
        ours = reply.text, calls, [call.name for call in reply.hosted], usage
        assert ours == READERS[dialect.name](sdk, is_stream)
