"""Records what a run has done so far, so that it can be resumed without repeating any work.

A checkpoint holds the result of each attempt since the one before, and never the scheduler's
state. Resuming runs the flow from its start with those results in place of the work. So a run's
checkpoints grow with its length, and outlive changes to the scheduler.

A checkpoint is a JSON object, with values as `values.Codec` writes them:

    texts     long strings, which are numbered across the run and stored once
    context   first checkpoint only: the context's values and node outputs
    begun     the keys of attempts that were about to act on the world
    attempts  [key, outputs, extras]; extras may have failure, changes, held and partial
    error     last checkpoint only: why the run failed

A key is [path through SubGraphs, node id, which of the node's attempts].
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from agenarc._base.secrets import MIN_SECRET_LENGTH, Secrets
from agenarc._base.values import Unstorable, tagged
from agenarc.engine.checkpoints import CheckpointStore
from agenarc.engine.errors import NodeFailure, Unresumable
from agenarc.engine.secrets import SecretCodec
from agenarc.engine.state import Changes, ExecutionContext, Held, Outputs

AttemptKey = tuple[str, str, int]

_LONG_TEXT = 100


class AttemptResult(NamedTuple):
    """How one attempt at a node ended."""

    outputs: Outputs | None
    failure: NodeFailure | None = None
    changes: Changes | None = None
    held: Held | None = None
    partial: bool = False


class _JournalCodec(SecretCodec):
    """Stores each long text once."""

    def __init__(self, named_secrets: Mapping[str, str]) -> None:
        super().__init__(named_secrets)
        self._encoded: dict[str, Any] = {}
        self.texts: list[Any] = []

    def encode_text(self, text: str) -> Any:
        if len(text) < MIN_SECRET_LENGTH:
            return text
        if text not in self._encoded:
            encoded = super().encode_text(text)
            if len(text) >= _LONG_TEXT:
                self.texts.append(encoded)
                encoded = tagged("text", len(self.texts) - 1)
            self._encoded[text] = encoded
        return self._encoded[text]

    def missing_secret(self, name: str) -> str:
        raise Unstorable(f"it used the secret {name}, which is not set now. Set it.")

    def encode_unknown(self, value: Any) -> Any:
        return tagged("lost", f"a value of type {type(value).__name__}")

    def encode_whole(self, value: Any) -> Any:
        try:
            return self.encode(value)
        except RecursionError:
            return tagged("lost", "a value that contains itself or is nested very deeply")

    def decode_tagged(self, kind: str, content: Any) -> Any:
        if kind == "text":
            return self.decode(self.texts[content])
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
        self._codec = _JournalCodec(named_secrets)
        self._secrets = secrets or Secrets()
        self._saved_texts = 0
        self._saved_checkpoints = 0
        # Held as they are until the next save. Nothing changes a node's outputs afterwards.
        self.unsaved: list[tuple[AttemptKey, AttemptResult]] = []
        # From before the run was resumed: finished attempts, and those that were under way.
        self.recorded: dict[AttemptKey, AttemptResult] = {}
        self.in_flight: set[AttemptKey] = set()
        self.error: str | None = None

    def start(self, bundle: str, settings: dict[str, Any], context: ExecutionContext) -> None:
        if self._store:
            state = self._codec.encode_whole([context.values, context.node_outputs])
            self._store.create(self._run_id, bundle, settings, self._body(context=state))
            self._saved_checkpoints = 1

    def save(self, begun: AttemptKey | None = None) -> None:
        self._append(None, begun=[begun] if begun else [])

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
        attempts = [
            (key, encode(attempt.outputs), (extras := _extras(attempt)) and encode(extras))
            for key, attempt in self.unsaved
        ]
        self.unsaved.clear()
        texts = self._codec.texts[self._saved_texts :]
        self._saved_texts += len(texts)
        body = json.dumps({"texts": texts, "attempts": attempts, **members}, separators=(",", ":"))
        return self._store.without_secrets(body, self._secrets)

    def load(self) -> ExecutionContext:
        """Reads the run's checkpoints, and returns the context with which it started."""
        assert self._store
        bodies = [json.loads(body) for body in self._store.bodies(self._run_id)]
        self._codec.texts = [text for body in bodies for text in body["texts"]]
        self._saved_texts, self._saved_checkpoints = len(self._codec.texts), len(bodies)
        context = ExecutionContext()
        try:
            context.values, context.node_outputs = self._codec.decode(bodies[0]["context"])
            for body in bodies:
                for key, *result in body["attempts"]:
                    self.recorded[tuple(key)] = _attempt(*self._codec.decode(result))
        except Unstorable as error:
            raise Unresumable(f"Run {self._run_id} cannot be resumed: {error}") from error
        begun = {tuple(key) for body in bodies for key in body.get("begun", ())}
        self.in_flight = begun - self.recorded.keys()
        self.error = bodies[-1].get("error")
        return context


def _extras(attempt: AttemptResult) -> dict[str, Any] | None:
    _, failure, changes, held, partial = attempt
    if not (failure or changes or held or partial):
        return None
    return {
        "failure": failure and [failure.message, failure.kind, failure.details],
        "changes": changes and list(changes),
        "held": held,
        "partial": partial,
    }


def _attempt(outputs: Outputs | None, extras: dict[str, Any] | None) -> AttemptResult:
    if not extras:
        return AttemptResult(outputs)
    failure = extras["failure"] and NodeFailure(*extras["failure"])
    changes = extras["changes"] and Changes(*extras["changes"])
    return AttemptResult(outputs, failure, changes, extras["held"], extras["partial"])


Journal = RunJournal  # the name that copies of the labs of 1.0.0 import
