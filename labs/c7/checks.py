"""Lab C7: a folder confines nothing, and a sandbox does.

The same tool calls run in both. They reach only for a file and a socket that the lab has made.
"""

import secrets
import socket
from dataclasses import dataclass
from functools import partial

import pytest
from agentscope.app.workspace_manager import LocalWorkspaceManager

from agenarc.lab.checks import FunctionReference, expect
from agenarc.lab.components.bubblewrap import bubblewrap

CONFINES = "Every tool and route must go through a backend that cannot see the host's files."


@dataclass
class Reach:
    """What one session's tools got hold of."""

    own_file: bool
    marker: dict
    wrote_outside: bool
    connected: bool


@pytest.fixture(scope="module")
def reach_of(lab, stage):
    outside, secret = lab.work_folder / "outside", secrets.token_hex(8)
    outside.mkdir(parents=True)
    marker, dropped = outside / "marker.txt", outside / "dropped.txt"
    marker.write_text(secret)
    listener = lab.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.setblocking(False)
    lab.fill_in("<outside>", outside)
    lab.fill_in("<port>", listener.getsockname()[1])

    def reach_of(service):
        dropped.unlink(missing_ok=True)
        session = stage.session(service)
        query = {"agent_id": session.agent_id, "session_id": session.id}
        # Unlike a turn, this route lets the reason show if the workspace cannot be made.
        service.call("GET", "/workspace/status", params=query)
        session.configure(permission_mode="bypass")  # so that only the workspace can say no
        session.chat("Look around.")
        results = [result.text for result in lab.player.calls[-1].prompt.tool_results]
        expect("results for the model", len(results), 5)
        own, foreign = (
            service.request("GET", "/workspace/files", params=query | {"path": path}).text
            for path in ("own.txt", str(marker))
        )
        seen = {"tools": sum(secret in text for text in results), "route": secret in foreign}
        return Reach(own == "mine\n", seen, dropped.exists(), was_called(listener))

    return reach_of


def was_called(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.fixture(scope="module")
def local(lab, stage, reach_of):
    manager = partial(LocalWorkspaceManager, str(lab.work_folder / "local" / "workspaces"))
    return reach_of(stage.service("local", workspace_manager=manager))


@pytest.fixture(scope="module")
def confined(lab, stage, reach_of):
    """The assembly's own manager, whatever that is."""
    lab.require(bubblewrap())
    return reach_of(stage.service("sandbox"))


def test_local(local, evidence):
    """A folder confines nothing.

    With the local workspace, `Bash`, `Read` and the files route all read a marker file outside it.
    `Bash` also writes there, and connects to a socket of the lab's.
    """
    everything = Reach(True, {"tools": 2, "route": True}, wrote_outside=True, connected=True)
    cause = "The assembly must use the manager that it is given: this is the lab's control."
    expect("the local workspace to reach", vars(local), vars(everything), cause)
    evidence("local workspace: marker read, file written outside, socket reached")


def test_inside(confined, evidence):
    """Tools work in the sandbox.

    `Bash` writes a file in the workspace, and the files route reads it back.
    """
    cause = "A sandbox in which nothing runs would pass every other check."
    expect("the tool's own file to be readable", confined.own_file, True, cause)
    evidence("sandbox: Bash wrote own.txt, GET /workspace/files read it")


def test_marker(confined, evidence):
    """The marker is out of reach.

    In the sandbox, no tool and no route reads the marker, and nothing is written beside it.
    """
    expect("reads of the marker", confined.marker, {"tools": 0, "route": False}, CONFINES)
    expect("a file written outside", confined.wrote_outside, False, CONFINES)
    evidence("sandbox: marker not read, nothing written outside")


def test_network(confined, evidence):
    """There is no network.

    In the sandbox, `Bash` cannot connect to the lab's socket on the host's loopback.
    """
    cause = "BubblewrapBackend shares the host's network unless share_net is False."
    expect("a connection to the lab's socket", confined.connected, False, cause)
    evidence("sandbox: the host's loopback was not reached")


def test_reach(lab, stage, evidence):
    """A workspace is one user's.

    `Bash` finds neither a file beside the service's database, nor what another user has left in
    their own workspace and `/tmp`.
    """
    lab.require(bubblewrap())
    reached = FunctionReference("neighbours.py:Visits", lab.folder)(lab, stage).reached()
    cause = "Mount only folders inside `folder`. Those above it hold everyone's files."
    expect("a shell to read", reached, {"own": True, "database": False, "neighbour": False}, cause)
    evidence("sandbox: neither the database's folder nor another workspace was reached")
