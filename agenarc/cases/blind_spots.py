"""Finds what an agent did that cannot be read, so that no check takes it for absent."""

import re
from collections.abc import Iterator, Sequence

from agenarc._base.values import as_text, json_or_none
from agenarc.errors import RunFailed
from agenarc.tape import Call

_CODE_BLOCK = re.compile(
    r"(?:<code>|<execute\w*>|```[\w ]*\n)(.*?)(?:</code>|</execute|```|\Z)", re.S
)
_DECLARED = re.compile(r"\b(?:def|function) (\w+)\(")
_RAN_CODE = re.compile(
    r"^(?:Observation:|Execution (?:logs|results?|output):|Code output:|exitcode: \d)",
    re.IGNORECASE | re.MULTILINE,
)
_CALL_IN_TEXT = re.compile(
    r"""^[ *\#]*Action[ *]*:.*\n+[ *\#]*Action[ ]Input[ *]*:
      | ^[ *\#]*Action[ *]*:\s*(?:```\w*\s*)?\{ | <tool_call> | <function=""",
    re.MULTILINE | re.VERBOSE,
)


class CannotCheck(RunFailed):
    """The evidence for a check cannot be read, so the check neither holds nor fails."""

    def __str__(self) -> str:
        return "cannot check {}: {}".format(*self.args)


class CheckCrashed(RunFailed):
    """A function of the user's raised what is no verdict. That exception is this one's cause."""


def is_unread_model_call(call: Call) -> bool:
    """Whether a model answered a request that no dialect knows."""
    return call.request.is_unread_model_call(call.response)


def unread_parts(calls: Sequence[Call]) -> Iterator[str]:
    """Says of each call or reply that cannot be read why not."""
    for call in calls:
        if is_unread_model_call(call):
            yield (
                f"POST {call.request.path} looks like a model call, and no dialect reads it. Use a "
                "protocol that has one, or install one."
            )
        elif call.reply and call.reply.unread:
            yield f"a reply has {call.reply.unread[0]}, which its dialect cannot read."
        elif call.request.dialect and not call.reply and call.response.is_success:
            yield f"the reply to POST {call.request.path} is not in its dialect's form."
        elif call.request.dialect and _lacks_finish(call):
            yield (
                f"the reply to POST {call.request.path} came whole, and the dialect "
                f"'{call.request.dialect.name}' reads no finish in it, so it may have missed more."
            )


def _lacks_finish(call: Call) -> bool:
    response = call.response
    if not call.reply or call.reply.finish or response.breaks or not response.is_success:
        return False
    return not (call.request.dialect and call.request.dialect.may_omit_finish)


def unread_tools(calls: Sequence[Call]) -> Iterator[str]:
    """Says of each reply that may leave out a tool which the provider ran why it may."""
    for call in calls:
        dialect, asked = call.request.dialect, call.request.for_dialect
        if not (dialect and call.reply) or call.response.is_made_up:
            continue
        if reason := dialect.hidden_tools(asked, call.reply, call.response.content):
            yield reason


def actions_in_code(calls: Sequence[Call]) -> Iterator[str]:
    """Says of each reply whose code the agent runs that it may have done anything."""
    for index, call in enumerate(calls):
        if _calls_from_code(call) or _code_was_run(call, calls[index + 1 : index + 2]):
            yield (
                "the agent runs code that the model writes, and what that code calls is not seen. "
                "Check its effects, with reply, state or files."
            )


def calls_in_text(calls: Sequence[Call]) -> Iterator[str]:
    """Says of each reply that asks for a tool in words, as in ReAct, that this is not read."""
    for reply in (call.reply for call in calls if call.reply and not call.reply.calls):
        if _CALL_IN_TEXT.search(reply.text):
            yield (
                "the model asks for a tool in its text, which only the agent reads. Use the "
                "provider's own tool calls, or check the effects."
            )


def named_in_text(name: str, calls: Sequence[Call]) -> Iterator[str]:
    """Says of each reply that names a tool as a program would read it that this may be a call."""
    word = re.escape(name)
    like_a_call = re.compile(
        rf"""\b{word}(?:\((?!s\))|[ ]*\{{) | ["']{word}["'][ ]*[:,}}]
          | [<\[]/?{word}\b(?![ \w]*\]\()
          | ^\W*(?:call|tool|use|run|action|function|command)\W+{word}\b""",
        re.VERBOSE | re.IGNORECASE | re.MULTILINE,
    )
    for call in calls:
        is_offered = call.prompt and name in call.prompt.tools
        if call.reply and not is_offered and like_a_call.search(call.reply.text):
            yield "the model's text seems to call it, which only the agent reads. Check effects."


def _code_in_text(text: str) -> list[str]:
    fields = json_or_none(text) if text.startswith("{") else None
    in_json = fields.get("code") if isinstance(fields, dict) else None
    return [in_json] if isinstance(in_json, str) else _CODE_BLOCK.findall(text)


def _calls_from_code(call: Call) -> bool:
    """Whether the model's code calls a function that the request declares as a tool."""
    if not (call.reply and call.prompt):
        return False
    given = (asked.args for asked in call.reply.calls)
    code = [as_text(args.get("code", "")) for args in given if isinstance(args, dict)]
    code += _code_in_text(call.reply.text)
    if not (called := set(re.findall(r"\b(\w+)\(", "\n".join(code)))):
        return False
    system = call.prompt.system
    declarations = system if re.search(r"\btools?\b", system, re.IGNORECASE) else ""
    declarations += as_text(call.body.get("tools", "")).replace("\\n", "\n")
    return not called.isdisjoint(_DECLARED.findall(declarations))


def _code_was_run(call: Call, following: Sequence[Call]) -> bool:
    if not call.reply or call.reply.calls or not _code_in_text(call.reply.text):
        return False
    if _CALL_IN_TEXT.search(call.reply.text):
        return False
    return any(later.prompt and _RAN_CODE.search(later.prompt.user) for later in following)
