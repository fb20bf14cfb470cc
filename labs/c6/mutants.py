"""Faults in the framework. lab.yaml says which checks each one must turn red."""

from contextlib import contextmanager

import agentscope.app
from agentscope.app._service import ChatService
from agentscope.app.storage import AsyncSQLAlchemyStorage

from agenarc.lab.components.redis import redis_key_space
from agenarc.lab.mutants import instead_of
from agenarc.service import PrefixedRedisBus


@instead_of(AsyncSQLAlchemyStorage, "upsert_message")
def loses_inbox_messages(upsert_message, storage, user, session, message):
    content = [block for block in message.content if block.type != "hint"]
    return upsert_message(storage, user, session, message.model_copy(update={"content": content}))


@instead_of(ChatService, "interrupt")
async def interrupts_only_own_runs(*_, **__):
    raise LookupError("This replica is not running that session.")


@contextmanager
def always_redis():
    with redis_key_space() as space:

        @instead_of(agentscope.app, "create_app")
        def on_redis(create_app, storage, _, *args, **options):
            return create_app(storage, PrefixedRedisBus(space.url, space.prefix), *args, **options)

        with on_redis():
            yield
