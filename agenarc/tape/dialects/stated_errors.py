"""Finds the error that a body states although its status says that all is well."""

import re
from collections.abc import Sequence
from typing import Any

from agenarc._base.lenient import mapping, objects, string

FAILED_FINISHES = (
    *("error", "network_error", "insufficient_system_resource"),
    *("MALFORMED_FUNCTION_CALL", "malformed_model_output", "malformed_tool_use"),
)
"""The reasons with which a provider ends a reply that it could not complete."""

_UNNAMED = "unnamed"
_HINT = re.compile(rb'rror"(?!: ?null)|failed"|_resource"|MALFORMED_|malformed_')
_IN_A_FRAME = re.compile(rb"(?:\A|\n)event: ?(?:error|response\.failed)\b|\x0f:exception-type\x07")

Json = dict[str, Any]


def may_state_error(content: bytes) -> bool:
    """Whether a body of any server is worth reading for `error_among`."""
    return _HINT.search(content) is not None


def frames_an_error(content: bytes) -> bool:
    """Whether a stream has a frame that is named as an error, whatever it holds."""
    return (b"event:" in content or b"\x0f" in content) and bool(_IN_A_FRAME.search(content))


def error_among(events: Sequence[Json], is_from_model: bool) -> str:
    """Gives the last error that a stream's events or a whole body state, or nothing.

    Another server may report in the same words on a job that failed, and that is its answer.
    """
    for number, event in reversed(list(enumerate(events))):
        is_sure = is_from_model or _is_plainly_an_error(event, is_first=not number)
        if error := _in_choices(event) or (is_sure and _in_event(event)):
            return string(error) or string(mapping(error).get("message")) or _UNNAMED
    return ""


def _is_plainly_an_error(event: Json, is_first: bool) -> bool:
    if "choices" in event or event.get("type") == "response.failed":
        return True
    if event.get("type") == "error" and isinstance(event.get("error"), dict):
        return True
    return next(iter(event), None) == "error" and (isinstance(event["error"], dict) or not is_first)


def _in_event(event: Json) -> Any:
    response = mapping(event.get("response"))
    of_aws = (value for key, value in event.items() if key.endswith("Exception"))
    if error := event.get("error") or response.get("error") or next(of_aws, None):
        return error
    is_of_dashscope = event.get("code") and event.get("message") and not event.get("output")
    has_failed = "failed" in (event.get("status"), response.get("status"))
    return (is_of_dashscope or has_failed or event.get("type") == "error") and event


def _in_choices(event: Json) -> Any:
    output = mapping(event.get("output"))
    choices = event.get("choices") or output.get("choices")
    ends = [*objects(choices), *objects(event.get("candidates")), mapping(event.get("messageStop"))]
    for end in (*ends, {"stopReason": event.get("stopReason") or output.get("finish_reason")}):
        reason = end.get("finish_reason") or end.get("finishReason") or end.get("stopReason")
        if reason in FAILED_FINISHES or end.get("error"):
            return end.get("error") or reason
    return None
