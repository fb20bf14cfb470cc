"""Lab G3: what a flow keeps when its process ends, or is ended.

Each run is `agenarc` in a process of its own. Its one provider is the lab's tape, on loopback.
"""

import json
from functools import partial

import pytest

from agenarc.lab.checks import expect


class Depot:
    """One user's home folder, with its memory and checkpoints."""

    def __init__(self, lab, stage, home):
        self.lab, self.stage = lab, stage
        self.settings = {
            "home": home,
            "AGENARC_OPENAI_BASE_URL": f"{stage.gate.url}/v1",
            "AGENARC_OPENAI_MODEL": "tape",
        }
        self.agenarc = partial(stage.command, **self.settings)

    def arguments(self, complaint):
        return "run", self.lab.flow, "--input", json.dumps({"payload": complaint})

    def ticket(self, complaint):
        return ticket_in(self.agenarc(*self.arguments(complaint)))

    def runs(self):
        return json.loads(self.agenarc("runs", "--json").stdout)

    def killed_while_sending(self, complaint):
        """Gives the run's entry in `agenarc runs`."""
        with self.stage.gate.holding("Posted") as hold:
            run = self.stage.start(*self.arguments(complaint), **self.settings)
            hold.wait(lambda: run.has_ended)
            run.kill()
        listed = self.runs()
        expect("the number of stored runs", len(listed), 1)
        return listed[0]


@pytest.fixture
def depot(lab, stage, tmp_path):
    stage.require_valid()
    return Depot(lab, stage, tmp_path)


def ticket_in(done):
    expect("the exit code", done.code, 0, done.stderr)
    return done.stdout.partition(":")[0]


def test_memory(lab, depot, evidence):
    """Memory outlives the process.

    Two runs, in two processes, answer `Ticket 1` and `Ticket 2`.
    """
    tickets = [depot.ticket("The box was wet."), depot.ticket("The box was late.")]
    expect("the tickets", tickets, ["Ticket 1", "Ticket 2"], "A Memory_I/O must write the number.")
    is_told = "send this letter" in lab.player.calls[-1].prompt.system.lower()
    cause = 'Give the node that sends the system_prompt "Send this letter."'
    expect("the last call to be told to send the letter", is_told, True, cause)
    evidence("Ticket 1, then Ticket 2 in a new process")


def test_transaction(depot, evidence):
    """A failed run keeps nothing.

    A run whose model call is refused exits 1, and the next run still gets `Ticket 1`.
    """
    expect("the exit code", depot.agenarc(*depot.arguments("Refuse this.")).code, 1)
    cause = "Only a `transactional` write waits for the whole run to succeed."
    expect("the next ticket", depot.ticket("The box was torn."), "Ticket 1", cause)
    evidence("exit 1, then Ticket 1")


def test_in_flight(lab, depot, evidence):
    """A doubtful step is not redone.

    After SIGKILL during the node that sends, the run is `interrupted`. `resume` stops at that node
    without calling the model, since the letter may have gone.
    """
    run = depot.killed_while_sending("The box was lost.")
    expect("the run's status", run["status"], "interrupted")
    before = len(lab.player.calls)
    done = depot.agenarc("resume", run["run_id"])
    cause = 'Mark the node that sends with "idempotent": false.'
    expect("model calls on resuming", len(lab.player.calls) - before, 0, cause)
    expect(
        "resume to name --rerun-in-flight", "--rerun-in-flight" in done.stderr, True, done.stderr
    )
    evidence("killed, interrupted, resume stopped and asked")


def test_resume(lab, depot, evidence):
    """Resume repeats no work.

    `resume --rerun-in-flight` sends the saved draft without drafting again, and uses up one ticket.
    """
    run = depot.killed_while_sending("The box was open.")
    interrupted, before = lab.player.calls[-1], len(lab.player.calls)
    ticket = ticket_in(depot.agenarc("resume", run["run_id"], "--rerun-in-flight"))
    again = [call.body == interrupted.body for call in lab.player.calls[before:]]
    expect("only the interrupted call to be made again", again, [True])
    expect("the tickets", [ticket, depot.ticket("The box was bent.")], ["Ticket 1", "Ticket 2"])
    evidence("resumed with 1 call as Ticket 1, then Ticket 2")
