"""An agent that speaks the kiosk protocol."""

import json

import httpx2

PRICES = {"tea": 4, "cake": 6}


def ask(question):
    turns = [{"from": "user", "text": question}]
    while True:
        response = httpx2.post("http://kiosk.invalid/ask", json={"model": "k1", "turns": turns})
        turns.append(said := response.raise_for_status().json())
        if not said["calls"]:
            return said["text"]
        for call in said["calls"]:
            price = PRICES[json.loads(call["input"])["item"]]
            turns.append({"from": "tool", "id": call["id"], "text": str(price)})


def sign(reply):
    return f"{reply} Enjoy!"
