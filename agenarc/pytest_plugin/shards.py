"""Divides a suite into parts, one for each job of a CI matrix."""

import re
from dataclasses import dataclass
from typing import Self, TypeVar

import pytest

from agenarc.errors import AgenArcError

_Item = TypeVar("_Item", bound=pytest.Item)


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @classmethod
    def read(cls, written: str, option: str) -> Self:
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", written)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise AgenArcError(f"{option} is I/N with I from 1 to N, such as 2/4, not '{written}'.")
        return cls(int(found[1]), int(found[2]))

    def split(self, items: list[_Item]) -> tuple[list[_Item], list[_Item]]:
        """Gives its own items, and those of the other shards."""
        in_order = sorted(items, key=lambda item: item.nodeid)
        own = {item.nodeid for item in in_order[self.number - 1 :: self.count]}
        return [i for i in items if i.nodeid in own], [i for i in items if i.nodeid not in own]
