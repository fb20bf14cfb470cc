from shop import RULES, TOOLS
from strands import Agent, tool


def answer(question):
    tools = [tool(function) for function in TOOLS.values()]
    return str(Agent("us.amazon.nova-pro-v1:0", system_prompt=RULES, tools=tools)(question)).strip()
