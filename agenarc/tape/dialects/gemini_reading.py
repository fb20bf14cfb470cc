"""Reads the parts and the replies of Gemini."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agenarc._base.lenient import arguments_text, count, field, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Json
from agenarc.tape.dialects.counts import settled
from agenarc.tape.dialects.neutral import Absence, Finish, HostedCall, Reply, ToolCall, Usage
from agenarc.tape.dialects.stated_errors import FAILED_FINISHES

_FILTERED = re.compile(r"SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|MODEL_ARMOR")
_KNOWN_PARTS = {
    *("text", "thought", "thoughtSignature", "functionCall", "inlineData", "fileData"),
    *("executableCode", "codeExecutionResult", "toolCall", "toolResponse", "audioTranscription"),
}
# The names under which a request offers the tools that a reply names otherwise.
_TOOL_TYPES = {"google_search_web": "google_search", "google_search_image": "google_search"}
_SOURCES = {"web": "google_search", "maps": "google_maps", "retrievedContext": "file_search"}


def read_events(events: list[Json], unstated_finish: Finish | None) -> Reply:
    """Reads a stream, or a whole reply as its one event."""
    whole: Json = {}
    counts: Json = {}
    candidates: dict[int, list[Json]] = {}
    for event in events:
        whole |= event
        counts |= mapping(event.get("usageMetadata"))
        for position, piece in enumerate(objects(event.get("candidates"))):
            candidates.setdefault(count(piece.get("index", position)), []).append(piece)
    choices = [_read_candidate(candidates[i], unstated_finish) for i in sorted(candidates)]
    reply, *others = choices or [Reply(finish=unstated_finish)]
    if mapping(whole.get("promptFeedback")).get("blockReason"):
        reply = replace(reply, finish="content_filter")
    elif events and not (choices or counts or "error" in whole):
        reply = replace(reply, unread=(Absence("a body without candidates"),))
    if counts.get("toolUsePromptTokenCount") and not any(c.hosted for c in choices):
        reply = replace(reply, unread=(*reply.unread, "a tool that Gemini ran and does not name"))
    has_written = any(c.text or c.calls or c.thinking or c.hosted for c in choices)
    usage, reply_id = _read_usage(counts, has_written), string(whole.get("responseId"))
    return replace(reply, usage=usage, id=reply_id, alternatives=tuple(others))


def of_kind(parts: list[Json], kind: str) -> list[Json]:
    return objects([field(part, kind) for part in parts])


def read_call(call: Json) -> ToolCall:
    arguments = arguments_text(call.get("args") or {})
    return ToolCall(string(call.get("id")), string(call.get("name")), arguments)


def _read_candidate(pieces: list[Json], unstated_finish: Finish | None) -> Reply:
    parts = [
        part for piece in pieces for part in objects(mapping(piece.get("content")).get("parts"))
    ]
    whole = {key: value for piece in pieces for key, value in piece.items() if value}
    asked = of_kind(parts, "functionCall")
    calls = tuple(read_call(call) for call in asked if call.get("name"))
    unread = [
        f"a part of kind {key}"
        for part in parts
        for key in part
        if key not in _KNOWN_PARTS and not key.endswith("Metadata")
    ]
    if any(call.get("partialArgs") for call in asked):
        unread.append("a call whose arguments are streamed in pieces")
    finish = unstated_finish
    if reason := string(whole.get("finishReason")):
        finish = "tool_calls" if calls else "stop"
        if reason == "MAX_TOKENS" or _FILTERED.search(reason):
            finish = "length" if reason == "MAX_TOKENS" else "content_filter"
    return Reply(
        chunks=tuple(
            text for p in parts if (text := string(p.get("text"))) and not p.get("thought")
        ),
        thinking=text_of([part for part in parts if part.get("thought")], ""),
        calls=calls,
        finish=None if reason in FAILED_FINISHES else finish,
        signature=next(filter(None, (string(p.get("thoughtSignature")) for p in parts)), ""),
        hosted=_hosted_calls(parts, whole),
        unread=tuple(dict.fromkeys(unread)),
    )


def _hosted_calls(parts: list[Json], candidate: Json) -> tuple[HostedCall, ...]:
    hosted: list[HostedCall] = []
    outcomes = iter(of_kind(parts, "codeExecutionResult"))
    for code in of_kind(parts, "executableCode"):
        outcome = next(outcomes, {})
        output = string(outcome.get("output")) if outcome else None
        failed = outcome.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
        hosted.append(HostedCall("", "code_execution", arguments_text(code), output, failed))
    responses = {string(r.get("id")): r.get("response") for r in of_kind(parts, "toolResponse")}
    for call in of_kind(parts, "toolCall"):
        call_id, kind = string(call.get("id")), string(call.get("toolType")).lower()
        name = string(call.get("toolName")) or _TOOL_TYPES.get(kind, kind)
        result = arguments_text(responses.get(call_id)) or None
        hosted.append(HostedCall(call_id, name, arguments_text(call.get("args") or {}), result))
    shown = {call.name for call in hosted}
    return (*hosted, *(call for call in _grounding_calls(candidate) if call.name not in shown))


def _grounding_calls(candidate: Json) -> Iterator[HostedCall]:
    """Finds the tools that show only in a candidate's metadata."""
    pages = objects(mapping(candidate.get("urlContextMetadata")).get("urlMetadata"))
    if pages:
        urls = {"urls": [page.get("retrievedUrl") for page in pages]}
        failed = not any(string(p.get("urlRetrievalStatus")).endswith("SUCCESS") for p in pages)
        yield HostedCall("", "url_context", arguments_text(urls), arguments_text(pages), failed)
    grounding = mapping(candidate.get("groundingMetadata"))
    queries = {
        "web": grounding.get("webSearchQueries") or grounding.get("imageSearchQueries"),
        "retrievedContext": grounding.get("retrievalQueries"),
    }
    for kind, name in _SOURCES.items():
        sources = of_kind(objects(grounding.get("groundingChunks")), kind)
        asked = queries.get(kind)
        has_sources = sources and not (pages and kind == "web")  # a fetched page is a source too
        if asked or has_sources or (kind == "web" and grounding.get("searchEntryPoint")):
            arguments = arguments_text({"queries": asked} if asked else {})
            yield HostedCall("", name, arguments, arguments_text(sources) if sources else None)


def _read_usage(counts: Json, has_written: bool) -> Usage:
    prompt, from_tools, said, thoughts, cached = (
        count(counts.get(f"{kind}TokenCount"))
        for kind in ("prompt", "toolUsePrompt", "candidates", "thoughts", "cachedContent")
    )
    usage = Usage(prompt + from_tools, said + thoughts, cached, reasoning=thoughts)
    # Gemini leaves out a count of 0.
    written = counts.get("candidatesTokenCount", thoughts or (None if has_written else 0))
    return settled(usage, counts.get("promptTokenCount"), written, counts.get("totalTokenCount"))
