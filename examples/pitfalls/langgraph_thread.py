"""Shows, without AgenArc, how a LangGraph agent takes a cancelled tool, and a malformed call."""

import asyncio

import mock_provider
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition

THREAD = {"configurable": {"thread_id": "1"}}
sent: list[list[mock_provider.Message]] = []
model = ChatOpenAI(model="mock", base_url=mock_provider.start(sent.append), api_key="none")
is_refunding = asyncio.Event()


async def refund(order: int) -> str:
    """Refunds an order."""
    is_refunding.set()
    await asyncio.sleep(60)
    return "Refunded."


async def think(state: MessagesState) -> MessagesState:
    return {"messages": [await model.bind_tools([refund]).ainvoke(state["messages"])]}


async def main() -> None:
    own = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([refund]))
    own.add_edge(START, "think").add_edge("tools", "think")
    graphs = {
        "StateGraph": own.add_conditional_edges("think", tools_condition).compile(InMemorySaver()),
        "create_react_agent": create_react_agent(model, [refund], checkpointer=InMemorySaver()),
    }
    for name, graph in graphs.items():
        is_refunding.clear()
        turn = asyncio.create_task(graph.ainvoke({"messages": "Refund order 7."}, THREAD))
        await is_refunding.wait()
        turn.cancel()
        await asyncio.wait([turn])
        try:
            await graph.ainvoke({"messages": "Are you still there?"}, THREAD)
        except ValueError as error:
            print(name, "raises:", str(error).partition(".")[0])
        else:
            print(
                name,
                "sends:",
                *("tool_calls" if m.get("tool_calls") else m["role"] for m in sent[-1]),
            )
    mock_provider.REFUND["arguments"] = '{"'
    for name, graph in graphs.items():
        state = await graph.ainvoke({"messages": "Refund."}, {"configurable": {"thread_id": "2"}})
        print(name, "answers a malformed call with", repr(state["messages"][-1].content))


asyncio.run(main())
