"""Lab C4: a tool has an effect only once it is allowed to."""

import sys

import pytest

from agenarc.lab.checks import FunctionReference, expect
from agenarc.service import blocks_of

OWN_TOOLS = ["lab_ship", "lab_ask_courier"]
MODES = {
    "default": {"Write": "asks", "lab_ship": "asks"},
    "accept_edits": {"Write": "runs", "lab_ship": "asks"},
    "explore": {"Write": "denied", "lab_ship": "denied"},
    "dont_ask": {"Write": "runs", "lab_ship": "denied"},
    "bypass": {"Write": "runs", "lab_ship": "runs"},
}


@pytest.fixture(scope="module")
def service(lab, stage):
    return stage.service(adapt=FunctionReference("lending.py:lend_tools", lab.folder))


@pytest.fixture
def session(stage, service):
    (service.work_folder / "shipped.txt").unlink(missing_ok=True)
    return stage.session(service)


def logged(session, name="shipped.txt"):
    """The tool's real effect, whatever the service says about it."""
    log = session.service.work_folder / name
    return log.read_text().split() if log.exists() else []


def park(session, question, log="shipped.txt"):
    turn = session.chat(question)
    cause = "A tool with an effect must ask first. A FunctionTool does, unless given a permission."
    expect("the status", turn.status, "awaiting_permission", cause)
    expect("effects before the answer", logged(session, log), [], cause)


def results(turn):
    return [result["state"] for result in blocks_of(turn.reply, "tool_result")]


def told(lab):
    return [result.text for result in lab.player.calls[-1].prompt.tool_results]


def test_confirm(lab, session, evidence):
    """A confirmed call runs once.

    The session waits as `awaiting_permission` with no effect. Once confirmed, the tool runs and the
    model gets its result.
    """
    park(session, "Ship parcel A1.")
    turn = session.confirm()
    expect("the parcels shipped", logged(session), ["A1"])
    expect("the model to be told", told(lab), ["Shipped A1."])
    expect("the session and result", [turn.status, *results(turn)], ["idle", "success"])
    evidence("awaiting_permission, then 1 effect, then idle")


def test_deny(lab, session, evidence):
    """A denied call has no effect.

    The stored result is `denied`, the model is told so, and nothing is shipped.
    """
    park(session, "Ship parcel B2.")
    turn = session.confirm(False)
    expect("the parcels shipped", logged(session), [], "A denied tool must never run.")
    expect("the session and result", [turn.status, *results(turn)], ["idle", "denied"])
    expect("the model to hear of the denial", ["denied" in text for text in told(lab)], [True])
    evidence("result denied, 0 effects")


def test_edit(session, evidence):
    """Edited arguments are used.

    The tool runs with the arguments of the confirmation, and not with the model's.
    """
    park(session, "Ship parcel C3.")
    session.confirm(args={"parcel": "C4"})
    expect("the parcels shipped", logged(session), ["C4"])
    evidence("the model asked for C3, C4 was shipped")


def test_modes(lab, session, evidence):
    """Five permission modes.

    In each mode, a `Write` in the workspace and a custom tool each ask, run or are denied.
    """
    query = {"agent_id": session.agent_id, "session_id": session.id}
    workspace = session.service.call("GET", "/workspace/status", params=query)["workdir"]
    lab.fill_in("<workspace>", workspace)

    def effects():
        note = query | {"path": f"{workspace}/note.txt"}
        is_written = session.service.request("GET", "/workspace/files", params=note).is_success
        return {"Write": is_written, "lab_ship": bool(logged(session))}

    # The modes that must not write come first, since the note stays once it is written.
    for mode in sorted(MODES, key=lambda mode: list(MODES[mode].values()).count("runs")):
        session.configure(permission_mode=mode)
        turn, asked = session.chat("Write a note and ship D5."), set()
        while turn.status == "awaiting_permission":
            calls = blocks_of(turn.reply, "tool_call")
            asked |= {call["name"] for call in calls if call["state"] == "asking"}
            turn = session.confirm(False)
        seen = {
            result["name"]: {"success": "runs"}.get(result["state"], result["state"])
            for result in blocks_of(turn.reply, "tool_result")
        }
        expect(f"in mode {mode}", seen | dict.fromkeys(asked, "asks"), MODES[mode])
        allowed = {name: outcome == "runs" for name, outcome in MODES[mode].items()}
        expect(f"effects in mode {mode}", effects(), allowed)
    evidence(", ".join(MODES))


def test_external(lab, session, evidence):
    """The caller runs a tool.

    An external tool parks the session as `awaiting_external_result`. What the caller posts is what
    the model gets.
    """
    turn = session.chat("Where is parcel E6?")
    cause = "Set is_external_tool on the tool, and let it run without asking."
    expect("the status", turn.status, "awaiting_external_result", cause)
    turn = session.give_results("In the van.")
    expect("the model to be told", told(lab), ["In the van."])
    expect("the status", turn.status, "idle")
    evidence("awaiting_external_result, then the posted result reached the model")


def test_mcp(lab, session, evidence):
    """An MCP tool asks, then runs.

    A stdio server that is added to the workspace offers `mcp__scales__weigh`, which runs in that
    server's process once confirmed.
    """
    arguments = [str(lab.folder / "scales.py"), str(session.service.work_folder / "weighed.txt")]
    config = {"type": "stdio_mcp", "command": sys.executable, "args": arguments}
    added = session.service.request(
        "POST",
        "/workspace/mcp",
        params={"agent_id": session.agent_id, "session_id": session.id},
        json={"name": "scales", "is_stateful": True, "mcp_config": config},
    )
    expect("POST /workspace/mcp", added.status_code, 201, added.text[:300])
    park(session, "Weigh parcel F7.", "weighed.txt")
    session.confirm()
    expect("the parcels weighed", logged(session, "weighed.txt"), ["F7"])
    expect("the model to be told", told(lab), ["F7 weighs 1200 g."])
    evidence("mcp__scales__weigh asked, then ran in the server's process")


def test_restart(session, evidence):
    """A parked call survives a kill.

    After SIGKILL the new process is still `awaiting_permission`, and confirming runs the tool once.
    """
    park(session, "Ship parcel G8.")
    session.service.kill()
    session.restart()
    cause = "A parked call lives in the session's stored state, and nowhere else."
    expect("the new process's status", session.status(), "awaiting_permission", cause)
    session.confirm()
    expect("the parcels shipped", logged(session), ["G8"])
    evidence("awaiting_permission in a new process, then 1 effect")


def test_own_tools(lab, stage, evidence):
    """The tools are the assembly's.

    It offers `lab_ship` and `lab_ask_courier` itself. Where it does not, the checks above ran on
    tools that the lab lent.
    """
    player = lab.side_tape({"say": "Hello."})
    service = stage.service("own", tape_url=stage.serve(player))
    stage.session(service, player=player).chat("Hello.")
    offered = [name for name in OWN_TOOLS if name in player.calls[0].prompt.tools]
    if not offered:
        lab.require_exercise("parcel_tools")
    cause = "Return both from parcel_tools. A tool that the lab has to lend earns no pass code."
    expect("the assembly's own tools", offered, OWN_TOOLS, cause)
    evidence("lab_ship and lab_ask_courier are the assembly's own")
