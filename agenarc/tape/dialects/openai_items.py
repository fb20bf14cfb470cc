"""The tool calls and results among the items of OpenAI's Responses API."""

from collections.abc import Iterator

from agenarc._base.lenient import arguments_text, mapping, objects, string, text_of
from agenarc.tape.dialects.base import Json
from agenarc.tape.dialects.neutral import HostedCall, Message, ToolCall

FUNCTION_CALLS = ("function_call", "custom_tool_call")
_ARGUMENTS_KEYS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "mcp_call": "arguments",
    "mcp_approval_request": "arguments",
    "tool_search_call": "arguments",
    "shell_call": "action",
    "local_shell_call": "action",
    "computer_call": "action",
    "web_search_call": "action",
    "apply_patch_call": "operation",
}
_BUILT_IN_CLIENT_CALLS = ("shell_call", "local_shell_call", "computer_call", "apply_patch_call")
_CLIENT_CALLS = (*FUNCTION_CALLS, *_BUILT_IN_CLIENT_CALLS, "mcp_approval_request")
_HOSTED_CALLS = (
    *("mcp_call", "web_search_call", "file_search_call", "code_interpreter_call", "program"),
    *("image_generation_call", "tool_search_call", "clock_call"),
    *("video_metadata_call", "video_read_call"),
)
_RESULTS = (*(f"{kind}_output" for kind in (*_CLIENT_CALLS, *_HOSTED_CALLS)), "tool_search_output")
_DO_NOTHING = (
    *("message", "reasoning", "compaction", "mcp_list_tools", "mcp_approval_response"),
    *("additional_tools", "configuration_update", "reasoning_deadline", "current_time_reminder"),
)
_RESULT_KEYS = ("output", "outputs", "result", "results", "tools", "error")
_BOOKKEEPING_KEYS = ("id", "call_id", "type", "status", "execution", "caller", "created_by")


def is_for_client(item: Json) -> bool:
    """Whether the item is a call that waits for the client's answer."""
    kind = item.get("type")
    return kind in _CLIENT_CALLS or (kind in _HOSTED_CALLS and item.get("execution") == "client")


def read_call(item: Json) -> ToolCall:
    """Reads a call. A built-in tool's has the name of its type, as `shell` for `shell_call`."""
    kind = string(item.get("type"))
    arguments = item.get(_ARGUMENTS_KEYS.get(kind, ""))
    if arguments is None and kind not in FUNCTION_CALLS:
        left_out = (*_BOOKKEEPING_KEYS, *_RESULT_KEYS)
        arguments = {k: v for k, v in item.items() if k not in left_out and v is not None}
    name = string(item.get("name")) or kind.removesuffix("_call")
    return ToolCall(_call_id(item), name, arguments_text(arguments))


def read_result(item: Json) -> Message:
    """Reads the result of a call, or the client's answer to a request for approval."""
    is_error = item.get("status") == "failed" or item.get("approve") is False
    value = next((item[key] for key in _RESULT_KEYS if item.get(key) is not None), None)
    text = text_of(value)
    if item.get("type") == "shell_call_output":
        commands = objects(value)
        text = "".join(string(c.get(stream)) for c in commands for stream in ("stdout", "stderr"))
    elif not text and item.get("type") not in ("function_call_output", "computer_call_output"):
        text = arguments_text(value)
    return Message(
        "tool", text, call_id=_call_id(item), is_error=is_error or bool(item.get("error"))
    )


def read_calls(output: list[Json]) -> Iterator[ToolCall]:
    """Reads a reply's calls. One whose result is in the same reply was run by the provider."""
    results = {_call_id(item): item for item in output if item.get("type") in _RESULTS}
    for item in output:
        if item.get("type") not in (*_CLIENT_CALLS, *_HOSTED_CALLS):
            continue
        call = read_call(item)
        if is_for_client(item) and call.id not in results:
            yield call
            continue
        result = read_result(results.get(call.id, item))
        yield HostedCall(call.id, call.name, call.arguments, result.text or None, result.is_error)


def unread_items(output: list[Json]) -> tuple[str, ...]:
    known = (*_CLIENT_CALLS, *_HOSTED_CALLS, *_RESULTS, *_DO_NOTHING)
    kinds = (item.get("type") for item in output)
    return tuple(f"an output item of the type {kind!r}" for kind in kinds if kind not in known)


def write_call(call: ToolCall, item_id: str, tool_types: dict[str, str]) -> Json:
    """Writes a call in the form that its tool's type asks for."""
    item: Json = {"id": item_id, "status": "completed", "call_id": call.id}
    tool_type = tool_types.get(call.name)
    if tool_type is None and call.name == "computer" and "computer_use_preview" in tool_types:
        tool_type = "computer"
    if tool_type == "custom":
        return item | {"type": "custom_tool_call", "name": call.name, "input": call.arguments}
    if (kind := f"{tool_type}_call") not in _BUILT_IN_CLIENT_CALLS:
        return item | {"type": "function_call", "name": call.name, "arguments": call.arguments}
    args = mapping(call.args)
    given = args if "actions" in args else {_ARGUMENTS_KEYS[kind]: args}
    checks: Json = {"pending_safety_checks": []} if kind == "computer_call" else {}
    return item | {"type": kind} | checks | given


def _call_id(item: Json) -> str:
    """Gives the id that a call and its result share. An approved call keeps its request's."""
    return string(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
