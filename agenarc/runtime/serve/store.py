"""A service's events and its conversation, which change together or not at all."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from agenarc._base.secrets import Secrets
from agenarc._base.sqlite import Database
from agenarc.engine import SecretCodec, Vault
from agenarc.engine.state import ExecutionContext
from agenarc.runtime.context_codec import ContextCodec

KEPT_FINISHED_EVENTS = 10_000

# Text that comes from outside is stored as JSON, which can carry any Python string.
_MIGRATIONS = [
    [
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, key TEXT UNIQUE,
            body TEXT, run TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0,
            status TEXT, outcome TEXT)""",
        "CREATE INDEX waiting_events ON events (id) WHERE status IS NULL",
        "CREATE TABLE conversation (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL)",
    ]
]
_WAITING = "FROM events INDEXED BY waiting_events WHERE status IS NULL"


class WaitingEvent(NamedTuple):
    """An event whose run has not ended."""

    id: int
    event: dict[str, Any]
    run_id: str
    starts: int
    """How often it was begun before, by a process that did not live to finish it."""


class EventOutcome(NamedTuple):
    status: str
    """`queued`, `running`, or how its run ended."""
    answer: Any = None
    error: str | None = None

    @property
    def is_pending(self) -> bool:
        return self.status in ("queued", "running")


class EventStore(Database):
    """Keeps the queue, the outcomes of the latest events, and the conversation."""

    def __init__(self, folder: Path, named_secrets: Mapping[str, str], secrets: Secrets) -> None:
        super().__init__(folder / "service.sqlite3", _MIGRATIONS)
        self._named_secrets: dict[str, str] = {}
        self._secrets, self._vault = secrets, Vault(folder)
        self.learn(named_secrets)
        with self.transaction(writes=False) as database:
            database.execute("PRAGMA secure_delete = ON")
            self.waiting: int = database.execute(f"SELECT count(*) {_WAITING}").fetchone()[0]

    def learn(self, named_secrets: Mapping[str, str]) -> None:
        """Adds to the secrets that it stores by name. What is already stored may need the old."""
        self._named_secrets |= named_secrets
        self._events = SecretCodec(self._named_secrets)
        self._state = ContextCodec(self._named_secrets)

    def add(self, source: str, event: dict[str, Any], key: str | None = None) -> int:
        """Queues an event, and returns its id once it is on the disk."""
        body = self._stored(json.dumps(self._events.encode(event)))
        row = (json.dumps(source), key and json.dumps(key), body, str(uuid4()))
        with self.transaction() as database:
            query = "INSERT INTO events (source, key, body, run) VALUES (?, ?, ?, ?)"
            event_id = database.execute(query, row).lastrowid
        self.waiting += 1
        assert event_id
        return event_id

    def find(self, key: str) -> int | None:
        row = self._one("SELECT id FROM events WHERE key = ?", json.dumps(key))
        return row[0] if row else None

    def has_unstarted(self, source: str) -> bool:
        query = f"SELECT 1 {_WAITING} AND source = ? AND starts = 0"
        return bool(self._one(query, json.dumps(source)))

    def outcome(self, event_id: int) -> EventOutcome | None:
        row = self._one("SELECT status, starts, outcome FROM events WHERE id = ?", event_id)
        if row is None:
            return None
        status, starts, outcome = row
        if not status:
            return EventOutcome("running" if starts else "queued")
        return EventOutcome(status, *json.loads(self._vault.read(outcome)))

    def begin_next(self) -> WaitingEvent | None:
        with self.transaction(durable=False) as database:
            query = f"SELECT id, body, run, starts {_WAITING} ORDER BY id"
            if (row := database.execute(query).fetchone()) is None:
                return None
            event_id, body, run_id, starts = row
            event = self._events.decode(json.loads(self._vault.read(body)))
            database.execute("UPDATE events SET starts = starts + 1 WHERE id = ?", (event_id,))
        return WaitingEvent(event_id, event, run_id, starts)

    def finish(
        self, event_id: int, outcome: EventOutcome, context: ExecutionContext | None
    ) -> None:
        """Stores an event's outcome, and in the same commit any `context` as the conversation."""
        row = (outcome.status, self._stored(json.dumps([outcome.answer, outcome.error])), event_id)
        # Not durable: after a power cut, the run's own checkpoints say that it had finished.
        with self.transaction(durable=False) as database:
            query = "UPDATE events SET status = ?, outcome = ?, body = NULL WHERE id = ?"
            database.execute(query, row)
            database.execute("DELETE FROM events WHERE id <= ?", (event_id - KEPT_FINISHED_EVENTS,))
            if context:
                body = self._stored(self._state.dump(context))
                database.execute("REPLACE INTO conversation VALUES (1, ?)", (body,))
        self.waiting -= 1

    def conversation(self) -> ExecutionContext | None:
        if (row := self._one("SELECT body FROM conversation")) is None:
            return None
        return self._state.load(self._vault.read(row[0]))

    def forget_conversation(self) -> None:
        with self.transaction() as database:
            database.execute("DELETE FROM conversation")

    def _stored(self, record: str) -> str:
        return self._vault.stored(record, self._secrets)

    def _one(self, query: str, *parameters: Any) -> Any:
        with self.transaction(writes=False) as database:
            return database.execute(f"{query} LIMIT 1", parameters).fetchone()
