"""The store of runs and their checkpoints. `journal` gives the checkpoints their meaning."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from agenarc._base.flushing import Flusher
from agenarc._base.secrets import Secret, Secrets
from agenarc._base.sqlite import Database, StoreError, try_lock
from agenarc.engine.approvals import ApprovalStore
from agenarc.engine.secrets import Vault
from agenarc.errors import AgenArcError, Halt

KEPT_FINISHED_RUNS = 100

_MIGRATIONS = [
    [
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, bundle TEXT NOT NULL, started REAL NOT NULL,
            finished REAL, status TEXT, settings TEXT NOT NULL)""",
        "CREATE INDEX runs_by_finish ON runs (finished)",
        """CREATE TABLE checkpoints (
            run TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (run, number))""",
    ],
    # From here on, checkpoints may also hold deltas, which `journal` describes.
    [
        """CREATE TABLE approvals (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, place TEXT NOT NULL, asked REAL NOT NULL,
            expires REAL NOT NULL, question TEXT NOT NULL, verdict TEXT, ruling TEXT,
            UNIQUE (run, place))"""
    ],
]
_OUTDATED = "SELECT id FROM runs WHERE finished NOT NULL ORDER BY finished DESC LIMIT -1 OFFSET ?"


class StoredRun(NamedTuple):
    """One run, as `agenarc runs` lists it."""

    id: str
    bundle: str
    started: float
    status: str
    """`running`, `waiting` or `interrupted`, until it is `success`, `partial` or `failed`."""
    settings: dict[str, Any]

    @property
    def finished(self) -> bool:
        return self.status not in ("running", "waiting", "interrupted")


class CheckpointStore(Database):
    """Keeps runs and their checkpoints in a folder, or with None in this process's memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        super().__init__(folder / "runs.sqlite3" if folder else None, _MIGRATIONS)
        self._claimed: set[str] = set()
        self._vault = Vault(folder)
        self._flusher = Flusher(None if self.is_scratch else self.path)
        self.approvals = ApprovalStore(self, self._vault)
        self._known = -1
        self._searched: set[Secret] = set()

    def runs(self) -> list[StoredRun]:
        """Every stored run, newest first."""
        return self._select("ORDER BY started DESC, rowid DESC")

    def find(self, run_id: str) -> StoredRun:
        """The run with this id, or the only one whose id starts so."""
        if run := self.get(run_id):
            return run
        runs = self._select("WHERE substr(id, 1, ?) = ?", len(run_id), run_id) if run_id else []
        if len(runs) != 1:
            found = f"{len(runs)} runs have" if runs else "No run has"
            raise AgenArcError(f"{found} an id that starts '{run_id}'. `agenarc runs` lists them.")
        return runs[0]

    def get(self, run_id: str) -> StoredRun | None:
        return next(iter(self._select("WHERE id = ?", run_id)), None)

    def forget(self, run_id: str) -> None:
        """Removes a run that nobody will resume."""
        with self.transaction(durable=False) as database:
            _delete(database, [(run_id,)])
        self._remove_lock(run_id)

    def _select(self, clause: str, *parameters: Any) -> list[StoredRun]:
        if self.path and not self.path.exists():
            return []
        query = f"SELECT id, bundle, started, status, settings FROM runs {clause}"
        rows = self.rows(query, *parameters)
        return [
            StoredRun(id_, json.loads(path), started, status or self._state(id_), self._read(text))
            for id_, path, started, status, text in rows
        ]

    def sealed(self, text: str) -> str:
        """Encrypts one of the `flow_files` of a run's settings. Reading the run undoes that."""
        return self._vault.sealed(text)

    def _read(self, text: str) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads(text)
        flows = settings.get("flow_files", {})
        for path in list(flows):
            with suppress(StoreError):  # A lost key must not keep the runs from being listed.
                flows[path] = self._vault.read(flows.pop(path))
        return settings

    def create(self, run_id: str, bundle: str, settings: dict[str, Any], body: str) -> None:
        # The path is stored as JSON, since a file's name need not be valid Unicode.
        row = (run_id, json.dumps(bundle), time.time(), json.dumps(settings))
        with self.transaction(durable=False) as database:
            database.execute("INSERT INTO runs VALUES (?, ?, ?, NULL, NULL, ?)", row)
            database.execute("INSERT INTO checkpoints VALUES (?, 0, ?)", (run_id, body))

    def append(self, run_id: str, number: int, body: str, status: str | None = None) -> None:
        """Adds a checkpoint. With a `status` it is the run's last.

        It survives a kill at once, and a power cut after `flush`.
        """
        with self.transaction(durable=False) as database:
            database.execute("INSERT INTO checkpoints VALUES (?, ?, ?)", (run_id, number, body))
            if status:
                finish = "UPDATE runs SET status = ?, finished = ? WHERE id = ?"
                database.execute(finish, (status, time.time(), run_id))
                _delete(database, database.execute(_OUTDATED, (KEPT_FINISHED_RUNS,)).fetchall())
        self._flusher.note()

    async def flush(self, is_alone: bool) -> None:
        """Waits for the disk. A thread does so, unless the only run has nothing else under way."""
        await self._flusher.flush(blocks=is_alone and len(self._claimed) <= 1)

    def close(self) -> None:
        self._flusher.close()
        super().close()

    def without_secrets(self, body: str, secrets: Secrets, seals: bool = False) -> str:
        """Gives a checkpoint as it may be stored, and seals earlier ones that hold a new secret."""
        body = self._vault.stored(body, secrets)
        body = self._vault.sealed(body) if seals else body
        if self.path and self._known != secrets.known:
            # What the environment had from the start was stored by name.
            is_first, self._known = self._known < 0, secrets.known
            searched, self._searched = self._searched, set(secrets.learned())
            for secret in self._searched - searched:
                if secret.source == "field" or not is_first:
                    text = json.dumps(secret.value)[1:-1]
                    self.rewrite(
                        "checkpoints", "body", text, lambda old: self._vault.stored(old, secrets)
                    )
        return body

    def bodies(self, run_id: str) -> list[str]:
        query = "SELECT body FROM checkpoints WHERE run = ? ORDER BY number"
        return [self._vault.read(body) for (body,) in self.rows(query, run_id)]

    def has_sealed(self, run_id: str) -> bool:
        """Whether one of the run's checkpoints is encrypted."""
        query = "SELECT substr(body, 1, 20) FROM checkpoints WHERE run = ?"
        return any(Vault.is_sealed(start) for (start,) in self.rows(query, run_id))

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Keeps anyone else from running `run_id`. The claim ends with the process."""
        lock = None if run_id in self._claimed else self._lock(run_id, wait=0.5)
        if lock is None:
            raise Halt(f"Run {run_id} is still running. Wait for it, or stop it first.")
        self._claimed.add(run_id)
        try:
            with lock:
                yield
        finally:
            self._claimed.remove(run_id)
        # Only once the run is over: until then, every claimant must lock the same file.
        self._remove_lock(run_id)

    def _remove_lock(self, run_id: str) -> None:
        if path := self._lock_path(run_id):
            with suppress(OSError):
                path.unlink()

    def _lock_path(self, run_id: str) -> Path | None:
        return self._folder / f"{run_id}.lock" if self._folder else None

    def _lock(self, run_id: str, wait: float) -> AbstractContextManager[object] | None:
        if (path := self._lock_path(run_id)) is None:
            return nullcontext()  # no other process can see this store
        try:
            lock = try_lock(path, wait)
        except StoreError as error:
            advice = "Set AGENARC_CHECKPOINT_DIR to a folder that can be written."
            reason = f"cannot hold checkpoints: {error.__cause__}"
            raise StoreError(f"{self._folder}: {reason}. {advice}") from error
        return closing(lock) if lock else None

    def _state(self, run_id: str) -> str:
        if run_id in self._claimed or (lock := self._lock(run_id, wait=0)) is None:
            return "running"
        with lock:
            return "waiting" if self.approvals.is_awaited(run_id) else "interrupted"


def _delete(database: sqlite3.Connection, ids: list[tuple[str]]) -> None:
    database.executemany("DELETE FROM checkpoints WHERE run = ?", ids)
    database.executemany("DELETE FROM approvals WHERE run = ?", ids)
    database.executemany("DELETE FROM runs WHERE id = ?", ids)
