from google import genai
from shop import RULES, TOOLS

MODEL = "gemini-2.5-flash"
CONFIG = {"system_instruction": RULES, "tools": list(TOOLS.values())}


def answer(question):
    with genai.Client() as client:
        return client.chats.create(model=MODEL, config=CONFIG).send_message(question).text


async def answer_async(question):
    async with genai.Client().aio as client:
        return (await client.chats.create(model=MODEL, config=CONFIG).send_message(question)).text
