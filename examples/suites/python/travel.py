"""A pydantic-ai agent, as its own documentation would have you write it."""

from pydantic import BaseModel
from pydantic_ai import Agent


class Advice(BaseModel):
    city: str
    take_umbrella: bool


agent = Agent("openai-chat:gpt-5-mini", instructions="You advise travellers.", output_type=Advice)


@agent.tool_plain
def chance_of_rain(city: str) -> int:
    """In percent, for tomorrow."""
    return {"Bergen": 90}.get(city, 10)
