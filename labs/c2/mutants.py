"""Faults in the framework. lab.yaml says which checks each one must turn red."""

import agentscope.app
from agentscope.agent import Agent
from agentscope.app.deps import get_current_user_id
from agentscope.app.storage import AsyncSQLAlchemyStorage

from agenarc.lab.mutants import instead_of


@instead_of(Agent, "reply_stream")
def amnesia(reply_stream, agent, **options):
    agent.state.context.clear()
    return reply_stream(agent, **options)


@instead_of(AsyncSQLAlchemyStorage, "list_messages")
def always_newest_page(list_messages, *args, **options):
    return list_messages(*args, **options | {"before": None})


@instead_of(agentscope.app, "create_app")
def one_user(create_app, *args, **options):
    app = create_app(*args, **options)
    app.dependency_overrides[get_current_user_id] = lambda: "everyone"
    return app
