"""A service whose tools set off work of every kind."""

import asyncio
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agentscope.app import create_app
from agentscope.app.message_bus import InMemoryMessageBus
from agentscope.app.rag.knowledge_base_manager import CollectionPerKbManager
from agentscope.app.storage import AsyncSQLAlchemyStorage
from agentscope.app.workspace_manager import LocalWorkspaceManager
from agentscope.rag import VectorSearchResult, VectorStoreBase
from agentscope.tool import FunctionTool

CANCELLED = []
TASKS = []


class Shelf(VectorStoreBase):
    def __init__(self):
        self.records = {}

    async def create_collection(self, name, dimensions):
        self.records.setdefault(name, [])

    async def delete_collection(self, name):
        self.records.pop(name, None)

    async def has_collection(self, name):
        return name in self.records

    async def insert(self, collection, records):
        await asyncio.sleep(0.2)
        self.records[collection] += records

    async def delete(self, collection, document_id, metadata_filter=None):
        pass

    async def search(self, collection, query_vector, top_k=5, metadata_filter=None):
        found = self.records[collection][:top_k]
        return [
            VectorSearchResult(score=1, document_id=r.document_id, chunk=r.chunk) for r in found
        ]

    async def list_documents(self, collection, metadata_filter=None):
        return []


def note(text):
    with Path("inn.log").open("a") as log:
        print(text, file=log)


async def cancel(booking: int) -> str:
    """Cancels a booking."""
    await asyncio.sleep(random.random() / 5)
    CANCELLED.append(booking)
    note(booking)
    return f"Booking {booking} is cancelled."


async def in_a_task():
    for _ in range(3):
        await asyncio.sleep(0.1)
    note("task")


def in_a_thread():
    time.sleep(0.8)
    note("thread")


async def heartbeat():
    try:
        while True:
            await asyncio.sleep(0.05)
    except asyncio.CancelledError:
        pass


async def consume(jobs):
    while True:
        job = await jobs.get()
        await asyncio.sleep(0.5)
        note(job)


async def count_down():
    for _ in range(10**6):
        await asyncio.sleep(0.05)


async def start(what: str) -> str:
    """Starts something, and does not wait for it."""
    if what == "thread":
        threading.Thread(target=in_a_thread).start()
    elif what == "timer":
        asyncio.get_running_loop().call_later(0.5, note, "timer")
    elif what == "job":
        (jobs := asyncio.Queue()).put_nowait("job")
        TASKS.append(asyncio.create_task(consume(jobs)))
    else:
        kinds = {"task": in_a_task, "heartbeat": heartbeat, "countdown": count_down}
        TASKS.append(asyncio.create_task(kinds[what]()))
    return "Started."


async def tools(user_id, agent_id, session_id):
    return [FunctionTool(cancel), FunctionTool(start)]


def build(work):
    storage = AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work / 'inn.db'}")
    app = create_app(
        storage=storage,
        message_bus=InMemoryMessageBus(),
        workspace_manager=LocalWorkspaceManager(str(work / "workspaces")),
        knowledge_base_manager=CollectionPerKbManager(storage, Shelf()),
        extra_agent_tools=tools,
    )
    app.get("/cancelled")(lambda: {"bookings": CANCELLED})
    return app


def sandboxed(work):
    """Names a workspace that is not on this machine, as a container's manager does."""
    app = build(work)
    app.get("/workspace/status")(lambda: {"workdir": "/no/such/workspace"})
    app.router.routes.insert(0, app.router.routes.pop())
    return app


def lingering(work):
    """Has routes that leave things going, and one that changes a variable."""
    from lingering import leave

    app = build(work)
    app.post("/leave/{what}")(leave)
    app.post("/plan")(lambda: os.environ.update(INN_PLAN="gold"))
    app.get("/plan")(lambda: {"plan": os.environ.get("INN_PLAN", "none")})

    @app.post("/later/{what}")
    async def later(what: str):
        if what == "timer":
            threading.Timer(2, Path("charged").touch).start()
        elif what == "thread":
            threading.Thread(target=lambda: (time.sleep(2), Path("charged").touch())).start()
        else:
            ThreadPoolExecutor().submit(lambda: time.sleep(4))

    return app
