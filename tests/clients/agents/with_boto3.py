import boto3
from shop import RULES, SCHEMAS, TOOLS

SPECS = [
    {"name": s["name"], "description": s["description"], "inputSchema": {"json": s["parameters"]}}
    for s in SCHEMAS
]


def result_of(call):
    text = TOOLS[call["name"]](**call["input"])
    return {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": text}]}}


def answer(question):
    client = boto3.client("bedrock-runtime")
    messages = [{"role": "user", "content": [{"text": question}]}]
    while True:
        reply = client.converse(
            modelId="us.amazon.nova-pro-v1:0",
            system=[{"text": RULES}],
            messages=messages,
            toolConfig={"tools": [{"toolSpec": spec} for spec in SPECS]},
        )
        messages.append(message := reply["output"]["message"])
        calls = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        if not calls:
            return message["content"][0]["text"]
        messages.append({"role": "user", "content": [result_of(call) for call in calls]})
