"""Tells a recording when its flow reads a memory that a replay will not have."""

from typing import Any

from agenarc.engine import Held
from agenarc.operators import MemoryStore

_REMARK = (
    "warning: the flow read memory from before this recording. A replay starts with none, so it "
    "may drift or answer differently. Record a case, which starts empty too, or a copy of the "
    "bundle."
)


class RecordedMemory:
    """The real memory, beside the one that a replay of the recording would have by now."""

    def __init__(self, real: MemoryStore, remarks: list[str]) -> None:
        self._real, self._remarks = real, remarks
        self.fleeting = MemoryStore(None)

    def read(self, bundle: str, key: str, session: str | None = "") -> Any:
        value = self._real.read(bundle, key, session)
        is_missed = value is not None and self.fleeting.read(bundle, key, session) is None
        if is_missed and _REMARK not in self._remarks:
            self._remarks.append(_REMARK)
        return value

    def commit(self, writes: Held, session: str = "") -> None:
        self._real.commit(writes, session)
        self.fleeting.commit(writes, session)

    def close(self) -> None:
        self.fleeting.close()
