import json

import litellm
from shop import FUNCTIONS, opening, tool_message


def goes_on(messages, reply):
    """Adds the reply and the results of its calls, and says whether it made any."""
    messages.append(message := reply.choices[0].message)
    for call in message.tool_calls or ():
        arguments = json.loads(call.function.arguments)
        messages.append(tool_message(call.id, call.function.name, arguments))
    return bool(message.tool_calls)


def answer(question):
    messages = opening(question)
    while goes_on(messages, litellm.completion("gpt-4o", messages, tools=FUNCTIONS)):
        pass
    return messages[-1].content


async def answer_async(question):
    messages = opening(question)
    while goes_on(messages, await litellm.acompletion("gpt-4o", messages, tools=FUNCTIONS)):
        pass
    return messages[-1].content
