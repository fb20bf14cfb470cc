"""Agents that last from step to step, or that take more than a text."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

PRICES = {"tea": 4}


class Till:
    def __init__(self, greeting="Hi"):
        self.greeting, self.items = greeting, []

    async def add(self, item, times=1):
        await asyncio.sleep(0)
        self.items += [item] * times
        return f"{self.greeting}, {len(self.items)}"


def count(till):
    return {"count": len(till.items)}


@asynccontextmanager
async def opened(log):
    yield Till()
    Path(log).write_text("closed")


def quote(*, item, prices):
    return prices[item]


def remember(text, history=()):
    return {"all": [*history, text]}
