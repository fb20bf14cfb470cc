"""A tool loop through each further provider's own SDK, reduced to what the SDK made of it."""

import json
from contextlib import closing
from functools import cache
from typing import NamedTuple

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}


class Said(NamedTuple):
    text: str
    calls: list
    tokens: tuple
    """Those read and those written."""


class Client:
    """One conversation with the provider at `url`."""

    model = "m-1"

    def __init__(self, url, stream=False, system="Be kind", model=None):
        assert url.startswith("http://127.0.0.1:")  # without one, an SDK would use its own
        self.url, self.stream, self.system = url, stream, system
        self.model = model or self.model
        self.history = []

    def run(self, text="Hi", tool=lambda name, args: "done"):
        said = self.ask(text)
        while said.calls:
            said = self.answer([tool(*call) for call in said.calls])
        return said.text


class Gemini(Client):
    dialect, model = "gemini", "gemini-3-pro"

    def sdk(self):
        from google import genai

        return genai.Client(api_key="made-up-key", http_options=self.options())

    def options(self):
        return {"base_url": self.url, "client_args": {"verify": no_trust()}} | {
            "async_client_args": {"verify": no_trust(), "ssl": no_trust()}
        }

    def ask(self, text):
        return self.send([{"text": text}])

    def answer(self, results):
        pairs = zip(self.calls, results, strict=True)
        responses = [{"name": call.name, "response": {"result": text}} for call, text in pairs]
        return self.send([{"function_response": response} for response in responses])

    def send(self, parts):
        self.history.append({"role": "user", "parts": parts})
        tools = [{"function_declarations": [{"name": "refund", "parameters_json_schema": SCHEMA}]}]
        config = {"system_instruction": self.system, "tools": tools}
        asked = {"model": self.model, "contents": self.history, "config": config}
        with self.sdk() as sdk:
            if self.stream:
                replies = list(sdk.models.generate_content_stream(**asked))
            else:
                replies = [sdk.models.generate_content(**asked)]
        self.history += [reply.candidates[0].content for reply in replies]
        self.calls = [call for reply in replies for call in reply.function_calls or []]
        return read_gemini(replies)


def read_gemini(replies):
    parts = [part for reply in replies for part in reply.parts or []]
    text = "".join(part.text or "" for part in parts if not part.thought)
    calls = [(c.name, c.args) for reply in replies for c in reply.function_calls or []]
    usage = replies[-1].usage_metadata
    written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return Said(text, calls, (usage.total_token_count - written, written))


class GeminiOnVertex(Gemini):
    def sdk(self):
        from google import genai
        from google.oauth2.credentials import Credentials

        where = {"vertexai": True, "project": "shop", "location": "us-east5"}
        return genai.Client(
            **where, credentials=Credentials("made-up"), http_options=self.options()
        )


@cache
def no_trust():
    """Saves each client the loading of certificates, which loopback does not need."""
    import ssl

    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _aws_session():
    import boto3

    return boto3.Session("AKIDMADEUP", "made-up-secret", region_name="us-east-1")


def boto(url, service="bedrock-runtime"):
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 1})
    return closing(_aws_session().client(service, endpoint_url=url, config=config))


class Converse(Client):
    dialect, model = "bedrock-converse", "arn:aws:bedrock:us-east-1:1:inference-profile/us.m-v1:0"

    def ask(self, text):
        return self.send([{"text": text}])

    def answer(self, results):
        uses = [block["toolUse"] for block in self.history[-1]["content"] if "toolUse" in block]
        return self.send(
            [
                {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": text}]}}
                for use, text in zip(uses, results, strict=True)
            ]
        )

    def send(self, blocks):
        self.history.append({"role": "user", "content": blocks})
        tools = {"tools": [{"toolSpec": {"name": "refund", "inputSchema": {"json": SCHEMA}}}]}
        asked = {"messages": self.history, "system": [{"text": self.system}], "toolConfig": tools}
        with boto(self.url) as sdk:
            said, blocks = converse(sdk, self.stream, modelId=self.model, **asked)
        self.history.append({"role": "assistant", "content": blocks})
        return said


def converse(sdk, stream, **asked):
    if stream:
        with closing(sdk.converse_stream(**asked)["stream"]) as events:
            blocks, usage = _join_events(events)
    else:
        reply = sdk.converse(**asked)
        blocks, usage = reply["output"]["message"]["content"], reply["usage"]
    uses = [block["toolUse"] for block in blocks if "toolUse" in block]
    calls = [(use["name"], use["input"]) for use in uses if use.get("type") != "server_tool_use"]
    tokens = usage["totalTokens"] - usage["outputTokens"], usage["outputTokens"]
    return Said("".join(block.get("text", "") for block in blocks), calls, tokens), blocks


def _join_events(events):
    text, uses, usage = "", [], None
    for event in events:
        if start := event.get("contentBlockStart"):
            uses.append(start["start"]["toolUse"] | {"input": ""})
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text", "")
        if "toolUse" in delta:
            uses[-1]["input"] += delta["toolUse"]["input"]
        usage = event.get("metadata", {}).get("usage", usage)
    calls = [{"toolUse": use | {"input": json.loads(use["input"] or "{}")}} for use in uses]
    return [{"text": text}] * bool(text) + calls, usage


class ClaudeOnBedrock(Client):
    dialect, model = "anthropic-bedrock", "us.anthropic.m-v1:0"

    def sdk(self):
        import anthropic

        keys = {"aws_access_key": "AKIDMADEUP", "aws_secret_key": "made-up-secret"}
        return anthropic.AnthropicBedrock(**keys, aws_region="us-east-1", **self.options())

    def options(self):
        import httpx2

        http = httpx2.Client(verify=no_trust())
        return {"base_url": self.url, "max_retries": 0, "http_client": http}

    def ask(self, text):
        return self.send(text)

    def answer(self, results):
        uses = [block for block in self.history[-1]["content"] if block.type == "tool_use"]
        pairs = zip(uses, results, strict=True)
        return self.send(
            [{"type": "tool_result", "tool_use_id": u.id, "content": r} for u, r in pairs]
        )

    def send(self, content):
        self.history.append({"role": "user", "content": content})
        asked = {"model": self.model, "max_tokens": 40, "messages": self.history}
        asked |= {"system": self.system, "tools": [{"name": "refund", "input_schema": SCHEMA}]}
        with self.sdk() as sdk:
            if self.stream:
                with sdk.messages.stream(**asked) as events:
                    reply = events.get_final_message()
            else:
                reply = sdk.messages.create(**asked)
        self.history.append({"role": "assistant", "content": reply.content})
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
        return Said(text, calls, (reply.usage.input_tokens, reply.usage.output_tokens))


class ClaudeOnVertex(ClaudeOnBedrock):
    dialect, model = "anthropic-vertex", "m@20250101"

    def sdk(self):
        import anthropic

        where = {"region": "us-east5", "project_id": "shop", "access_token": "made-up"}
        return anthropic.AnthropicVertex(**where, **self.options())


class ChatStyle(Client):
    """A client whose messages and tools are much like OpenAI's."""

    def ask(self, text):
        self.history = self.history or [{"role": "system", "content": self.system}]
        self.history.append({"role": "user", "content": text})
        return self.send(
            [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
        )


class Ollama(ChatStyle):
    dialect = "ollama-chat"

    def sdk(self):
        import ollama

        return ollama.Client(self.url, verify=no_trust())

    def answer(self, results):
        self.history += [{"role": "tool", "content": result} for result in results]
        return self.send([])

    def send(self, tools):
        with self.sdk() as sdk:
            replies = sdk.chat(self.model, self.history, tools=tools, stream=self.stream)
            replies = list(replies) if self.stream else [replies]
        text = "".join(reply.message.content for reply in replies)
        calls = [call for reply in replies for call in reply.message.tool_calls or []]
        self.history.append({"role": "assistant", "content": text, "tool_calls": calls})
        named = [(call.function.name, call.function.arguments) for call in calls]
        return Said(text, named, (replies[-1].prompt_eval_count, replies[-1].eval_count))


class DashScopeError(Exception):
    """The SDK returns its errors."""


class DashScope(ChatStyle):
    dialect, model = "dashscope", "qwen-plus"

    def options(self):
        return {"api_key": "made-up-key", "base_address": f"{self.url}/api/v1"}

    def answer(self, results):
        for call, result in zip(self.history[-1]["tool_calls"], results, strict=True):
            self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self.send([])

    def settings(self):
        return {"incremental_output": False}  # the SDK then asks for pieces, and joins them

    def send(self, tools):
        import dashscope

        asked = {"messages": self.history, "tools": tools, "result_format": "message"}
        replies = dashscope.Generation.call(
            self.model, **asked, stream=self.stream, **self.settings(), **self.options()
        )
        *_, last = replies if self.stream else [replies]
        if last.status_code != 200:
            raise DashScopeError(last.status_code, last.code, last.message)
        message = dict(last.output.choices[0].message)
        self.history.append(message)
        functions = [call["function"] for call in message.get("tool_calls", [])]
        calls = [(function["name"], json.loads(function["arguments"])) for function in functions]
        return Said(message["content"], calls, (last.usage.input_tokens, last.usage.output_tokens))


class CumulativeDashScope(DashScope):
    def settings(self):
        return {}


CLIENTS = (
    *(Gemini, GeminiOnVertex, Converse, ClaudeOnBedrock, ClaudeOnVertex),
    *(Ollama, DashScope, CumulativeDashScope),
)
