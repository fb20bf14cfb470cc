"""Which session an event belongs to, and what a session gets from a time before sessions."""

import json
import re
from contextlib import suppress
from typing import Any

from agenarc._base.values import Codec, as_json_data
from agenarc.engine import Plan, descend
from agenarc.errors import AgenArcError
from agenarc.operators import HISTORY_PREFIX, fixed_histories, has_named_histories
from agenarc.vfs import SCHEME

SHARED = "shared"

_USUAL_FIELDS = ("group_id", "user_id")
_PLAIN_WORD = re.compile(r"(?!(?:true|false|null|NaN|Infinity)\Z)[A-Za-z_][\w.@-]*")
_INHERITED = "_inherited_by"


def session_of(plan: Plan, event: dict[str, Any]) -> str:
    """Gives the key of an event's session, such as `user_id=ann`, or "" for the common one.

    It holds the field's name, and writes the number 41 as `41` and the text as `"41"`.
    """
    return ",".join(f"{field}={_written(value)}" for field, value in _naming(plan, event).items())


def _naming(plan: Plan, event: dict[str, Any]) -> dict[str, Any]:
    """Finds the fields that name the session. Those of the event count before its payload's."""
    chosen = plan.bundle.manifest.session
    if chosen == SHARED:
        return {}
    own = [chosen] if isinstance(chosen, str) else chosen or []
    found = {name: _field(event, name) for name in own}
    found = {n: _field(event.get("payload"), n) if v is None else v for n, v in found.items()}
    if found and all(value is not None for value in found.values()):
        return found
    # An event that lacks part of the manifest's key must still not meet another user's.
    known = {name: value for name, value in found.items() if value is not None}
    for place in (event, event.get("payload")):
        for name in _USUAL_FIELDS:
            if (value := _field(place, name)) is not None:
                return known | {name: value}
    return known


def _field(place: Any, name: str) -> Any:
    value = descend(place, name.split(".")) if isinstance(place, dict) else None
    # A group of 0 means none, and a form sends it as text.
    is_no_group = name == "group_id" and (not value or value == "0")
    return None if is_no_group or value == "" else value


def _written(value: Any) -> str:
    if isinstance(value, str) and _PLAIN_WORD.fullmatch(value):
        return value
    return json.dumps(_KeyCodec().encode(value), sort_keys=True, separators=(",", ":"))


class _KeyCodec(Codec):
    def encode_unknown(self, value: Any) -> Any:
        return {"$": type(value).__name__, "v": as_json_data(value)}


def name_histories(values: dict[Any, Any], plan: Plan) -> None:
    """Copies the histories of a format 1 context to where a Prompt_Builder now looks for them."""
    if not has_named_histories(plan):
        return
    fixed = fixed_histories(plan)
    for key, value in list(values.items()):
        is_chat = isinstance(value, list) and all(
            isinstance(m, dict) and "role" in m for m in value
        )
        if is_chat and value and key not in fixed and not str(key).startswith(HISTORY_PREFIX):
            values.setdefault(f"{HISTORY_PREFIX}{key}", value)


def inheritance(
    old: dict[Any, Any], values: dict[Any, Any], plan: Plan, event: dict[str, Any]
) -> dict[Any, Any]:
    """Picks what a session still lacks of the one context that all shared in format 1.

    That is each key whose name begins or ends with the event's user or group, as `chat_ann` does,
    and their entries in objects such as `carts`. Other keys may be about anyone, and stay behind.
    So does one that the flow spells out: `builder_1` is everyone's history, and not user 1's.
    """
    places = (event, event.get("payload"))
    named = [*_naming(plan, event).values(), *(_field(p, f) for p in places for f in _USUAL_FIELDS)]
    had = values.get(_INHERITED, [])
    names = sorted({str(value) for value in named if value is not None}.difference(had))
    share: dict[Any, Any] = {}
    for name in names:
        pattern = re.compile(rf"(?<![^\W_]){re.escape(name)}\Z|\A{re.escape(name)}(?![^\W_])")
        for key, value in old.items():
            is_named = name in str(key) and pattern.search(str(key).removeprefix(HISTORY_PREFIX))
            if is_named and not _is_spelt_out(str(key), plan):
                share[key] = value
            elif isinstance(value, dict) and (own := [k for k in value if str(k) == name]):
                share[key] = share.get(key, {}) | {k: value[k] for k in own}
    share = {key: value for key, value in share.items() if key not in values}
    return share | {_INHERITED: [*had, *names]} if share else {}


def _is_spelt_out(key: str, plan: Plan) -> bool:
    """Whether the flow or one of its scripts has the whole key in quotes."""
    texts = [member.bundle.flow_text for member in plan.family()]
    for member in plan.family():
        for script in (step.node.config.get("script") for step in member.steps):
            if isinstance(script, str) and script.startswith(SCHEME):
                with suppress(AgenArcError):
                    texts.append(member.files.read_source(script))
    quoted = re.compile(rf"[\"']{re.escape(key)}\\?[\"']")
    return key in fixed_histories(plan) or any(map(quoted.search, texts))
