from pydantic_ai import Agent
from shop import RULES, TOOLS


async def answer(question):
    agent = Agent("openai:gpt-4o", instructions=RULES, tools=list(TOOLS.values()))
    return (await agent.run(question)).output
