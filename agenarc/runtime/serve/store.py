"""A service's events and its sessions' contexts, which change together or not at all."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from secrets import choice
from typing import Any, NamedTuple
from uuid import uuid4

from agenarc._base.flushing import Flusher
from agenarc._base.secrets import Secrets
from agenarc._base.sqlite import Database
from agenarc.engine import SecretCodec, Vault, session_id
from agenarc.engine.state import ExecutionContext
from agenarc.runtime.context_codec import ContextCodec

KEPT_FINISHED_EVENTS = 10_000

# Whoever has an event's ticket may read its answer. Each is a number that JavaScript keeps whole.
_TICKETS = range(10**15, 2**53)

# Text that comes from outside is stored as JSON, which can carry any Python string.
_MIGRATIONS = [
    [
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, key TEXT UNIQUE,
            body TEXT, run TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0,
            status TEXT, outcome TEXT)""",
        "CREATE INDEX waiting_events ON events (id) WHERE status IS NULL",
        "CREATE TABLE conversation (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL)",
    ],
    # `conversation` stays as the one context of format 1, from which sessions take their share.
    [
        "CREATE TABLE sessions (id TEXT PRIMARY KEY, body TEXT NOT NULL)",
        "ALTER TABLE events ADD format INTEGER NOT NULL DEFAULT 1",
        # The session's id, and until the event has ended its key, which may hold a secret.
        "ALTER TABLE events ADD session TEXT",
        "ALTER TABLE events ADD session_key TEXT",
        # While it waits for an approval: when it goes on at the latest.
        "ALTER TABLE events ADD due REAL",
        # Numbers the events in the order in which they ended.
        "ALTER TABLE events ADD ended INTEGER",
        "UPDATE events SET ended = id WHERE status NOT NULL",
        "CREATE INDEX ended_events ON events (ended) WHERE ended NOT NULL",
        # The id that people know it by. Senders of format 1 were told the row's own.
        "ALTER TABLE events ADD ticket INTEGER",
        "UPDATE events SET ticket = id",
        "CREATE UNIQUE INDEX tickets ON events (ticket)",
    ],
]
_UNFINISHED = "FROM events INDEXED BY waiting_events WHERE status IS NULL"


class Unfinished(NamedTuple):
    """Where an event that has not ended stands."""

    id: int
    ticket: int
    session_id: str
    run_id: str
    starts: int
    due: float | None
    format: int


class BegunEvent(NamedTuple):
    """An event whose run is about to begin, or to go on."""

    id: int
    ticket: int
    event: dict[str, Any]
    session: str
    run_id: str
    starts: int
    """How often in a row it was begun by a process that did not live to finish it."""
    has_waited: bool


class EventOutcome(NamedTuple):
    status: str
    """`queued`, `running`, `waiting`, or how its run ended."""
    answer: Any = None
    error: str | None = None

    @property
    def is_pending(self) -> bool:
        return self.status in ("queued", "running", "waiting")


class EventStore(Database):
    """Keeps the queue, the outcomes of the latest events, and a context for each session."""

    def __init__(self, folder: Path, named_secrets: Mapping[str, str], secrets: Secrets) -> None:
        super().__init__(folder / "service.sqlite3", _MIGRATIONS)
        self._named_secrets: dict[str, str] = {}
        self._secrets, self._vault = secrets, Vault(folder)
        self.flusher = Flusher(self.path)
        self.learn(named_secrets)
        self.rows("PRAGMA secure_delete = ON")
        self._ended: int = self._one("SELECT max(ended) FROM events WHERE ended NOT NULL")[0] or 0

    def learn(self, named_secrets: Mapping[str, str]) -> None:
        """Adds to the secrets that it stores by name. What is already stored may need the old."""
        self._named_secrets |= named_secrets
        self._events = SecretCodec(self._named_secrets)
        self._state = ContextCodec(self._named_secrets)

    def add(self, source: str, event: dict[str, Any], session: str, key: str | None = None) -> int:
        """Queues an event, and returns its id. It is on the disk after `flusher.flush`."""
        row = (
            json.dumps(source),
            key and _scoped(key, session),
            self._written(event),
            str(uuid4()),
            self._new_ticket(),
        )
        query = """INSERT INTO events
            (source, key, body, run, ticket, session, session_key, format)
            VALUES (?, ?, ?, ?, ?, ?, ?, 2)"""
        with self.transaction(durable=False) as database:
            event_id = database.execute(query, (*row, *self._session_columns(session))).lastrowid
        self.flusher.note()
        assert event_id
        return event_id

    def find(self, key: str, session: str) -> int | None:
        """Finds the session's event with this idempotency key."""
        # An event that ended in format 1 has no session, and its key counted for all.
        query = """SELECT id FROM events
            WHERE key = ?1 OR (key = ?2 AND format = 1 AND coalesce(session, ?3) = ?3)"""
        row = self._one(query, _scoped(key, session), json.dumps(key), session_id(session))
        return row[0] if row else None

    def ticket_of(self, event_id: int) -> int:
        """Gives the id that senders know an event by, from which no other's can be guessed."""
        return int(self._one("SELECT ticket FROM events WHERE id = ?", event_id)[0])

    def with_ticket(self, ticket: int) -> int | None:
        row = self._one("SELECT id FROM events WHERE ticket = ?", ticket)
        return row[0] if row else None

    def _new_ticket(self) -> int:
        while self.with_ticket(ticket := choice(_TICKETS)):
            pass
        return ticket

    def sort_into_sessions(self, session_of: Callable[[dict[str, Any]], str]) -> None:
        """Gives each queued event of format 1 its session."""
        with self.transaction(durable=False) as database:
            old = database.execute(f"SELECT id, body {_UNFINISHED} AND session IS NULL").fetchall()
            for event_id, body in old:
                row = (*self._session_columns(session_of(self._read(body))), event_id)
                database.execute("UPDATE events SET session = ?, session_key = ? WHERE id = ?", row)

    def unfinished(self, run_id: str | None = None) -> list[Unfinished]:
        """Lists the events that have not ended, oldest first: all, or the one of a run."""
        query = f"""SELECT id, ticket, session, run, starts, due, format {_UNFINISHED}
            AND run = coalesce(?, run) ORDER BY id"""
        return list(map(Unfinished._make, self.rows(query, run_id)))

    def has_unstarted(self, source: str) -> bool:
        query = f"SELECT 1 {_UNFINISHED} AND source = ? AND starts = 0 AND outcome IS NULL"
        return bool(self._one(query, json.dumps(source)))

    def outcome(self, event_id: int) -> EventOutcome | None:
        row = self._one("SELECT status, starts, due, outcome FROM events WHERE id = ?", event_id)
        if row is None:
            return None
        status, starts, due, outcome = row
        if not status and due is None:
            return EventOutcome("running" if starts or outcome else "queued")
        return EventOutcome(status or "waiting", *json.loads(self._vault.read(outcome)))

    def begin(self, event_id: int) -> BegunEvent:
        with self.transaction(durable=False) as database:
            query = """SELECT ticket, body, session_key, run, starts, outcome FROM events
                WHERE id = ?"""
            row = database.execute(query, (event_id,)).fetchone()
            ticket, body, key, run_id, starts, outcome = row
            event, session = self._read(body), self._read(key)
            query = "UPDATE events SET starts = starts + 1, due = NULL WHERE id = ?"
            database.execute(query, (event_id,))
        return BegunEvent(event_id, ticket, event, session, run_id, starts, outcome is not None)

    def park(self, event_id: int, outcome: EventOutcome, due: float) -> None:
        """Notes that an event waits for an approval, until `due` at the latest."""
        with self.transaction(durable=False) as database:
            query = "UPDATE events SET due = ?, outcome = ?, starts = 0 WHERE id = ?"
            database.execute(query, (due, self._outcome(outcome), event_id))

    def release(self, event_id: int) -> None:
        """Notes that an event is to go on."""
        with self.transaction() as database:
            database.execute("UPDATE events SET due = NULL WHERE id = ?", (event_id,))

    def finish(
        self,
        event_id: int,
        outcome: EventOutcome,
        session: str | None,
        context: ExecutionContext | None,
    ) -> None:
        """Stores an event's outcome, and in the same commit any `context` as its session's.

        With no `session`, it is the context that all shared in format 1.
        """
        self._ended += 1
        row = (outcome.status, self._outcome(outcome), self._ended, event_id)
        # Not durable: after a power cut, the run's own checkpoints keep it from acting again.
        with self.transaction(durable=False) as database:
            query = """UPDATE events SET status = ?, outcome = ?, ended = ?, body = NULL,
                session_key = NULL WHERE id = ?"""
            database.execute(query, row)
            oldest = self._ended - KEPT_FINISHED_EVENTS
            database.execute("DELETE FROM events WHERE ended <= ?", (oldest,))
            if context is None:
                return
            body = self._stored(self._state.dump(context))
            if session is None:
                database.execute("REPLACE INTO conversation VALUES (1, ?)", (body,))
            else:
                database.execute("REPLACE INTO sessions VALUES (?, ?)", (session_id(session), body))

    def context(self, session: str | None) -> ExecutionContext | None:
        """Reads a session's context, or with None the one that all shared in format 1."""
        if session is None:
            row = self._one("SELECT body FROM conversation")
        else:
            row = self._one("SELECT body FROM sessions WHERE id = ?", session_id(session))
        return self._state.load(self._vault.read(row[0])) if row else None

    def has_contexts(self) -> bool:
        return bool(self._one("SELECT 1 FROM sessions UNION ALL SELECT 1 FROM conversation"))

    def forget_contexts(self) -> None:
        with self.transaction() as database:
            database.execute("DELETE FROM conversation")
            database.execute("DELETE FROM sessions")

    def close(self) -> None:
        self.flusher.close()
        super().close()

    def _session_columns(self, session: str) -> tuple[str, str]:
        return session_id(session), self._written(session)

    def _outcome(self, outcome: EventOutcome) -> str:
        return self._stored(json.dumps([outcome.answer, outcome.error]))

    def _written(self, value: Any) -> str:
        return self._stored(json.dumps(self._events.encode(value)))

    def _read(self, stored: str) -> Any:
        return self._events.decode(json.loads(self._vault.read(stored)))

    def _stored(self, record: str) -> str:
        return self._vault.stored(record, self._secrets)

    def _one(self, query: str, *parameters: Any) -> Any:
        return next(iter(self.rows(f"{query} LIMIT 1", *parameters)), None)


def _scoped(key: str, session: str) -> str:
    """Keeps one session's idempotency key from finding the event of another."""
    return json.dumps([session_id(session), key])
