import asyncio
import os


class Note:
    """Adds its text to the conversation, and passes on the variables that its config reads."""

    async def execute(self, inputs, context):
        context.set("heard", (*context.get("heard", ()), inputs["text"]))
        return {"noted": (context.get("heard"), context.get("_node_config")["shop"])}


class Pause:
    """Where the sample runs were killed."""

    async def execute(self, inputs, context):
        heard, shop = inputs["noted"]
        if os.environ.get("PAUSE_AT") == heard[-1]:
            print("paused", flush=True)
            await asyncio.Event().wait()
        is_set = shop == f"{os.environ['SHOP_KEY']} {os.environ['SHOP_API_KEY']}"
        return {"text": f"{heard}, variables restored: {is_set}"}
