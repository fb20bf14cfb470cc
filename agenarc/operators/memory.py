"""Memory_I/O, and the store behind it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from agenarc import engine
from agenarc._base.secrets import Secrets
from agenarc._base.sqlite import Database
from agenarc._base.values import Codec
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.errors import AgenArcError
from agenarc.operators.basic import key_text

# Bundles, keys and values are JSON, which can carry any Python string. SQLite's text cannot.
_MIGRATIONS = [
    [
        """CREATE TABLE memory (
            bundle TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (bundle, key))"""
    ],
    [
        """CREATE TABLE owned (
            bundle TEXT NOT NULL, owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (bundle, owner, key))""",
        "INSERT INTO owned SELECT bundle, '', key, value FROM memory",
        "DROP TABLE memory",
        "ALTER TABLE owned RENAME TO memory",
    ],
]
_codec = Codec()
# A row's owner is this or a session's id. What format 1 stored has none, so all may read it.
_EVERYONE = "*"
_VISIBLE = "FROM memory WHERE bundle = ? AND owner IN (?, '')"


class MemoryStore(Database):
    """Keeps what bundles remember, in a folder or with None off the disk.

    Each session has keys of its own. Those of the session None are the whole bundle's. A value that
    holds one of the `secrets`, or text shaped like one, is encrypted.
    """

    def __init__(self, folder: Path | None, secrets: Secrets | None = None) -> None:
        super().__init__(folder / "memory.sqlite3" if folder else None, _MIGRATIONS)
        self._secrets, self._vault = secrets or Secrets(), engine.Vault(folder)

    @property
    def fleeting(self) -> "MemoryStore | None":
        """What of it ends with the process, and so must be written again when a run resumes."""
        return None if self.path else self

    def read(self, bundle: str, key: str, session: str | None = "") -> Any:
        query = f"SELECT value {_VISIBLE} AND key = ? ORDER BY owner DESC"
        place = (json.dumps(bundle), _owner(session), json.dumps(key))
        rows = self.rows(query, *place)
        return self._read(rows[0][0]) if rows else None

    def items(self, bundle: str, session: str | None = "") -> dict[str, Any]:
        query = f"SELECT key, value {_VISIBLE} ORDER BY key, owner"
        rows = self.rows(query, json.dumps(bundle), _owner(session))
        return {json.loads(key): self._read(value) for key, value in rows}

    def commit(self, writes: engine.Held, session: str = "") -> None:
        """Makes all the writes or none."""
        with self.transaction() as database:
            for store, boxes in writes.items():
                owner = _owner(session if store == bundle_of(store) else None)
                for key, box in boxes.items():
                    place = (json.dumps(bundle_of(store)), owner, json.dumps(key))
                    if box is None:
                        database.execute(f"DELETE {_VISIBLE} AND key = ?", place)
                    else:
                        row = (*place, self._written(box[0]))
                        database.execute("REPLACE INTO memory VALUES (?, ?, ?, ?)", row)

    def clear(self) -> None:
        with self.transaction() as database:
            database.execute("DELETE FROM memory")

    def _written(self, value: Any) -> str:
        return self._vault.stored(json.dumps(_codec.encode(value)), self._secrets)

    def _read(self, stored: str) -> Any:
        return _codec.decode(json.loads(self._vault.read(stored)))


def bundle_of(store: str) -> str:
    """Gives the bundle that a store of held writes belongs to."""
    return store.removeprefix(_EVERYONE)


def _owner(session: str | None) -> str:
    return _EVERYONE if session is None else engine.session_id(session)


class MemoryIO(Operator):
    """Reads, writes or deletes a value that lasts from one run of the bundle to the next."""

    group = "State"
    traits = Traits(
        inputs=("key", "value"), outputs=("value", "success"), safe_to_repeat=True, uses_memory=True
    )

    class Settings(NodeSettings):
        mode: Literal["read", "write", "delete"] | None = Field(
            None, description="By default the context's _memory_mode, else read."
        )
        transactional: bool = Field(False, description="Keep the change only if the run succeeds.")
        scope: Literal["session", "bundle"] = Field(
            "session", description="With bundle, all sessions share the key."
        )

    def inspect(self, site: Site) -> Traits:
        return self.traits._replace(effect=site.settings.mode != "read")

    def run(self, call: NodeCall) -> Outputs:
        mode = call.settings.mode or call.context.peek("_memory_mode") or "read"
        if mode not in ("read", "write", "delete"):
            raise NodeFailure(f"_memory_mode is {mode!r}; it should be read, write or delete.")
        key = key_text(call.inputs.get("key"))
        if not key and mode != "read" and not call.step.failure_is_data:
            advice = "Wire the 'key' port or give it a default."
            raise NodeFailure(f"there is no key to {mode}. {advice}")
        if not key:
            return {"value": None, "success": False}
        identity, session = call.run.plan.bundle.location.identity, call.run.shared.origin.session
        is_shared = call.settings.scope == "bundle"
        bundle = _EVERYONE * is_shared + identity
        store: MemoryStore = call.services.memory
        held = _held(call.run, bundle, key)
        if mode == "read":
            if held is None:
                value = store.read(identity, key, None if is_shared else session)
            else:
                value = (held[key] or [None])[0]
            return {"value": value, "success": value is not None}
        value = call.inputs.get("value") if mode == "write" else None
        _codec.encode(value)  # Fail this node now, and not the commit later.
        writes: engine.Held = {bundle: {key: [value] if mode == "write" else None}}
        if not call.settings.transactional:
            store.commit(writes, session)
        # An earlier write that is still held must not undo this one when the run ends.
        if call.settings.transactional or held is not None:
            call.held = writes
        return {"value": value, "success": True}

    async def replay(self, call: NodeCall) -> None:
        """Writes again for a run that is resumed on a tape, to the memory that it has lost."""
        lost = call.services.memory.fleeting if call.services.rewinds_tape else None
        if lost and call.step.traits.effect and not call.settings.transactional:
            call.services = call.services._replace(memory=lost)
            with suppress(AgenArcError):
                self.run(call)


def _held(run: engine.Run | None, bundle: str, key: str) -> dict[str, list[Any] | None] | None:
    """The held writes that have `key`, in this run or the nearest before or around it."""
    while run:
        for held in (run.held, run.held_before):
            if key in held.get(bundle, ()):
                return held[bundle]
        run = run.parent
    return None
