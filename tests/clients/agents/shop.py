"""The prompt and the tools that the agents share."""

import os
from uuid import uuid4

RULES = f"You sell {os.environ.get('SHOP_GOODS', 'tea')}."
orders = []


def create_order(item: str) -> str:
    """Create an order.

    Args:
        item: What to order.
    """
    orders.append(str(uuid4()))
    return f"created order {orders[-1]}"


def get_order(order_id: str) -> str:
    """Look up an order.

    Args:
        order_id: The order's id.
    """
    return "status: shipped" if order_id in orders else "status: unknown"


def described(name, description, parameter):
    properties = {parameter: {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": [parameter]}
    return {"name": name, "description": description, "parameters": schema}


TOOLS = {"create_order": create_order, "get_order": get_order}
SCHEMAS = [
    described("create_order", "Create an order.", "item"),
    described("get_order", "Look up an order.", "order_id"),
]
FUNCTIONS = [{"type": "function", "function": schema} for schema in SCHEMAS]


def opening(question):
    return [{"role": "system", "content": RULES}, {"role": "user", "content": question}]


def tool_message(call_id, name, arguments):
    return {"role": "tool", "tool_call_id": call_id, "content": TOOLS[name](**arguments)}
