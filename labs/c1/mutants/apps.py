"""Broken assemblies. lab.yaml says which checks each one must turn red."""

from uuid import uuid4

import agentscope.app
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager

from agenarc.service import TapeCredential, assemble

STRICT_CREATE_APP = agentscope.app.create_app


def slots(work, storage=None, database="service.db", kind=AsyncSQLAlchemyStorage):
    return {
        "storage": storage or kind(f"sqlite+aiosqlite:///{work / database}"),
        "message_bus": InMemoryMessageBus(),
        "workspace_manager": LocalWorkspaceManager(str(work / "workspaces")),
        "extra_credentials": [TapeCredential],
    }


def storage_without(method):
    async def fail(*args, **kwargs):
        raise OSError("the disk is full")

    return type("BrokenStorage", (AsyncSQLAlchemyStorage,), {method: fail})


def without_tape_credential(work, storage=None):
    return assemble(**slots(work, storage) | {"extra_credentials": []})


def without_agents(work, storage=None):
    return assemble(**slots(work, storage, kind=storage_without("upsert_agent")))


def without_sessions(work, storage=None):
    return assemble(**slots(work, storage, kind=storage_without("upsert_session")))


def forgetful(work, storage=None):
    return assemble(**slots(work, storage, database=f"{uuid4().hex}.db"))


def swapped(work, storage=None):
    right = slots(work, storage)
    return assemble(**right | {"storage": right["message_bus"], "message_bus": right["storage"]})


def unchecked(work, storage=None):
    return agentscope.app.create_app(**slots(work, storage))


def on_lenient_framework(work, storage=None):
    def create_app(storage, message_bus=None, workspace_manager=None, **options):
        bus = message_bus or InMemoryMessageBus()
        return STRICT_CREATE_APP(storage, bus, workspace_manager, **options)

    agentscope.app.create_app = create_app
    return assemble(**slots(work, storage))
