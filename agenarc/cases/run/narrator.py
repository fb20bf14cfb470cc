"""The transcript of a case."""

from agenarc import tape
from agenarc.cases.trajectory import JUDGE_HEADER
from agenarc.reports import Line
from agenarc.tape import Call, Message, Player


class Narrator:
    """Writes a transcript, in which each call is told by what is new in it."""

    def __init__(self, player: Player, transcript: list[Line]) -> None:
        self._player, self._transcript = player, transcript
        self._told: set[Message] = set()
        self._calls_told = 0

    def say(self, role: str, text: str) -> None:
        self._transcript.append(Line(role, text))

    def tell_new_calls(self) -> None:
        for call in self._player.calls[self._calls_told :]:
            self._calls_told += 1
            if JUDGE_HEADER not in call.request.headers:
                self._tell(call)
            if call.detail:
                self.say(call.outcome, call.detail)

    def _tell(self, call: Call) -> None:
        if call.prompt is None:
            self.say("request", tape.describe_request(call.request, self._player.secrets))
        for message in call.messages:
            if message.role != "assistant" and message not in self._told:
                self._told.add(message)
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
