"""The form in which a conversation outlives its process."""

import json
from typing import Any

from agenarc.engine import SecretCodec
from agenarc.engine.state import ExecutionContext


class ContextCodec(SecretCodec):
    """Stores a conversation, and leaves out any part of it that has no stored form."""

    def encode_unknown(self, value: Any) -> Any:
        return None

    def encode_each(self, values: dict[str, Any]) -> Any:
        try:
            return self.encode(values)
        except RecursionError:
            return self.encode({k: v for k, v in values.items() if self._can_encode(v)})

    def dump(self, context: ExecutionContext) -> str:
        return json.dumps([self.encode_each(context.values)])

    def load(self, text: str) -> ExecutionContext:
        # Format 1 has the nodes' last outputs in second place.
        return ExecutionContext(self.decode(json.loads(text)[0]))

    def _can_encode(self, value: Any) -> bool:
        try:
            self.encode([[value]])
        except RecursionError:
            return False
        return True
