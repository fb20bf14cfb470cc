"""Turns a chat into a tape and a case."""

import os
import re
import shlex
from typing import Any

from agenarc._base.documents import format_yaml, parse_yaml
from agenarc._base.paths import CASE_SUFFIX, TAPE_SUFFIX
from agenarc._base.text import escape_braces
from agenarc._base.text_edits import map_text
from agenarc._base.values import as_data
from agenarc.engine import Plan
from agenarc.errors import AgenArcError, FileError
from agenarc.visualization.chat import Chat, KeptTurn
from agenarc.visualization.questions import Answers, answer_to
from agenarc.visualization.tapes import free_name, write_calls
from agenarc.visualization.trace import Data
from agenarc.visualization.workspace import Workspace

_WORDS_IN_A_NAME = 5
_LONGEST_NAME = 40
_STARTS_LATER = (
    "A test cannot repeat a run whose request expired, or that began or was decided elsewhere. "
    "It can start with your next message."
)
_KEYS_OF_A_SAVED_CASE = {"version", "title", "tags", "target", "tape", "allow_hosts", "steps"}


def why_unsavable(workspace: Workspace, chat: Chat) -> str | None:
    if not workspace.takes_files:
        return "A zip or a bare flow has no folder to keep a test in."
    if chat.opening is None:
        return "A test can start only after the earlier run that this goes on with has ended."
    edits = (turn.decision.request for turn in chat.savable if turn.decision)
    if any(not isinstance(edit, dict | None) for edit in edits):
        return "A test can edit only a request that is a JSON object."
    if chat.turns and not chat.savable:
        return _STARTS_LATER
    return None if chat.savable else "Send a message that succeeds first."


def save_case(workspace: Workspace, chat: Chat, plan: Plan, answers: Answers) -> Data:
    """Writes a case and its tape, under a name from the first message or over one like it."""
    if reason := why_unsavable(workspace, chat):
        raise AgenArcError(reason)
    secrets, calls = chat.runtime.secrets, [call for turn in chat.savable for call in turn.calls]

    def as_written(data: Any) -> Any:
        return map_text(secrets.data(data), lambda text, _: escape_braces(text))

    steps = as_written([_step(turn, plan) for turn in _in_order(chat.savable)])
    sessions = dict(chat.opening or {})
    starts = {"context": sessions.pop("", None), "sessions": sessions or None}
    target = {"flow": ".."} | as_written({k: v for k, v in starts.items() if v is not None})
    name, kept = _place_for(workspace, chat, target, steps, answers)
    tape = name + TAPE_SUFFIX if calls else None
    case: Data = {
        "version": 1,
        **{key: kept[key] for key in ("title", "tags") if key in kept},
        "target": target,
        **({"tape": tape.rpartition("/")[2]} if tape else {}),
        **({"allow_hosts": list(chat.allow_hosts)} if chat.allow_hosts else {}),
        "steps": steps,
    }
    file, text = name + CASE_SUFFIX, format_yaml(case)
    if not (kept and chat.is_saved and workspace.read(file)[0] == text):
        if tape:
            write_calls(calls, workspace.locate(tape), secrets)
        elif "tape" in kept:
            workspace.locate(name + TAPE_SUFFIX).unlink(missing_ok=True)
        workspace.save(file, text, workspace.version(file) if kept else None)
    chat.is_saved, chat.saved_as = True, (name, workspace.version(file))
    traits = (step.traits for step in plan.all_steps())
    path = os.path.join(workspace.location.name, file)  # noqa: PTH118
    return {
        "case": file,
        "tape": tape,
        "leftOut": chat.turns_left_out,
        "command": shlex.join(["agenarc", "lab", "run", os.path.normpath(path)]),
        "hasEffects": any(each.effect and not each.safe_to_repeat for each in traits),
    }


def _place_for(
    workspace: Workspace, chat: Chat, target: Data, steps: list[Data], answers: Answers
) -> tuple[str, Data]:
    """Gives the case's name without its suffix, and the case that it replaces, if any."""
    twins = _twins(workspace, target, steps)
    if chat.is_saved and chat.saved_as:
        name, version = chat.saved_as
        if name in twins and workspace.version(name + CASE_SUFFIX) == version:
            return name, twins[name]
    if twins:
        name = min(twins, key=len)
        text = (
            f"{name + CASE_SUFFIX} sends the same messages. Replacing it gives it this "
            "conversation's tape and expectations, in place of its own."
        )
        options = {"both": "Keep both", "replace": "Replace it"}
        if answer_to(answers, "Replace the test?", text, **options) == "replace":
            return name, twins[name]
    first = chat.savable[0].payload
    words = (
        re.findall(r"\w+", chat.runtime.secrets.text(first).lower())
        if isinstance(first, str)
        else []
    )
    return free_name(workspace, "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_NAME] or "case"), {}


def _twins(workspace: Workspace, target: Data, steps: list[Data]) -> dict[str, Data]:
    """Finds the cases that do the same as these steps, and have one tape of their own at most."""
    twins, files = dict[str, Data](), workspace.files()
    for file in (file for file in files if file.endswith(CASE_SUFFIX)):
        name = file.removesuffix(CASE_SUFFIX)
        try:
            case = parse_yaml(workspace.read(file)[0], workspace.root / file)
        except FileError:
            continue
        if not isinstance(case, dict) or not case.keys() <= _KEYS_OF_A_SAVED_CASE:
            continue
        own_tape = name.rpartition("/")[2] + TAPE_SUFFIX
        has_takes = any(other.startswith(f"{name}.takes/") for other in files)
        is_alike = case.get("target") == target and _actions(case.get("steps")) == _actions(steps)
        if is_alike and name.count("/") == 1 and case.get("tape", own_tape) == own_tape:
            twins |= {} if has_takes else {name: case}
    return twins


def _actions(steps: Any) -> list[Any]:
    listed = steps if isinstance(steps, list) else []
    return [step | {"expect": None} if isinstance(step, dict) else step for step in listed]


def _in_order(turns: list[KeptTurn]) -> list[KeptTurn]:
    """Moves each decision up to the turn that asked, since `confirm` is for the latest session."""
    runs: dict[str, list[KeptTurn]] = {}
    for turn in turns:
        runs.setdefault(turn.run_id, []).append(turn)
    return [turn for run in runs.values() for turn in run]


def _step(turn: KeptTurn, plan: Plan) -> Data:
    answer, expect = as_data(turn.answer), dict[str, Any]()
    if answer is not None or turn.status != "waiting":
        expect["reply"] = answer if isinstance(answer, str) else {"equals": answer}
    ids = _new_ids(turn, plan)
    expect["path"] = [ids.get(node, node) for node in turn.path]
    if turn.status != "success":
        expect["status"] = turn.status
    if decision := turn.decision:
        node = re.sub(r"^[^/\[]+", lambda found: ids.get(found[0], found[0]), turn.asker) or None
        more = {"node": node, "args": as_data(decision.request), "reason": decision.reason or None}
        given = {key: value for key, value in more.items() if value is not None}
        return {"confirm": decision.allow, **given, "expect": expect}
    if turn.event is not None:
        return {"event": as_data(turn.event), "expect": expect}
    key = "chat" if isinstance(turn.payload, str) else "input"
    return {key: as_data(turn.payload), "expect": expect}


def _new_ids(turn: KeptTurn, plan: Plan) -> dict[str, str]:
    """Finds the nodes renamed since a turn: a new id in an old one's place is the same node."""
    then, now = turn.node_ids, [step.id for step in plan.steps]
    gone, come = set(then).difference(now), set(now).difference(then)
    return {old: new for old, new in zip(then, now, strict=False) if old in gone and new in come}
