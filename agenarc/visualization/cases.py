"""Turns a chat into a tape and a case, and runs the case."""

import os
import re
import shlex
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, create_subprocess_exec
from typing import Any

from agenarc._base.documents import format_yaml
from agenarc._base.paths import CASE_SUFFIX, TAPE_SUFFIX
from agenarc._base.secrets import map_text
from agenarc._base.values import as_data
from agenarc.engine import Plan
from agenarc.errors import AgenArcError
from agenarc.visualization.chat import Chat, KeptTurn
from agenarc.visualization.tapes import free_name, write_calls
from agenarc.visualization.workspace import Workspace

_WORDS_IN_A_NAME = 5
_LONGEST_NAME = 40


def why_unsavable(workspace: Workspace, chat: Chat) -> str | None:
    if not workspace.takes_files:
        return "A zip or a bare flow has no folder to keep a test in."
    if not chat.is_whole:
        return "This conversation goes on from an earlier run. Start a new one to save it."
    return None if chat.turns else "Send a message that succeeds first."


def save_case(workspace: Workspace, chat: Chat, plan: Plan) -> dict[str, Any]:
    """Writes a case and its tape under a new name, which is taken from the first message."""
    if reason := why_unsavable(workspace, chat):
        raise AgenArcError(reason)
    first, secrets = chat.turns[0].payload, chat.runtime.secrets
    words = re.findall(r"\w+", secrets.text(first).lower()) if isinstance(first, str) else []
    name = free_name(workspace, "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_NAME] or "case")
    tape = name + TAPE_SUFFIX if chat.calls else None
    steps = secrets.data([_step(turn) for turn in chat.turns])
    case = {
        "version": 1,
        "target": {"flow": ".."},
        **({"tape": tape.rpartition("/")[2]} if tape else {}),
        **({"allow_hosts": list(chat.allow_hosts)} if chat.allow_hosts else {}),
        # In a case, braces would be placeholders.
        "steps": map_text(steps, lambda text, _: text.replace("{{", "\\{{")),
    }
    text = format_yaml(case)
    if tape:
        write_calls(chat.calls, workspace.locate(tape), secrets)
    workspace.save(name + CASE_SUFFIX, text, None)
    traits = (step.traits for step in plan.all_steps())
    path = os.path.join(workspace.location.name, name + CASE_SUFFIX)  # noqa: PTH118
    return {
        "case": name + CASE_SUFFIX,
        "tape": tape,
        "command": shlex.join(["agenarc", "lab", "run", os.path.normpath(path)]),
        "hasEffects": any(each.effect and not each.safe_to_repeat for each in traits),
    }


def _step(turn: KeptTurn) -> dict[str, Any]:
    answer = as_data(turn.answer)
    expect = {"reply": answer if isinstance(answer, str) else {"equals": answer}, "path": turn.path}
    if turn.status != "success":
        expect["status"] = turn.status
    if turn.event is not None:
        return {"event": as_data(turn.event), "expect": expect}
    key = "chat" if isinstance(turn.payload, str) else "input"
    return {key: as_data(turn.payload), "expect": expect}


async def run_case(workspace: Workspace, name: str) -> dict[str, Any]:
    """Runs a case with the very command that the user is given."""
    command = [sys.executable, "-m", "agenarc", "lab", "run", str(workspace.locate(name))]
    process = await create_subprocess_exec(*command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    output, _ = await process.communicate()
    return {"passed": process.returncode == 0, "output": output.decode(errors="replace")}
