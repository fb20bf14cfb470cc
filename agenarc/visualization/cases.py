"""Turns a conversation into a tape and a case."""

import asyncio
import os
import re
import shlex
import sys
from typing import Any

from agenarc._base.documents.yaml_writer import format_yaml
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.secrets import Secrets, map_text
from agenarc._base.values import as_data
from agenarc.engine import Plan
from agenarc.errors import AgenArcError
from agenarc.visualization.conversation import Conversation, Turn
from agenarc.visualization.tapes import CASE_SUFFIX, free_name, write_calls
from agenarc.visualization.workspace import Workspace

# A case gives these a tape, a memory and a copy of the bundle of its own.
_CONTAINED = {"LLM_Task", "Memory_I/O", "Asset_Writer", "Runtime_Reload", "SubGraph"}
_WORDS_IN_A_NAME = 5
_LONGEST_NAME = 40


def why_unsavable(workspace: Workspace, conversation: Conversation) -> str | None:
    if not workspace.takes_files:
        return "A zip or a bare flow has no folder to keep a test in."
    if not conversation.is_whole:
        return "This conversation goes on from an earlier run. Start a new one to save it."
    return None if conversation.turns else "Send a message that succeeds first."


def save_case(
    workspace: Workspace, conversation: Conversation, plan: Plan, redactor: Secrets
) -> dict[str, Any]:
    """Under a new name, taken from the first message, so that nothing is written over."""
    if reason := why_unsavable(workspace, conversation):
        raise AgenArcError(reason)
    first = conversation.turns[0].payload
    words = re.findall(r"\w+", redactor.text(first).lower()) if isinstance(first, str) else []
    name = free_name(workspace, "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_NAME] or "case")
    tape = name + TAPE_SUFFIX if conversation.calls else None
    steps = redactor.data([_step(turn) for turn in conversation.turns])
    case = {
        "version": 1,
        "target": {"flow": ".."},
        **({"tape": tape.rpartition("/")[2]} if tape else {}),
        # In a case, braces would be placeholders.
        "steps": map_text(steps, lambda text, _: text.replace("{{", "\\{{")),
    }
    text = format_yaml(case)
    if tape:
        write_calls(conversation.calls, workspace.locate(tape))
    workspace.save(name + CASE_SUFFIX, text, None)
    nodes = (step for member in plan.family() for step in member.steps)
    path = os.path.join(workspace.location.name, name + CASE_SUFFIX)  # noqa: PTH118
    return {
        "case": name + CASE_SUFFIX,
        "tape": tape,
        "command": shlex.join(["agenarc", "lab", "run", os.path.normpath(path)]),
        "hasEffects": any(s.traits.effect and s.node.type not in _CONTAINED for s in nodes),
    }


def _step(turn: Turn) -> dict[str, Any]:
    answer = as_data(turn.answer)
    expect = {"reply": answer if isinstance(answer, str) else {"equals": answer}, "path": turn.path}
    if turn.status != "success":
        expect["status"] = turn.status
    if turn.event is not None:
        return {"event": as_data(turn.event), "expect": expect}
    key = "chat" if isinstance(turn.payload, str) else "input"
    return {key: as_data(turn.payload), "expect": expect}


async def run_case(workspace: Workspace, name: str) -> dict[str, Any]:
    """With the very command that the user is given."""
    command = [sys.executable, "-m", "agenarc", "lab", "run", str(workspace.locate(name))]
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return {"passed": process.returncode == 0, "output": output.decode(errors="replace")}
