"""Playing scripted turns: which one a request gets, and the response that it makes."""

from agenarc.tape.dialects.base import arguments_text, write_error
from agenarc.tape.neutral import Prompt, Reply, ToolCall, Usage
from agenarc.tape.scripted import ScriptedTurn, When
from agenarc.tape.wire import Request, Response, encode_reply, json_response
from agenarc.tape.wording import quote


def unmet_conditions(when: When | None, prompt: Prompt) -> list[tuple[str, str, str]]:
    """Each condition that does not hold: its key, the text it wants and the text that was sent."""
    if when is None:
        return []
    unmet = []
    for key in ("user", "system", "tool_result", "model"):
        if (wanted := getattr(when, key)) is not None:
            if key == "tool_result":
                sent = [result.text for result in prompt.tool_results]
            else:
                sent = [getattr(prompt, key)]
            if not any(wanted in text for text in sent):
                unmet.append((key, wanted, "\n".join(sent)))
    return unmet


def explain_unmet(when: When | None, prompt: Prompt) -> str:
    return "; ".join(
        f"wants {key} to contain {quote(wanted)}, but "
        + (f"it is {quote(sent)}" if sent else "the request has none")
        for key, wanted, sent in unmet_conditions(when, prompt)
    )


def perform(turn: ScriptedTurn, serial: str, request: Request) -> Response:
    """`serial` tells this playing of this turn from all others, and goes into the ids."""
    if isinstance(turn.error, int):
        body = write_error(turn.error, turn.message or f"Scripted error {turn.error}.")
        return json_response(turn.error, body, {"retry-after-ms": "1"})
    if turn.error:
        return Response(None, breaks=turn.error)
    assert request.prompt
    chunks = [turn.say] if isinstance(turn.say, str) else turn.say or []
    calls = tuple(
        ToolCall(call.id or f"call_{serial}_{number}", call.name, arguments_text(call.args))
        for number, call in enumerate(turn.call or [], 1)
    )
    written = [*chunks, turn.think or "", *(call.arguments for call in calls)]
    usage = turn.usage or Usage(
        _tokens([message.text for message in request.prompt.messages]), _tokens(written)
    )
    reply = Reply(
        chunks=tuple(chunks),
        thinking=turn.think or "",
        calls=calls,
        usage=Usage(usage.input, usage.output),
        finish=None if turn.cut else turn.finish or ("tool_calls" if calls else "stop"),
        id=f"tape_{serial}",
    )
    return encode_reply(reply, request)


def _tokens(texts: list[str]) -> int:
    """Counts words, not bytes, so that a folder's name or an id in a prompt changes nothing."""
    return max(1, sum(len(text.split()) for text in texts) * 4 // 3)
