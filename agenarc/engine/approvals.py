"""The requests for which runs wait, and the one decision that each of them gets."""

import json
import time
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from agenarc._base.sqlite import Database
from agenarc._base.values import MAX_NESTING, Codec, nested_too_deeply
from agenarc.engine.secrets import Vault
from agenarc.errors import AgenArcError, Halt

Verdict = Literal["allowed", "edited", "denied", "expired"]

_JOINED = "FROM approvals JOIN runs ON runs.id = run"
_OPEN = "verdict IS NULL AND finished IS NULL"
_codec = Codec()


class ApprovalRequest(NamedTuple):
    """What an Approval node asks. Times are in seconds since 1970."""

    id: str
    run_id: str
    session: str
    node: str
    """Its id, after those of the SubGraph and Map nodes around it, as in `each[2]/ask`."""
    message: str
    request: Any
    asked: float
    expires: float


class Decision(NamedTuple):
    """Allows or denies a request. With `allow`, a `request` takes the place of the one asked."""

    allow: bool
    request: Any = None
    reason: str = ""


class Ruling(NamedTuple):
    """How a request ended, and what it was in the end."""

    verdict: Verdict
    request: Any
    reason: str


class RunWaits(Halt):
    """The run can do no more until one of these requests is decided, or expires."""

    def __init__(self, requests: list[ApprovalRequest]) -> None:
        super().__init__("The run waits for an approval.")
        self.requests = requests


class NoSuchApproval(AgenArcError):
    """No stored run has asked for an approval with this id."""


class ApprovalClosed(AgenArcError):
    """The request has been decided, has expired, or belongs to a run that has ended."""


class ApprovalStore:
    """The approvals of the runs in one `CheckpointStore`. What they say is always encrypted."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def pending(self, run_id: str | None = None) -> list[ApprovalRequest]:
        """Lists the requests that can be decided now, oldest first: all, or one run's."""
        clause, parameters = (" AND run = ?", [run_id]) if run_id else ("", [])
        return self._select(f"{_OPEN} AND expires > ?{clause}", time.time(), *parameters)

    def get(self, approval_id: str) -> ApprovalRequest:
        """Gives a request, decided or not, or raises NoSuchApproval."""
        found = self._select("approvals.id = ?", approval_id) if approval_id.isascii() else []
        if not found:
            raise NoSuchApproval(f"There is no approval {approval_id!a:.80}.")
        return found[0]

    def is_awaited(self, run_id: str) -> bool:
        """Whether the run has a request without a verdict, even one whose time has passed."""
        return bool(self._rows(f"SELECT 1 {_JOINED} WHERE {_OPEN} AND run = ? LIMIT 1", run_id))

    def decide(self, approval_id: str, decision: Decision) -> ApprovalRequest:
        """Stores the first decision on a request, and raises ApprovalClosed for any other.

        The run goes on when it is resumed.
        """
        asked = self.check(approval_id, decision)
        if not self._close(asked.id, _ruling(asked, decision)):
            raise self._closed(asked)  # Another process was quicker.
        return asked

    def check(self, approval_id: str, decision: Decision) -> ApprovalRequest:
        """Raises what `decide` would, and stores no decision."""
        asked = self.get(approval_id)
        _ruling(asked, decision)
        is_open = self._rows(f"SELECT 1 {_JOINED} WHERE {_OPEN} AND approvals.id = ?", asked.id)
        if not is_open or time.time() >= asked.expires:
            raise self._closed(asked)
        return asked

    def _closed(self, asked: ApprovalRequest) -> ApprovalClosed:
        earlier = self.ruling(asked)
        if earlier is None:
            return ApprovalClosed(f"The run that asked for approval {asked.id} has ended.")
        state = "has expired" if earlier.verdict == "expired" else f"was {earlier.verdict} already"
        return ApprovalClosed(f"Approval {asked.id} {state}.")

    def ruling(self, asked: ApprovalRequest) -> Ruling | None:
        """Gives the request's end, if it has come. One whose time has passed expires now."""
        if time.time() >= asked.expires:
            self._close(asked.id, Ruling("expired", asked.request, "Nobody decided in time."))
        rows = self._rows(
            "SELECT ruling FROM approvals WHERE id = ? AND verdict NOT NULL", asked.id
        )
        return Ruling(*self._read(rows[0][0])) if rows else None

    def withdraw_others(self, run_id: str, awaited: list[ApprovalRequest]) -> None:
        """Ends the requests that a run has left behind, as a Map does that times out."""
        ids = {asked.id for asked in awaited}
        for asked in self.pending(run_id):
            if asked.id not in ids:
                self._close(asked.id, Ruling("expired", asked.request, "The run has gone on."))

    def asked_at(self, run_id: str, place: object) -> ApprovalRequest | None:
        """Finds what a run asked at this attempt of a node, before it was resumed."""
        return next(iter(self._select("run = ? AND place = ?", run_id, json.dumps(place))), None)

    def ask(
        self, run_id: str, place: object, question: tuple[str, str, str, Any], seconds: float
    ) -> ApprovalRequest:
        """Stores a request. The `question` is its session, node, message and request."""
        now = time.time()
        asked = ApprovalRequest(uuid4().hex[:16], run_id, *question, now, now + seconds)
        row = (asked.id, run_id, json.dumps(place), now, asked.expires, self._written(question))
        with self._database.transaction() as database:
            database.execute("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", row)
        return asked

    def _close(self, approval_id: str, ruling: Ruling) -> bool:
        query = """UPDATE approvals SET verdict = ?, ruling = ? WHERE id = ? AND verdict IS NULL
            AND EXISTS (SELECT 1 FROM runs WHERE runs.id = run AND finished IS NULL)"""
        row = (ruling.verdict, self._written(ruling), approval_id)
        with self._database.transaction() as database:
            return database.execute(query, row).rowcount == 1

    def _select(self, condition: str, *parameters: Any) -> list[ApprovalRequest]:
        columns = "approvals.id, run, question, asked, expires"
        query = f"SELECT {columns} {_JOINED} WHERE {condition} ORDER BY approvals.rowid"
        return [
            ApprovalRequest._make((approval_id, run_id, *self._read(question), asked, expires))
            for approval_id, run_id, question, asked, expires in self._rows(query, *parameters)
        ]

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        if self._database.path and not self._database.path.exists():
            return []
        return self._database.rows(query, *parameters)

    def _written(self, fields: tuple[Any, ...]) -> str:
        return self._vault.sealed(json.dumps(_codec.encode(list(fields))))

    def _read(self, stored: str) -> Any:
        return _codec.decode(json.loads(self._vault.read(stored)))


def _ruling(asked: ApprovalRequest, decision: Decision) -> Ruling:
    allow, edit, reason = decision
    if not isinstance(allow, bool):
        raise AgenArcError(f"allow should be true or false, and is {allow!r:.60}.")
    if edit is None:
        return Ruling("allowed" if allow else "denied", asked.request, reason)
    if not allow:
        raise AgenArcError("An edited request goes with allowing it. To deny, leave the edit out.")
    for kind, name in ((dict, "an object"), (list, "a list")):
        if isinstance(asked.request, kind) and not isinstance(edit, kind):
            raise AgenArcError(f"The request is {name}, so its edit must be {name} too.")
    if nested_too_deeply(edit):
        raise AgenArcError(f"The edited request is nested more than {MAX_NESTING} levels deep.")
    return Ruling("edited", edit, reason)
