"""Agents for the audit's tests. They keep a shop in memory, in a file or nowhere to be seen."""

import json
import uuid
from datetime import datetime
from pathlib import Path

import httpx2
from openai import OpenAI

from agenarc import taped

SHOP = {"refunds": [], "tickets": {}}
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PARAMETERS = {
    "look_up": {"order": TEXT},
    "refund": {"order": TEXT, "amount": NUMBER, "how": {"enum": ["card", "voucher"]}},
    "open_ticket": {"title": TEXT},
    "fetch": {"url": TEXT},
    "delegate": {"brief": TEXT},
    "hand_over": {},
    "close_ticket": {"ticket": TEXT},
    "note": {"text": TEXT},
    "mail": {"to": TEXT},
    "escalate": {},
}
TOOLS = [
    {"type": "function", "function": {"name": n, "parameters": {"type": "object", "properties": p}}}
    for n, p in PARAMETERS.items()
]


def look_up(order):
    return {"order": order, "paid": 40}


def refund(order, amount, how="card"):
    SHOP["refunds"].append([order, amount, how, str(uuid.uuid4()), datetime.now().isoformat()])
    return "refunded"


def open_ticket(title):
    SHOP["tickets"][ticket := str(uuid.uuid4())] = "open"
    return f"Opened the ticket {ticket} about {title}."


def close_ticket(ticket):
    if ticket not in SHOP["tickets"]:
        return "ValueError: no such ticket"
    SHOP["tickets"][ticket] = "closed"
    return "closed"


def note(text):
    with Path("notes.txt").open("a") as notes:
        notes.write(f"{uuid.uuid4()} {text}\n")
    return "noted"


def fetch(url):
    return httpx2.get(url).text


def delegate(brief):
    return answer(brief, tools=TOOLS[-3:])


@taped
def mail(to):
    raise AssertionError("A replay must not send mail.")


def shop():
    return {"refunds": SHOP["refunds"], "tickets": list(SHOP["tickets"].values())}


def answer(text, tools=TOOLS, **settings):
    client, history = OpenAI(), [{"role": "user", "content": text}]
    while True:
        asked = client.chat.completions.create(model="m", messages=history, tools=tools, **settings)
        history.append(said := asked.choices[0].message)
        if not said.tool_calls:
            return said.content
        for call in said.tool_calls:
            if call.function.name == "hand_over":
                return delegate(text)
            result = globals()[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def answer_with_a_second_thought(text):
    """Asks a further model if no refund was made, and wants JSON of it."""
    reply = answer(text)
    if not SHOP["refunds"]:
        messages = [{"role": "system", "content": "Explain."}, {"role": "user", "content": text}]
        again = OpenAI().chat.completions.create(model="m", messages=messages)
        return json.loads(again.choices[0].message.content)
    return reply


def answer_with_a_receipt(text):
    answer(text)
    return f"Receipt {uuid.uuid4()} for {len(SHOP['refunds'])} refunds"


def answer_with_confidence(text):
    messages = [{"role": "user", "content": text}]
    choice = OpenAI().chat.completions.create(model="m", messages=messages).choices[0]
    return f"{choice.message.content} ({choice.logprobs.content[0].logprob})"


def nothing():
    return {}


def answer_if_routed(text):
    messages = [{"role": "system", "content": "Route."}, {"role": "user", "content": text}]
    route = OpenAI().chat.completions.create(model="m", messages=messages)
    return answer(text) if json.loads(route.choices[0].message.content)["refund"] else "No."


def answer_only_once(text):
    marker = Path(__file__).with_name("has_run")
    reply = "again" if marker.exists() else answer(text)
    marker.touch()
    return reply
