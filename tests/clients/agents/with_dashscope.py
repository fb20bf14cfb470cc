import json

from dashscope import Generation
from shop import FUNCTIONS, opening, tool_message


def answer(question):
    messages = opening(question)
    while True:
        reply = Generation.call(
            model="qwen-plus", messages=messages, tools=FUNCTIONS, result_format="message"
        )
        if reply.status_code != 200:
            raise RuntimeError(reply.message)
        messages.append(message := reply.output.choices[0].message)
        if not message.get("tool_calls"):
            return message.content
        for call in message["tool_calls"]:
            arguments = json.loads(call["function"]["arguments"])
            messages.append(tool_message(call["id"], call["function"]["name"], arguments))
