from crewai import Agent, Crew, Task
from crewai.tools import tool
from shop import RULES, TOOLS


def answer(question):
    tools = [tool(name)(function) for name, function in TOOLS.items()]
    clerk = Agent(role="Clerk", goal="Serve.", backstory=RULES, llm="gpt-4o", tools=tools)
    task = Task(description=question, expected_output="One sentence.", agent=clerk)
    return Crew(agents=[clerk], tasks=[task]).kickoff().raw
