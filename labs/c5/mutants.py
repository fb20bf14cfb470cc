"""Faults in the framework. lab.yaml says which checks each one must turn red."""

from contextlib import suppress

from agentscope.agent import Agent
from agentscope.model import OpenAIChatModel

from agenarc.lab.mutants import instead_of


@instead_of(OpenAIChatModel, "_get_retryable_exceptions")
def never_retries(*_):
    return ()


@instead_of(OpenAIChatModel, "_call_api")
async def hides_cuts(call_api, *args, **options):
    chunks = await call_api(*args, **options)

    async def quietly():
        with suppress(Exception):
            async for chunk in chunks:
                yield chunk

    return quietly()


@instead_of(Agent, "reply_stream")
def one_lap_more(reply_stream, agent, **options):
    agent.react_config.max_iters += 1
    return reply_stream(agent, **options)


@instead_of(Agent, "compress_context")
async def never_compresses(*_, **__):
    pass
