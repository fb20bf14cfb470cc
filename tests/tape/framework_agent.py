"""An ordinary agent in one of three frameworks, run under a tape.

framework_agent.py FRAMEWORK record|play TAPE BASE_URL DAYS_AHEAD CHECKSUM...

It runs once for each checksum.
"""

import asyncio
import sys
import time
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import time_machine

import agenarc

framework, mode, tape, base_url, days_ahead, *checksums = sys.argv[1:]
orders = []


def create_order(item: str) -> dict:
    """Create an order."""
    time.sleep(0.05 if mode == "record" else 0)  # the two tools finish in the other order on replay
    orders.append(str(uuid4()))
    return {"id": orders[-1], "at": datetime.now(UTC)}


def check_stock(item: str) -> str:
    """Check the stock."""
    time.sleep(0 if mode == "record" else 0.05)
    return f"in stock, checksum {checksums[0]}"


def get_order(order_id: str) -> str:
    """Look up an order."""
    return "shipped" if order_id in orders else "unknown order"


TOOLS = [create_order, check_stock, get_order]


def with_pydantic_ai(rules, question):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=base_url))
    return Agent(model, instructions=rules, tools=TOOLS).run_sync(question).output


def with_langgraph(rules, question):
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import create_react_agent

    graph = create_react_agent(ChatOpenAI(model="m", base_url=base_url), TOOLS, prompt=rules)
    return graph.invoke({"messages": [("user", question)]})["messages"][-1].content


def with_openai_agents(rules, question):
    import agents
    from agents.tracing.processors import default_exporter
    from openai import AsyncOpenAI

    default_exporter().endpoint = f"{base_url}/traces/ingest"
    model = agents.OpenAIResponsesModel("m", AsyncOpenAI(base_url=base_url))
    tools = [agents.function_tool(tool) for tool in TOOLS]
    agent = agents.Agent("shop", instructions=rules, model=model, tools=tools)
    answer = asyncio.run(agents.Runner.run(agent, question)).final_output
    agents.flush_traces()
    return answer


while checksums:
    with (
        time_machine.travel(datetime.now(UTC) + timedelta(int(days_ahead))),
        getattr(agenarc, mode)(tape, allow_hosts=[]),
    ):
        answer = globals()[f"with_{framework}"](f"Today is {datetime.now(UTC).date()}.", "Buy tea.")
    print(answer)
    del checksums[0]
