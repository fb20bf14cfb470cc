"""Who speaks in the chat. A user's message is the event that `agenarc serve` would get."""

from typing import Any

from agenarc.engine import Plan
from agenarc.runtime import session_of
from agenarc.visualization.trace import Data, Trace


def speaker_of(plan: Plan, session: str, event: Data | None) -> str:
    """Names a turn's user. A session that is not one user's is known by its key."""
    field = _user_field(plan)
    name = _fields_of(event or {}).get(field)
    is_users = isinstance(name, str) and session in ("", session_of(plan, {field: name}))
    return str(name) if is_users else session


def event_from(plan: Plan, payload: Any, user: str, earlier: Trace | None) -> Data | None:
    """Makes a message into an event, if it has a user or names a session by itself.

    `earlier` is a turn of the same user's, whose session it joins.
    """
    event = {"payload": payload}
    if not user:
        return event if session_of(plan, event) else None
    if not (earlier and earlier.event and earlier.session):
        return event | {_user_field(plan): user}
    names = {part.partition("=")[0].partition(".")[0] for part in earlier.session.split(",")}
    return {key: value for key, value in _fields_of(earlier.event).items() if key in names} | event


def _user_field(plan: Plan) -> str:
    chosen = plan.bundle.manifest.session
    is_usable = isinstance(chosen, str) and chosen.isidentifier()
    return str(chosen) if is_usable and chosen not in ("shared", "payload") else "user_id"


def _fields_of(event: Data) -> Data:
    payload = event.get("payload")
    return (payload if isinstance(payload, dict) else {}) | event
