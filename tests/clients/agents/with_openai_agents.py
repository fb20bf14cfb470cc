from agents import Agent, Runner, function_tool
from shop import RULES, TOOLS


async def answer(question):
    tools = [function_tool(tool) for tool in TOOLS.values()]
    agent = Agent("shop", instructions=RULES, model="gpt-4o", tools=tools)
    return (await Runner.run(agent, question)).final_output
