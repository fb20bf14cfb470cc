from contextlib import contextmanager

import pytest
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager

from agenarc import play
from agenarc.service import Service, Session, TapeCredential, assemble


def slots(work):
    return {
        "storage": AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'service.db'}"),
        "message_bus": InMemoryMessageBus(),
        "workspace_manager": LocalWorkspaceManager(str(work / "workspaces")),
        "extra_credentials": [TapeCredential],
    }


@pytest.fixture
def open_session(tmp_path, write_tape):
    @contextmanager
    def open_(*turns, tools=(), deadline=60, agent=None):
        async def extra_tools(user_id, agent_id, session_id):
            return list(tools)

        def build(work):
            return assemble(**slots(work), extra_agent_tools=extra_tools)

        with (
            play(write_tape(*turns), intercept=False) as player,
            Service(build, tmp_path / "work", deadline=deadline) as service,
            Session.open(service, player, agent) as session,
        ):
            yield session

    return open_
