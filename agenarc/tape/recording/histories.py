"""Edits only once what each request of a conversation repeats."""

from dataclasses import replace
from typing import Any

from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.rewrite import Editor, rewrite_response, rewrite_sent


class HistoryRewriter:
    """Edits turns. An item that many histories hold is edited once, and stays shared."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}

    def exchange(self, turn: Exchange, editor: Editor) -> Exchange:
        response = rewrite_response(turn.response, editor, turn.sent.dialect)
        return replace(turn, sent=self.sent(turn.sent, editor), response=response)

    def sent(self, sent: Sent, editor: Editor) -> Sent:
        if not isinstance(body := sent.content, dict):
            return rewrite_sent(sent, editor)
        keys = [key for key in HISTORY_KEYS if isinstance(body.get(key), list)]
        edited = rewrite_sent(sent.with_content(body | {key: [] for key in keys}), editor)
        histories = {key: [self._item(key, item, editor) for item in body[key]] for key in keys}
        return edited.with_content(edited.content | histories)

    def _item(self, key: str, item: Any, editor: Editor) -> Any:
        if (done := self._done.get(id(item))) is None:
            edited = rewrite_sent(Sent("", "", "body", {key: item}), editor).content[key]
            done = self._done[id(item)] = (item if edited == item else edited), item
        return done[0]
