"""A case's conversation with the model, for people to read."""

from collections.abc import Iterator

from agenarc.cases.trajectory import JUDGE_HEADER
from agenarc.reports import Line
from agenarc.tape import Call, Message, Player, describe_request


class Narrator:
    """Tells each call by what is new in it."""

    def __init__(self) -> None:
        self._told: set[Message] = set()
        self._calls_told = 0

    def news(self, player: Player) -> Iterator[Line]:
        """Tells the calls since it was last asked."""
        calls, self._calls_told = player.calls[self._calls_told :], len(player.calls)
        for call in calls:
            if JUDGE_HEADER not in call.request.headers:
                yield from self._request(call, player)
                yield from self._response(call)
            if call.detail:
                yield Line(call.outcome, call.detail)

    def _request(self, call: Call, player: Player) -> Iterator[Line]:
        if call.prompt is None:
            yield Line("request", describe_request(call.request, player.secrets))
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
