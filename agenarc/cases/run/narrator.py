"""The transcript of a case."""

from collections import Counter

from agenarc import tape
from agenarc.reports import Line
from agenarc.tape import Call, Message, Player


class Narrator:
    """Writes a transcript, in which each call is told by what is new in it."""

    def __init__(self, player: Player, transcript: list[Line]) -> None:
        self._player, self._transcript = player, transcript
        self._told = Counter[Message]()
        """How often each message has stood in one history."""
        self._calls_told = 0
        self._expects_message = False

    def say(self, role: str, text: str) -> None:
        self._transcript.append(Line(role, text))

    def expect_message(self) -> None:
        """Notes that the agent is sent a message, which is news even if it was sent before."""
        self._expects_message = True

    def tell_new_calls(self) -> None:
        for call in self._player.calls[self._calls_told :]:
            self._calls_told += 1
            if not (call.request.is_of_harness or (call.maker == "check" and call.prompt)):
                self._tell(call)
            if call.detail:
                self.say(call.outcome, call.detail)

    def _tell(self, call: Call) -> None:
        if call.prompt is None:
            self.say("request", tape.describe_request(call.request, self._player.secrets))
        for message in self._news_in(call.messages):
            self.say("tool result" if message.role == "tool" else message.role, message.text)
        if reply := call.reply:
            if reply.thinking:
                self.say("thinking", reply.thinking)
            for hosted in reply.hosted:
                if hosted.name:
                    self.say("tool call", f"{hosted.name}({hosted.arguments})")
                if hosted.result:
                    self.say("tool result", hosted.result)
            if reply.text or reply.refusal:
                self.say("model", reply.text + reply.refusal)
            for asked in reply.calls:
                self.say("tool call", f"{asked.name}({asked.arguments})")
        if call.request.dialect and not call.response.is_success and not call.detail:
            self.say("model error", str(call.response.breaks or call.response.status))

    def _news_in(self, history: tuple[Message, ...]) -> list[Message]:
        seen, news = Counter[Message](), []
        for message in (one for one in history if one.role != "assistant"):
            seen[message] += 1
            if seen[message] > self._told[message]:
                self._told[message] += 1
                news.append(message)
        if history and self._expects_message:
            self._expects_message = False
            # An agent that keeps no history, or a short one, sends a repeat as it sent the first.
            if history[-1].role == "user" and not any(one.role == "user" for one in news):
                news.append(history[-1])
        return news
