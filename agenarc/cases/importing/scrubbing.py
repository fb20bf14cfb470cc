"""Takes secrets and customers' data out of conversations, as a recording does."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

from agenarc._base.secrets import Secrets
from agenarc.cases.importing.conversation import PastConversation
from agenarc.cases.importing.messages import Json
from agenarc.tape import Request, Scrubber, Sent, Tape, ToolCall, encode_reply

_HIDDEN = (
    "Secrets or redacted data were replaced. A tool that needs the real value gets the stand-in, "
    "so write a made-up one in its place."
)


def scrub(takes: Sequence[PastConversation], row: Json, secrets: Secrets) -> Json:
    """Cleans the conversations of one case in place, and gives its row cleaned."""
    scrubber = Scrubber(copy(secrets), Tape())
    asking = Request("POST", "/v1/chat/completions", content=b'{"messages": []}')
    for call in (call for take in takes for call in take.calls):
        # In order, since a value that the model made up is no secret.
        heard = [{"content": message.text} for message in call.prompt.messages]
        scrubber.learn_sent(_as_sent({"messages": heard}))
        if call.reply:
            reply = replace(call.reply, finish="stop")
            scrubber.learn_response(encode_reply(reply, asking), asking.dialect)
    scrubber.learn_fields([row, *(take.parting for take in takes)])
    texts: dict[str, str] = {}
    for take in takes:
        _change_texts(take, lambda text: texts.setdefault(text, text))
    cleaned = scrubber.clean(_as_sent({"messages": list(texts), "row": row})).content
    texts = dict(zip(texts, cleaned["messages"], strict=True))
    if any(old != new for old, new in texts.items()) or cleaned["row"] != row:
        takes[0].lack(_HIDDEN)
    for take in takes:
        _change_texts(take, texts.__getitem__)
    return dict(cleaned["row"])


def _as_sent(body: Json) -> Sent:
    return Sent("POST", "", "body", body)


def _change_texts(conversation: PastConversation, change: Callable[[str], str]) -> None:
    def changed(calls: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
        return tuple(replace(c, name=change(c.name), arguments=change(c.arguments)) for c in calls)

    conversation.id, conversation.parting = change(conversation.id), change(conversation.parting)
    conversation.cut = set(map(change, sorted(conversation.cut)))
    for one in conversation.rounds:
        one.text = one.text and change(one.text)
    for call in conversation.calls:
        messages = (replace(m, text=change(m.text)) for m in call.prompt.messages)
        call.prompt = replace(call.prompt, messages=tuple(messages))
        if reply := call.reply:
            call.reply = replace(
                reply,
                chunks=(change(reply.text),),
                thinking=change(reply.thinking),
                refusal=change(reply.refusal),
                calls=changed(reply.calls),
            )
