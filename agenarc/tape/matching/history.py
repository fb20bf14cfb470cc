"""Refusing the histories that real providers refuse, so that a script does not hide the fault."""

from agenarc.tape.dialects.neutral import Message, Prompt, ToolCall


def history_fault(prompt: Prompt, results_follow_calls: bool) -> str | None:
    """Names the first call without its result, or result without its call."""
    waiting: list[tuple[ToolCall, Message]] = []
    for message in prompt.messages:
        if message.role == "tool":
            answered = next((w for w in waiting if w[0].id == message.call_id), None)
            if answered:
                waiting.remove(answered)
            elif message.call_id is not None and not prompt.continues_remotely:
                return (
                    f"{message.place} is a result for the tool call '{message.call_id}', but no "
                    "call with that id is waiting for one. Providers reject this history: send "
                    "the assistant message that made the call first."
                )
        elif waiting and results_follow_calls:
            break
        waiting += ((call, message) for call in message.calls)
    if not waiting:
        return None
    call, message = waiting[0]
    return (
        f"{message.place} calls the tool '{call.name}' (id '{call.id}'), but its result does not "
        "follow. Providers reject this history: answer every call before the next message."
    )
