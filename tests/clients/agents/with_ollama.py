import ollama
from shop import TOOLS, opening


def answer(question):
    messages = opening(question)
    while True:
        message = ollama.chat("qwen3", messages, tools=list(TOOLS.values())).message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**call.function.arguments)
            messages.append({"role": "tool", "tool_name": call.function.name, "content": result})
