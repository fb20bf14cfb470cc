from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from shop import RULES, TOOLS


async def answer(question):
    agent = FunctionAgent(llm=OpenAI("gpt-4o"), system_prompt=RULES, tools=list(TOOLS.values()))
    return str(await agent.run(question))
