from langchain_openai import ChatOpenAI
from langgraph.prebuilt import create_react_agent
from shop import RULES, TOOLS


def answer(question):
    graph = create_react_agent(ChatOpenAI(model="gpt-4o"), list(TOOLS.values()), prompt=RULES)
    return graph.invoke({"messages": [("user", question)]})["messages"][-1].content
