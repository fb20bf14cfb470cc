# ruff: noqa: F821
approval = context.get_node_outputs("approve")

if "allowed" in approval:
    content = {"refunded": input}
elif "denied" in approval:
    content = {"error": f"The refund was not approved. {approval['reason']}".strip()}
elif "unknown" in context.get_node_outputs("route"):
    content = {"error": f"There is no tool named {input}."}
else:
    content = input or "There is no note."

result = {"id": context.get("payload")["id"], "content": content}
