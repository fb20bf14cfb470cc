import asyncio
import os


class Model:
    """Says what it was sent, and what the flow remembers. The sample run was killed here."""

    async def execute(self, inputs, context):
        texts = [message["content"] for message in inputs["messages"] if message["role"] == "user"]
        if os.environ.get("PAUSE_AT") == texts[-1]:
            print("paused", flush=True)
            await asyncio.Event().wait()
        user = context.get("user_id")
        turns = context.get("turns", {}).get(user, 0) + 1
        context.set("turns", context.get("turns", {}) | {user: turns})
        context.set("last_user", user)
        return {"text": f"{texts}, last {inputs['last']}, turn {turns}"}
