"""Talks to a flow from a test that has no event loop of its own."""

import asyncio
from contextlib import ExitStack, contextmanager

from agenarc.engine import Decision, Operator, Traits
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.runtime import Conversation, Runtime, open_flow


class Probe(Operator):
    """Stands for a model call, and gives its input back. `during` is awaited while it waits."""

    traits = Traits(inputs=("value",), outputs=("value",), overlaps=True, effect=True)

    def __init__(self):
        self.begun, self.ended, self.most_at_once, self.during = [], [], 0, None

    async def run(self, call):
        self.begun.append(value := call.inputs.get("value"))
        self.most_at_once = max(self.most_at_once, len(self.begun) - len(self.ended))
        await (self.during(value) if self.during else asyncio.sleep(0))
        self.ended.append(value)
        if value == "bad":
            raise ValueError("a bad value")
        return {"value": value}


class Talk:
    def __init__(self, stack, path, on_disk):
        self.probe, self._stack, self._on_disk = Probe(), stack, on_disk
        operators = {**BUILTIN_OPERATORS, "Probe": self.probe}
        self.plan = stack.enter_context(open_flow(path, lambda bundle: operators))
        self.wait = stack.enter_context(asyncio.Runner()).run
        self.conversation = Conversation(self._new_runtime())

    def _new_runtime(self):
        self.runtime = runtime = Runtime(in_memory=not self._on_disk)
        self._stack.callback(lambda: self.wait(runtime.aclose()))
        return runtime

    def send(self, payload=None, **options):
        return self.wait(self.conversation.send(self.plan, payload, **options))

    def event(self, **event):
        return self.wait(self.conversation.send_event(self.plan, event))

    def decide(self, asked, *decision):
        return self.wait(self.conversation.decide(self.plan, asked.id, Decision(*decision)))

    def resume(self, run_id, **options):
        return self.wait(self.conversation.resume(self.plan, run_id, **options))

    def restart(self):
        self.wait(self.runtime.aclose())
        self.conversation.restart(self._new_runtime(), self.plan)


@contextmanager
def talks():
    """Gives a function that opens a `Talk`, and closes them all afterwards."""
    with ExitStack() as stack:
        yield lambda path, on_disk=False: Talk(stack, path, on_disk)
