"""A LangGraph graph that asks a person before it refunds, as its users write one."""

import json
import operator
from typing import Annotated

import agents
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt


class State(MessagesState):
    refunded: Annotated[list[int], operator.add]


def refund(state):
    order = int(state["messages"][-1].content.split()[-1])
    answer = interrupt({"order": order})
    note = json.dumps({"approved": answer, "earlier": len(state["messages"]) - 1})
    said = agents.model({"role": "user", "content": note})["content"]
    return {"messages": [("assistant", said)], "refunded": [order] if answer else []}


def build(keeps=True):
    builder = StateGraph(State).add_node(refund).add_edge(START, "refund").add_edge("refund", END)
    return builder.compile(checkpointer=InMemorySaver() if keeps else None)


graph = build()
