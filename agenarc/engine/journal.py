"""Records what a run has done so far, so that it can be resumed without repeating any work.

A checkpoint holds the result of each attempt since the one before, and never the scheduler's
state. Resuming runs the flow from its start with those results in place of the work. So a run's
checkpoints grow with its length, and outlive changes to the scheduler.

A checkpoint is a JSON object, with values as `values.Codec` writes them:

    texts     long strings, which are numbered across the run and stored once. One that only adds
              to an earlier one is {"$": "longer", "v": [its number, the rest]}
    context   first checkpoint only: the context's values and node outputs
    origin    first checkpoint only, since format 2: the run's session and its event's keys
    begun     the keys of attempts that were about to act on the world
    paused    those of them that have stopped in good order, to wait for an approval
    attempts  [key, outputs, extras]; extras may have failure, changes, held, partial and asked
    error     last checkpoint only: why the run failed

A key is [path through SubGraphs, node id, which of the node's attempts]. A node that runs again, in
a loop or in a child's next run, may have its outputs and extras as `deltas` from its last.
"""

import json
import re
from collections import deque
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from agenarc._base.secrets import MIN_SECRET_LENGTH, Secrets
from agenarc._base.values import Unstorable, tagged
from agenarc.engine.checkpoints import CheckpointStore
from agenarc.engine.deltas import delta, patched
from agenarc.engine.errors import NodeFailure, Unresumable
from agenarc.engine.secrets import SecretCodec, Vault
from agenarc.engine.state import Changes, ExecutionContext, Held, Outputs

AttemptKey = tuple[str, str, int]

_LONG_TEXT = 100
_RECENT_TEXTS = 16
_WHICH_RUN = re.compile(r"#[^/]*")
# What the codec has made holds no circle, so the encoder need not look for one.
_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Origin(NamedTuple):
    """Whom a run is for."""

    session: str = ""
    """The session's key, such as `user_id=ann`. Runs without one share the empty key."""
    event_keys: tuple[str, ...] | None = None
    """The keys of the event that started it, if one did."""


def session_id(session: str) -> str:
    """Gives the name under which stores keep a session, since its key may hold a secret."""
    return sha256(session.encode(errors="surrogatepass")).hexdigest()[:32]


class AttemptResult(NamedTuple):
    """How one attempt at a node ended."""

    outputs: Outputs | None
    failure: NodeFailure | None = None
    changes: Changes | None = None
    held: Held | None = None
    partial: bool | str = False
    asked: list[Any] | None = None


class _JournalCodec(SecretCodec):
    """Stores each long text once."""

    def __init__(self, named_secrets: Mapping[str, str], secrets: Secrets) -> None:
        super().__init__(named_secrets)
        self._secrets = secrets
        self._encoded: dict[str, Any] = {}
        self.texts: list[Any] = []
        self._recent: deque[tuple[int, str]] = deque(maxlen=_RECENT_TEXTS)
        self._decoded: list[str] = []
        self.lost: str | None = None
        """Describes a value that it could not keep, if there was one."""

    def encode_text(self, text: str) -> Any:
        if len(text) < MIN_SECRET_LENGTH:
            return text
        if text not in self._encoded:
            encoded = super().encode_text(text)
            if len(text) >= _LONG_TEXT:
                self.texts.append(self._as_longer(text) if isinstance(encoded, str) else encoded)
                encoded = tagged("text", len(self.texts) - 1)
            self._encoded[text] = encoded
        return self._encoded[text]

    def _as_longer(self, text: str) -> Any:
        start = next((known for known in self._recent if text.startswith(known[1])), None)
        self._recent.appendleft((len(self.texts), text))
        if start is None:
            return text
        # A secret that the cut would part from its beginning or its name must be seen whole.
        self._secrets.add_fields(around_cut := text[len(start[1]) - _LONG_TEXT :])
        if self._secrets.find(around_cut):
            return text
        return tagged("longer", [start[0], text[len(start[1]) :]])

    def load_texts(self, texts: list[Any]) -> None:
        self.texts, self._decoded = texts, []
        for text in texts:
            self._decoded.append(self.decode(text))

    def missing_secret(self, name: str) -> str:
        raise Unstorable(f"it used the secret {name}, which is not set now. Set it.")

    def encode_unknown(self, value: Any) -> Any:
        self.lost = f"a value of type {type(value).__name__}"
        return tagged("lost", self.lost)

    def encode_whole(self, value: Any) -> Any:
        try:
            return self.encode(value)
        except RecursionError:
            self.lost = "a value that contains itself or is nested very deeply"
            return tagged("lost", self.lost)

    def decode_tagged(self, kind: str, content: Any) -> Any:
        if kind == "text":
            return self._decoded[content]
        if kind == "longer":
            return self._decoded[content[0]] + content[1]
        if kind == "lost":
            raise Unstorable(f"it handled {content}, which a checkpoint does not keep.")
        return super().decode_tagged(kind, content)


class RunJournal:
    """Keeps a run's checkpoints, with `named_secrets` by name and other `secrets` sealed.

    With no store it keeps nothing, and the run cannot be resumed.
    """

    def __init__(
        self,
        store: CheckpointStore | None,
        run_id: str,
        named_secrets: Mapping[str, str],
        secrets: Secrets | None = None,
    ) -> None:
        self._store = store
        self._run_id = run_id
        self._secrets = secrets or Secrets()
        self._codec = _JournalCodec(named_secrets, self._secrets)
        self._saved_texts = 0
        self._saved_checkpoints = 0
        self._latest: dict[tuple[str, str], list[Any]] = {}
        # A service forgets old secrets, so what has needed sealing once is sealed from then on.
        self._seals = False
        # Held as they are until the next save. Nothing changes a node's outputs afterwards.
        self.unsaved: list[tuple[AttemptKey, AttemptResult]] = []
        # From before the run was resumed: finished attempts, and those that were under way.
        self.recorded: dict[AttemptKey, AttemptResult] = {}
        self.in_flight: set[AttemptKey] = set()
        self.paused: list[AttemptKey] = []
        self.error: str | None = None
        self.origin: Origin | None = None
        """None if the run was stored in format 1."""

    @property
    def why_unresumable(self) -> str | None:
        """Says what would keep the run from being resumed from its last checkpoint."""
        if self._store is None:
            return "the runtime saves no checkpoints."
        lost = self._codec.lost
        return lost and f"it has handled {lost}, which a checkpoint does not keep."

    def start(
        self, bundle: str, settings: dict[str, Any], context: ExecutionContext, origin: Origin
    ) -> None:
        self.origin = origin
        if self._store:
            state = self._codec.encode_whole([context.values, context.node_outputs])
            keys = None if origin.event_keys is None else list(origin.event_keys)
            body = self._body(context=state, origin=self._codec.encode([origin.session, keys]))
            self._store.create(self._run_id, bundle, settings, body)
            self._saved_checkpoints = 1

    def save(self, begun: AttemptKey | None = None) -> None:
        self._append(None, begun=[begun] if begun else [])

    async def flush(self, is_alone: bool) -> None:
        """Waits until what was saved would survive a power cut too."""
        if self._store:
            await self._store.flush(is_alone)

    def pause(self) -> None:
        """Saves a run that is to wait, with none of its attempts under way."""
        if self.unsaved or self.paused:
            self._append(None)

    def finish(self, status: str, error: str | None) -> None:
        self._append(status, error=error)

    def _append(self, status: str | None, **members: Any) -> None:
        if self._store:
            self._store.append(self._run_id, self._saved_checkpoints, self._body(**members), status)
            self._saved_checkpoints += 1
        else:
            self.unsaved.clear()

    def _body(self, **members: Any) -> str:
        assert self._store
        encode = self._codec.encode_whole
        attempts = []
        for key, attempt in self.unsaved:
            outputs = encode(attempt.outputs)
            extras = encode(_extras(attempt)) if any(attempt[1:]) else None
            # Most nodes run once, and so have nothing to differ from.
            may_repeat = key[0] or key[2] > 1
            attempts.append(
                self._as_delta(key, outputs, extras) if may_repeat else (key, outputs, extras)
            )
        self.unsaved.clear()
        if self.paused:
            members["paused"], self.paused = self.paused, []
        texts = self._codec.texts[self._saved_texts :]
        self._saved_texts += len(texts)
        body = _as_json({"texts": texts, "attempts": attempts, **members})
        body = self._store.without_secrets(body, self._secrets, self._seals)
        self._seals = Vault.is_sealed(body)
        return body

    def _as_delta(self, key: AttemptKey, outputs: Any, extras: Any) -> tuple[AttemptKey, Any, Any]:
        earlier = self._latest.get(slot := _slot(key), [None, None])
        self._latest[slot] = [outputs, extras]
        try:
            return key, delta(earlier[0], outputs), delta(earlier[1], extras)
        except RecursionError:
            return key, outputs, extras

    def load(self) -> ExecutionContext:
        """Reads the run's checkpoints, and returns the context with which it started."""
        assert self._store
        stored = self._store.bodies(self._run_id)
        self._seals = self._store.has_sealed(self._run_id)
        for text in stored if self._seals else ():  # This process has yet to learn its secrets.
            self._secrets.add_fields(text)
        bodies = list(map(json.loads, stored))
        context = ExecutionContext()
        try:
            self._codec.load_texts([text for body in bodies for text in body["texts"]])
            context.values, context.node_outputs = self._codec.decode(bodies[0]["context"])
            if "origin" in bodies[0]:
                session, keys = self._codec.decode(bodies[0]["origin"])
                self.origin = Origin(session, None if keys is None else tuple(keys))
            for body in bodies:
                self._read(body)
        except Unstorable as error:
            raise Unresumable(f"Run {self._run_id} cannot be resumed: {error}") from error
        self._saved_texts, self._saved_checkpoints = len(self._codec.texts), len(bodies)
        self.in_flight -= self.recorded.keys()
        self.error = bodies[-1].get("error")
        return context

    def _read(self, body: dict[str, Any]) -> None:
        self.in_flight.update(map(tuple, body.get("begun", ())))
        self.in_flight.difference_update(map(tuple, body.get("paused", ())))
        for key, *changes in body["attempts"]:
            earlier = self._latest.get(slot := _slot(key), [None, None])
            result = self._latest[slot] = list(map(patched, earlier, changes))
            self.recorded[tuple(key)] = _attempt(*self._codec.decode(result))


def _slot(key: AttemptKey) -> tuple[str, str]:
    """Names a node alike in all its attempts, and in all runs of the children around it."""
    return _WHICH_RUN.sub("", key[0]), key[1]


def _extras(attempt: AttemptResult) -> dict[str, Any]:
    _, failure, changes, held, partial, asked = attempt
    return {
        "failure": failure and [failure.message, failure.kind, failure.details],
        "changes": changes and list(changes),
        "held": held,
        "partial": partial,
    } | ({"asked": asked} if asked else {})


def _attempt(outputs: Outputs | None, extras: dict[str, Any] | None) -> AttemptResult:
    if not extras:
        return AttemptResult(outputs)
    failure = extras["failure"] and NodeFailure(*extras["failure"])
    changes = extras["changes"] and Changes(*extras["changes"])
    held, partial, asked = extras["held"], extras["partial"], extras.get("asked")
    return AttemptResult(outputs, failure, changes, held, partial, asked)


Journal = RunJournal  # the name that copies of the labs of 1.0.0 import
