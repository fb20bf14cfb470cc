"""A case's conversation: to read, and to compare between runs."""

import re
from collections.abc import Iterator, Sequence

from agenarc._base.secrets import apply_edits
from agenarc.cases.sweep.faults import JUDGE_HEADER
from agenarc.reports import Line
from agenarc.tape import TIME_KINDS, Call, Message, Player, Scanner, Sent, describe_sent


class Narrator:
    """Tells each call by what is new in it."""

    def __init__(self) -> None:
        self._told: set[Message] = set()

    def lines(self, calls: Sequence[Call]) -> Iterator[Line]:
        for call in calls:
            if JUDGE_HEADER not in call.request.headers:
                yield from self._request(call)
                yield from self._response(call)
            if call.detail:
                yield Line(call.outcome, call.detail)

    def _request(self, call: Call) -> Iterator[Line]:
        if call.prompt is None:
            yield Line("request", describe_sent(Sent.of(call.request)))
        for message in call.messages:
            if message.role != "assistant" and message not in self._told:
                self._told.add(message)
                yield Line("tool result" if message.role == "tool" else message.role, message.text)

    def _response(self, call: Call) -> Iterator[Line]:
        if reply := call.reply:
            if reply.thinking:
                yield Line("thinking", reply.thinking)
            if reply.text:
                yield Line("model", reply.text)
            yield from (Line("tool call", f"{c.name}({c.arguments})") for c in reply.calls)
        if call.request.dialect and not call.response.is_success and not call.detail:
            yield Line("model error", str(call.response.breaks or call.response.status))


def fingerprint(player: Player, replies: list[str]) -> dict[str, str]:
    """Every place in what was sent and answered, without what is meant to differ between runs."""
    scanner, numbers = Scanner(player.tape.volatile), dict[str, int]()

    def normalised(text: str) -> str:
        def name(kind: str, value: str) -> str:
            is_counted = kind not in TIME_KINDS and kind != "any"
            return (
                f"<{kind} {numbers.setdefault(value, len(numbers) + 1)}>" if is_counted else "<now>"
            )

        tokens = [t for t in scanner.scan(text) if t.kind not in TIME_KINDS or player.is_present(t)]
        return apply_edits(text, ((t.start, t.end, name(t.kind, t.text)) for t in tokens))

    places = {}
    # By turn, since calls that overlap may arrive in either order.
    for number, call in enumerate(sorted(player.calls, key=lambda call: call.turn or 0), 1):
        for slot, piece in player.view(call.request).pieces.items():
            label = re.sub(r"\[\d+\] \(tool result\)", f" (result {slot[-1]})", piece.label)
            for path, leaf in piece.content.leaves.items():
                places[f"call {number}, {label}{path}"] = normalised(leaf.text)
    for number, reply in enumerate(replies, 1):
        places[f"step {number}, reply"] = normalised(player.without_secrets(reply))
    return places
