"""The web app of ../fragile, which now stores how far each job has come."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cashier import Message, ask, result_of, run
from fastapi import FastAPI

JOB = Path("job.json")


async def work(messages: list[Message]) -> str:
    while True:
        JOB.write_text(json.dumps(messages))  # with the results so far, to go on from there
        if not (calls := (said := await ask(messages)).get("tool_calls")):
            break
        messages += [said, *[result_of(call, await run(call)) for call in calls]]
    JOB.unlink()
    return said["content"]


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    if JOB.exists():
        await work(json.loads(JOB.read_text()))
    yield


app = FastAPI(lifespan=lifespan)


@app.post("/chat")
async def chat(question: dict[str, str]) -> dict[str, str]:
    return {"reply": await work([{"role": "user", "content": question["message"]}])}
