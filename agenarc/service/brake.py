"""Keeps a turn from ending before its interrupt arrives.

A tape answers at once, so an agent takes whole steps while one request reads the database.
"""

import asyncio

import httpx2

from agenarc.tape import Player

_POLL = 0.005
_brakes: dict[str, "Brake"] = {}


class Brake:
    """While it is on, a session does not get an answer that ends its turn or repeats an earlier."""

    def __init__(self, session_id: str, player: Player, first_call: int) -> None:
        self._session_id, self._player, self._first_call = session_id, player, first_call
        self.is_holding = False
        _brakes[session_id] = self

    def release(self) -> None:
        _brakes.pop(self._session_id, None)

    async def _hold_latest_answer(self) -> None:
        calls = self._player.calls[self._first_call :]
        if not (calls and (reply := calls[-1].reply) and calls[-1].response.is_success):
            return
        if not reply.calls or any(other.turn == calls[-1].turn for other in calls[:-1]):
            self.is_holding = True
            while _brakes.get(self._session_id) is self:
                await asyncio.sleep(_POLL)


async def hold_if_braked(response: httpx2.Response) -> None:
    """Delays a model's answer for as long as the brake of the session that asked is on."""
    for session_id, brake in list(_brakes.items()):
        if f"session (id={session_id})".encode() in response.request.content:
            await brake._hold_latest_answer()
