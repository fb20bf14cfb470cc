# ruff: noqa: F821
ORDERS = {
    "7": {"customer": "ann", "item": "300 g of sencha", "euros": 28.5},
    "8": {"customer": "bob", "item": "100 g of assam", "euros": 6.0},
}

call = context.get("payload")
number, euros = call["arguments"].get("order"), call["arguments"].get("euros")
order = ORDERS.get(str(number))

if order is None or order["customer"] != context.get("customer"):
    result = {"error": "This customer has no such order."}
elif call["name"] == "get_order":
    result = {"item": order["item"], "euros": order["euros"], "refunded": refunded}
elif refunded:
    result = {"error": "This order has been refunded already."}
elif not isinstance(euros, (int, float)) or not 0 < euros <= order["euros"]:
    result = {"error": f"A refund must be above 0 and at most {order['euros']} euros."}
else:
    context.set("refundable", True)
    result = {"order": number, "euros": euros}
