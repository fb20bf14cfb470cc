"""An agent that knows nothing of tapes or traces. It remembers the conversation."""

import json

from openai import OpenAI

PRICES = {"sencha": 9.5, "assam": 7}
SYSTEM = {"role": "system", "content": "You work in a tea shop."}
PRICE = {"name": "price", "parameters": {"type": "object", "properties": {"tea": {}}}}
NOTE = {"name": "note", "parameters": {"type": "object", "properties": {"text": {}}}}
history = []


def price(tea):
    return json.dumps({"tea": tea, "price": PRICES[tea]}) if tea in PRICES else "Error: no such tea"


def use(call):
    arguments = json.loads(call.arguments)
    return arguments["text"] if call.name == "note" else price(**arguments)


def chat(text):
    history.append({"role": "user", "content": text})
    tools = [{"type": "function", "function": tool} for tool in (PRICE, NOTE)]
    with OpenAI() as client:
        while True:
            answer = client.chat.completions.create(
                model="gpt-5-mini", messages=[SYSTEM, *history], tools=tools
            )
            said = answer.choices[0].message
            history.append(said.model_dump(exclude_none=True))
            if not said.tool_calls:
                return said.content
            for call in said.tool_calls:
                result = use(call.function)
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def respond(text):
    """Does the same through the Responses API."""
    history.append({"role": "user", "content": text})
    tools = [{"type": "function", **PRICE}]
    with OpenAI() as client:
        while True:
            answer = client.responses.create(
                model="gpt-5-mini", instructions=SYSTEM["content"], input=history, tools=tools
            )
            history.extend(item.model_dump(exclude_none=True) for item in answer.output)
            calls = [item for item in answer.output if item.type == "function_call"]
            if not calls:
                return answer.output_text
            for call in calls:
                result = {"call_id": call.call_id, "output": use(call)}
                history.append({"type": "function_call_output", **result})
