"""Faults in the framework. lab.yaml says which checks each one must turn red."""

from agentscope.app._manager import ChatRunRegistry
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage

from agenarc.lab.mutants import instead_of


@instead_of(InMemoryMessageBus, "log_read")
def replays_everything(log_read, bus, key, since=None, **options):
    return log_read(bus, key, **options)


@instead_of(ChatRunRegistry, "spawn")
def drops_second_message(spawn, registry, run, **options):
    try:
        return spawn(registry, run, **options)
    except RuntimeError:
        run.close()


@instead_of(AsyncSQLAlchemyStorage, "upsert_message")
def discards_partial_text(upsert_message, storage, user, session, message):
    if message.finished_reason == "interrupted":
        message = message.model_copy(update={"content": []})
    return upsert_message(storage, user, session, message)
