"""`expect: {words: {at_most: N}}`: the reply is short."""

from collections.abc import Iterator

from agenarc.cases import Check, Context
from agenarc.reports import Failure


class Words(Check):
    needs = frozenset({"reply"})

    at_most: int

    def failures(self, context: Context) -> Iterator[Failure]:
        if (words := len(context.reply.split())) > self.at_most:
            yield Failure(f"at most {self.at_most} words", f"{words} words")
