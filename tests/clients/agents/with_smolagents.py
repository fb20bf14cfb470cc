from shop import RULES, TOOLS
from smolagents import OpenAIServerModel, ToolCallingAgent, tool


def answer(question):
    tools = [tool(function) for function in TOOLS.values()]
    return ToolCallingAgent(tools, OpenAIServerModel("gpt-4o"), instructions=RULES).run(question)
