from agenarc.operators.operator import IOperator
from agenarc.protocol.schema import Port


class Shorten(IOperator):
    """Keeps the first words of a text."""

    name = "words.shorten"

    def get_input_ports(self):
        return [Port("text", "string")]

    def get_output_ports(self):
        return [Port("short", "string")]

    async def validate(self, inputs):
        return isinstance(inputs.get("text"), str)

    async def execute(self, inputs, context):
        limit = int(context.get("_node_config").get("words", 10))
        return {"short": " ".join(inputs["text"].split()[:limit])}
