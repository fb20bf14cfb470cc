import json

from openai import OpenAI
from shop import FUNCTIONS, opening, tool_message


def answer(question):
    messages = opening(question)
    with OpenAI() as client:
        while True:
            reply = client.chat.completions.create(
                model="gpt-4o", messages=messages, tools=FUNCTIONS
            )
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                arguments = json.loads(call.function.arguments)
                messages.append(tool_message(call.id, call.function.name, arguments))
