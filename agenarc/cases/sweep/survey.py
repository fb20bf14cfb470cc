"""Reads, from the calls of an attempt, its sites and what it did to the outside."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from agenarc._base.credential_names import in_words
from agenarc._base.secrets import Secrets
from agenarc._base.values import json_or_none
from agenarc.cases.mishaps import Effect, ModelSite, ToolRun, Turn
from agenarc.cases.sweep.surplus import without_ids
from agenarc.cases.trajectory import ToolUse, is_agents_model_call, is_harness_call
from agenarc.tape import (
    CARRY_THE_REPLY,
    TOOL_METHOD,
    Call,
    Request,
    Response,
    describe_request,
    is_final,
)

_MAY_REPEAT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
_READING = re.compile(
    r"(?<![a-z])(?:get|list|read|fetch|find|search|query|look_?up|retrieve|graphql)(?![a-z])"
)
_KEY = re.compile(
    r"""idempoten[\w-]*\\?"?\s*[:=]\s*(?!null|true|false)\\?"?([^\s"\\&,}]+)""", re.IGNORECASE
)
_HAS_RUN = ("done", "failed", "may have failed")


def model_sites(
    calls: Sequence[Call], uses: Sequence[ToolUse], waited_for: Collection[int]
) -> list[ModelSite]:
    """Lists the agent's answered model calls. `waited_for` holds indexes of `calls`."""
    ran = Counter((use.asked_in, use.name) for use in uses if _has_run(use))
    sites = []
    for index, at, call in _playings(calls):
        if is_agents_model_call(call) and call.reply and call.response.is_success:
            places = []
            for place, asked in enumerate(call.reply.calls):
                places += [place] * (ran[index, asked.name] > 0)
                ran[index, asked.name] -= 1
            sites.append(ModelSite(at, bool(call.reply.calls), tuple(places), index in waited_for))
    return sorted(sites)


def tools_requests(calls: Sequence[Call]) -> list[Turn]:
    """Lists the `@taped` calls, and the HTTP calls that were made while a tool call was open."""
    found, is_open = [], False
    for _, at, call in _playings(calls):
        if is_agents_model_call(call):
            is_open = bool(call.reply and call.reply.calls)
        elif _is_outward(call) and call.response.is_success and call.response.coming is None:
            found += [at] * (is_open or call.request.method == TOOL_METHOD)
    return sorted(found)


def tools_asked_for(calls: Sequence[Call]) -> Counter[ToolRun]:
    """Counts the tool calls in the replies that no fault took the place of."""
    replies = (call.reply for call in calls if call.turn and is_agents_model_call(call))
    asked = (one for reply in replies if reply and not is_final(reply) for one in reply.calls)
    return Counter(ToolRun.of(one.name, one.arguments) for one in asked)


def results_of(uses: Sequence[ToolUse]) -> list[tuple[str, str]]:
    """Gives each tool call in words, with what the model was told of it."""
    return [
        (f"{use.name}({json.dumps(use.args, ensure_ascii=False, sort_keys=True)})", use.result)
        for use in uses
        if use.result is not None and not use.result_is_hidden
    ]


def outward_effects(calls: Sequence[Call], secrets: Secrets) -> Counter[Effect]:
    """Counts the `@taped` and HTTP calls that did something, or timed out and so may have."""
    effects, keys, known = Counter[Effect](), set[tuple[str, ...]](), dict[str, Effect]()
    for call in filter(_is_outward, calls):
        request, raised = call.request, exception_in(call.request, call.response)
        may_have_arrived = call.response.is_success or call.response.breaks == "timeout"
        if request.method in _MAY_REPEAT or not may_have_arrived:
            continue
        if raised and "timeout" not in raised.lower():
            continue
        name = _name_of(request)
        sent = f"{request.url} {_without_rpc_id(request).decode(errors='backslashreplace')}"
        key = [value for header, value in request.headers.items() if "idempotency" in header]
        key += _KEY.findall(sent)
        if key and (name, *key) in keys:
            continue
        keys.add((name, *key))
        words = in_words(name.rpartition("/")[2])
        identity = hashlib.sha256(ascii(without_ids(sent)).encode()).hexdigest()
        effect = Effect(
            name, identity, describe_request(request, secrets), _READING.search(words) is not None
        )
        effects[known.setdefault(identity, effect)] += 1
    return effects


def exception_in(request: Request, response: Response) -> str:
    """Gives the type of what a `@taped` call raises, or nothing."""
    answer = json_or_none(response.content.decode()) if request.method == TOOL_METHOD else None
    raised = answer.get("raises") if isinstance(answer, dict) else None
    return raised["type"] if raised else ""


def _has_run(use: ToolUse) -> bool:
    return use.state in _HAS_RUN and not use.name.startswith(CARRY_THE_REPLY)


def _playings(calls: Sequence[Call]) -> Iterator[tuple[int, Turn, Call]]:
    plays = Counter[int]()
    for index, call in enumerate(calls):
        if call.turn:
            plays[call.turn] += 1
            yield index, (call.turn, plays[call.turn]), call


def _is_outward(call: Call) -> bool:
    """Whether the agent sent it to something other than a model, and not only to shake hands."""
    request = call.request
    if request.dialect or request.is_for_provider or is_harness_call(call):
        return False
    method = _rpc(request).get("method", "")
    is_handshake = method in ("initialize", "ping") or str(method).endswith("/list")
    return call.outcome == "played" and not (is_handshake or ("id" not in _rpc(request) and method))


def _rpc(request: Request) -> dict[str, Any]:
    body = request.json
    return body if isinstance(body, dict) and "jsonrpc" in body else {}


def _without_rpc_id(request: Request) -> bytes:
    if rpc := _rpc(request):
        params = rpc.get("params")
        params = params | {"_meta": None} if isinstance(params, dict) else params
        return json.dumps([rpc.get("method"), params]).encode()
    return request.plain


def _name_of(request: Request) -> str:
    """Gives a `@taped` function's name, an MCP tool's, or else the URL's path."""
    if request.method == TOOL_METHOD:
        return request.url
    params = _rpc(request).get("params")
    name = params.get("name") if isinstance(params, dict) else None
    return str(name or _rpc(request).get("method") or request.path.rstrip("/"))
