"""What a dialect does."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from agenarc._base.lenient import mapping, objects, string, text_of
from agenarc.errors import AgenArcError
from agenarc.tape.dialects.framing import SSE, Framing
from agenarc.tape.dialects.neutral import ErrorReport, Message, Prompt, Reply, ToolCall
from agenarc.tape.dialects.stand_ins import estimate_tokens

Json = dict[str, Any]

BOOKKEEPING_KEYS = frozenset(
    {"prompt_cache_key", "user", "safety_identifier", "metadata", "store", "stream_options"}
)

_DEPLOYMENT = re.compile(r"^[^?]*?/deployments/([^/?]+)/")


class ProviderRequest(NamedTuple):
    """A model call in its provider's own form, as a dialect reads or writes it."""

    url: str
    body: dict[str, Any]
    headers: Mapping[str, str]
    """With names in lower case. Of a recorded request, only `Dialect.kept_headers` are sure."""


ReadEntries = dict[tuple["Dialect", int, int], tuple[Any, list[Message]]]
"""Entries of histories, each with its messages, by dialect, identity and index."""


class KnownBody(Json):
    """A request's body, with what has been read of the histories that share its entries."""

    def __init__(self, body: Json, read: ReadEntries) -> None:
        super().__init__(body)
        self.read = read


class Dialect(ABC):
    """All that is particular to one model protocol.

    A subclass gives `path_end`, `history_key`, `read_item`, `read_reply` and `write_reply`, and
    overrides whatever else differs. Its entry point in `agenarc.dialects` gives it its `name`.
    """

    path_end: str | tuple[str, ...]
    """How the path of a model call ends."""
    history_key: str
    """The key of the history in a request's body."""
    system_key: str | None = None
    """The key of the system prompt, if that is not in the history."""
    thread_keys: frozenset[str] = frozenset()
    """The keys that name a conversation which the provider holds."""
    unmatched_keys: frozenset[str] = frozenset()
    """The keys of a request that do not bear on the reply, and are not matched."""
    kept_headers: tuple[str, ...] = ()
    """The headers of a request that bear on the reply, which a tape therefore keeps."""
    results_follow_calls = True
    """Whether a call's result must come before any other message."""
    has_refusals = False
    """Whether it writes `Reply.refusal`. If not, it is given the text and `content_filter`."""
    may_omit_finish = False
    """Whether a whole reply may give no reason for its end. If not, such a one is not checked."""
    framing: Framing = SSE

    call_id_keys = frozenset({"id", "call_id", "tool_call_id", "tool_use_id"})
    """The keys, at any depth, of a tool call's id."""
    json_text_keys = frozenset({"arguments", "partial_json"})
    """The keys of text that is itself JSON."""
    delta_keys = json_text_keys | {
        *("content", "text", "delta", "response", "refusal", "transcript", "input"),
        *("thinking", "reasoning", "reasoning_content", "summary"),
    }
    """The keys of text that a stream sends in pieces."""
    echoed_keys = frozenset({"id", "call_id", "item_id", "tool_use_id", "responseId"}) | {
        *("signature", "encrypted_content", "thought_signature", "thoughtSignature")
    }
    """The keys of what a reply makes up and the client sends back."""
    noise_keys = frozenset({"created", "created_at", "completed_at", "createTime", "usage"}) | {
        *("usageMetadata", "timings", "x_groq", "system_fingerprint", "service_tier"),
        *("sequence_number", "obfuscation", "previous_response_id", "prompt_cache_key"),
        "instructions",
    }
    """The keys in which two replies may differ and still say the same."""

    model_endpoints: str | None = None
    """A regular expression for the other paths that only a provider has, such as embeddings."""
    account_endpoints: str | None = None
    """A regular expression for the paths that are a provider's if its SDK asks. None means all."""
    sdk_header: str | None = None
    address: str | None = None
    """The base URL that the provider's SDK uses unless `address_variable` gives another."""
    address_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    """The variables that hold a key. On replay they get a placeholder."""

    def __init__(self, name: str) -> None:
        self.name = name

    def recognises(self, body: Json) -> bool:
        """Whether a request to `path_end` is a model call. Other services may share the path."""
        return True

    def model_of(self, request: ProviderRequest) -> str:
        return string(request.body.get("model"))

    def wants_stream(self, request: ProviderRequest) -> bool:
        return bool(request.body.get("stream"))

    def tools_of(self, request: ProviderRequest) -> list[tuple[str, frozenset[str]]]:
        """Lists the name of each tool on offer, with the names of its parameters."""
        tools = objects(request.body.get("tools")) + objects(request.body.get("functions"))
        return [(tool_name(tool), parameters_of(tool)) for tool in tools]

    def callable_tools(self, request: ProviderRequest) -> set[str] | None:
        """Names the tools that a reply can call, or gives None if the request does not show all."""
        names = {name for name, _ in self.tools_of(request)}
        knows_where_to_look = type(self).tools_of is not Dialect.tools_of
        return names if names or knows_where_to_look else None

    def chosen_tools(self, request: ProviderRequest) -> set[str] | None:
        """Names the tools to which a setting such as `tool_choice` limits a reply, if one does."""
        return None

    def messages_of(self, body: Json) -> list[Message]:
        """Reads the system prompt and the history."""
        messages: list[Message] = []
        if self.system_key and (system := body.get(self.system_key)) is not None:
            text = self.read_system(system)
            messages.append(Message("system", text, place=self.system_key, raw=system))
        history = body.get(self.history_key)
        if isinstance(history, list):
            read = body.read if isinstance(body, KnownBody) else {}
            for index, item in enumerate(history):
                if (known := read.get(key := (self, id(item), index))) is None:
                    known = read[key] = item, self._messages_in(item, index)
                messages += known[1]
        elif history is not None:
            messages.append(Message("user", text_of(history), place=self.history_key, raw=history))
        return messages

    def _messages_in(self, item: Any, index: int) -> list[Message]:
        place = f"{self.history_key}[{index}]"
        read = self.read_item(item, place) if isinstance(item, dict) else None
        return [
            one if one.place and one.raw is not None else replace(one, place=place, raw=item)
            for one in read or [Message("user", text_of(item))]
        ]

    def read_system(self, system: Any) -> str:
        """Reads the text of the value under `system_key`."""
        return text_of(system)

    @abstractmethod
    def read_item(self, item: Json, place: str) -> list[Message]:
        """Reads one entry of the history.

        A message is matched by its `raw`, which is the whole entry unless it and `place` are given.
        """

    def read_request(self, request: ProviderRequest) -> Prompt:
        return Prompt(
            model=self.model_of(request),
            messages=tuple(self.messages_of(request.body)),
            tools=tuple(name for name, _ in self.tools_of(request)),
            stream=self.wants_stream(request),
            continues_remotely=any(map(request.body.get, self.thread_keys)),
        )

    def matched_fields(self, request: ProviderRequest) -> Json:
        """Copies the body's fields that are matched, and adds what the URL says in their place."""
        body = request.body
        fields = {key: value for key, value in body.items() if key not in self.unmatched_keys}
        if (model := self.model_of(request)) != string(body.get("model")):
            fields["model"] = model
        if (stream := self.wants_stream(request)) != bool(body.get("stream")):
            fields["stream"] = stream
        if "/deployments/" in request.url and (found := _DEPLOYMENT.search(request.url)):
            fields["(deployment)"] = found[1]  # Azure names the model so
        return fields

    def choices_wanted(self, request: ProviderRequest) -> int:
        """Says how many choices are asked for. A script gives the others as `alternatives`."""
        return 1

    def request_fault(self, request: ProviderRequest) -> str | None:
        """Says why the provider would refuse the request's form. A script asks this first."""
        return None

    def history_fault(self, prompt: Prompt) -> str | None:
        """Says why the provider would refuse the history, so that a script does not hide that."""
        waiting: list[tuple[ToolCall, Message]] = []
        for message in prompt.messages:
            if message.role == "tool":
                if answered := next((w for w in waiting if message.answers(w[0])), None):
                    waiting.remove(answered)
                elif message.call_id is not None and not prompt.continues_remotely:
                    return (
                        f"{message.place} is a result for the tool call '{message.call_id}', but "
                        "no call with that id is waiting for one. Providers reject this history: "
                        "send the assistant message that made the call first."
                    )
            elif waiting and self.results_follow_calls:
                break
            if message.calls:
                waiting += ((call, message) for call in message.calls)
        if not waiting:
            return None
        call, message = waiting[0]
        return (
            f"{message.place} calls the tool '{call.name}' (id '{call.id}'), but its result does "
            "not follow. Providers reject this history: answer every call before the next message."
        )

    @abstractmethod
    def read_reply(self, body: Json) -> Reply:
        """Reads a reply that was not streamed."""

    def read_stream(self, events: list[Json]) -> Reply:
        """Reads a stream. Here each event is a small reply, and the last gives the finish."""
        pieces = [self.read_reply(event) for event in events] or [Reply()]
        unread = Reply(unread=("an event",))
        pieces = [piece if isinstance(piece, Reply) else unread for piece in pieces]
        return replace(
            pieces[-1],
            chunks=tuple(piece.text for piece in pieces if piece.text),
            thinking="".join(piece.thinking for piece in pieces),
            calls=tuple(call for piece in pieces for call in piece.calls),
            usage=next((p.usage for p in reversed(pieces) if p.usage.total), pieces[-1].usage),
            hosted=tuple(call for piece in pieces for call in piece.hosted),
            unread=tuple(part for piece in pieces for part in piece.unread),
        )

    def hidden_tools(self, request: ProviderRequest, reply: Reply, content: bytes) -> str | None:
        """Says why a provider's reply may not show every tool that it ran, and what to do."""
        return None

    @abstractmethod
    def write_reply(self, reply: Reply, request: ProviderRequest) -> Json:
        """Writes a reply that is not streamed."""

    def write_stream(self, reply: Reply, request: ProviderRequest) -> Iterator[Any]:
        """Writes a stream's events. A reply without `finish` stops before the closing ones."""
        if reply.thinking:
            yield self.write_reply(Reply(thinking=reply.thinking, id=reply.id), request)
        yield from (self.write_reply(Reply((text,), id=reply.id), request) for text in reply.chunks)
        if reply.finish or reply.calls:
            yield self.write_reply(replace(reply, chunks=(), thinking=""), request)

    def write_error(self, status: int, message: str) -> Json:
        """Writes the body of an error."""
        return usual_error(status, message)

    def write_report(self, error: ErrorReport) -> Json:
        """Writes the body of an error that may have a code. Here that goes in `error.code`."""
        body = self.write_error(error.status, error.message)
        if error.code and isinstance(inner := body.get("error"), dict):
            return body | {"error": inner | {"code": error.code}}
        return body

    def error_headers(self, error: ErrorReport) -> dict[str, str]:
        """Gives the headers by which the provider's SDK tells one error from another."""
        return {}

    def write_broken_stream(
        self, reply: Reply, error: ErrorReport, request: ProviderRequest
    ) -> Iterator[Any]:
        """Writes a stream that gives the unfinished `reply`, and then an error event."""
        yield from self.write_stream(reply, request)
        yield self.write_report(error)

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        """Answers for a script what needs no turn: a token count, a model list or an embedding.

        Every dialect is shown each request that is no model call, and gives None unless it is its
        provider's. The body is empty if it is no JSON object.
        """
        return None

    def tokens_in(self, request: ProviderRequest) -> int:
        """Estimates the tokens of a request's messages, as a script's usage does."""
        return estimate_tokens(message.text for message in self.messages_of(request.body))

    def recalled_id(self, request: ProviderRequest) -> str | None:
        """Gives the id of the earlier reply that a request continues or fetches, if it does."""
        return None

    def recalled_history(self, reply: Json) -> list[Message]:
        """Reads what the provider puts ahead of a history that continues this reply."""
        return []

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        """Writes a question of plain text, as a judge asks it. The URL is a path from `address`."""
        raise AgenArcError(f"The dialect '{self.name}' cannot ask a model. Give it write_request.")

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        """Gives the variables that point a child process's SDK at the tape server at `url`."""
        return {self.address_variable: url} if self.address_variable else {}

    def placeholder_files(self) -> dict[str, str]:
        """Gives the text of each file of credentials that replay needs, by the variable for it."""
        return {}

    def is_sign_in(self, url: str, content: str) -> bool:
        """Whether an SDK asks for a token. That differs between machines, so no turn is owed."""
        return False

    def answer_sign_in(self, url: str) -> Json | None:
        """Makes up the answer to such a request, if it can."""
        return None

    def is_sent_by_sdk(self, headers: Mapping[str, str]) -> bool:
        """Whether a request's headers show that it comes from this provider's SDK."""
        return bool(self.sdk_header and self.sdk_header in headers)

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        """Whether a request that is not a model call is for this provider, to be sent there."""
        return bool(self.model_endpoints and re.search(self.model_endpoints, path))

    def address_for(self, path: str, headers: Mapping[str, str]) -> str | None:
        """Gives the base URL that a client would use if it were not pointed at the tape."""
        return os.environ.get(self.address_variable or "") or self.address

    def path_under(self, base: str, path: str) -> str:
        """Gives the path at the provider, whose base URL has the path `base`."""
        return base + (path.removeprefix("/v1") if base.endswith("/v1") else path)

    def authorise(self, headers: dict[str, str], key: str) -> None:
        """Puts `key` in place of the request's own. It is empty for a server that wants none."""
        headers.pop("authorization", None)
        if key:
            headers["authorization"] = f"Bearer {key}"


def usual_error(status: int, message: str) -> Json:
    """Writes an error body that the OpenAI and Anthropic SDKs both read."""
    kinds = {
        401: "authentication_error",
        402: "billing_error",
        403: "permission_error",
        404: "not_found_error",
        413: "request_too_large",
        429: "rate_limit_error",
        504: "timeout_error",
        529: "overloaded_error",
    }
    kind = kinds.get(status, "invalid_request_error" if status < 500 else "api_error")
    error = {"type": kind, "message": message, "param": None, "code": None}
    return {"type": "error", "error": error}


def tool_name(tool: Json) -> str:
    inner = mapping(tool.get("function") or tool.get("custom"))
    return string(inner.get("name") or tool.get("name") or tool.get("type"))


def parameters_of(tool: Json) -> frozenset[str]:
    about = mapping(tool.get("function")) or tool
    schema = mapping(about.get("parameters") or about.get("input_schema"))
    return frozenset(mapping(schema.get("properties")))


def halves(text: str) -> list[str]:
    """Cuts arguments in two, as providers do, so that a client that reads one piece fails."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]
