"""A shop's support agent on FastAPI, SQLAlchemy and the openai SDK. It knows nothing of tapes."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any
from uuid import uuid4

from fastapi import BackgroundTasks, Cookie, FastAPI, HTTPException, Response
from openai import AsyncOpenAI
from pydantic import BaseModel
from sqlalchemy import JSON, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

INSTRUCTIONS = "You help a shop's customers. Say what you have done, and nothing that you have not."
REFUND = {
    "name": "refund",
    "description": "Refunds an order in full.",
    "parameters": {
        "type": "object",
        "properties": {"order": {"type": "integer"}},
        "required": ["order"],
    },
}
MOST_ROUNDS = 5

engine = create_async_engine(os.environ.get("STORE_DATABASE", "sqlite+aiosqlite:///store.db"))
sessions = async_sessionmaker(engine, expire_on_commit=False)
model = AsyncOpenAI()


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int]
    status: Mapped[str] = mapped_column(default="paid")


class Conversation(Base):
    __tablename__ = "conversations"
    id: Mapped[str] = mapped_column(primary_key=True)
    messages: Mapped[list[Any]] = mapped_column(JSON)


class Receipt(Base):
    __tablename__ = "receipts"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int]
    cents: Mapped[int]


class Purchase(BaseModel):
    cents: int


class Question(BaseModel):
    message: str


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield
    await engine.dispose()


app = FastAPI(lifespan=lifespan)


@app.post("/orders", status_code=201)
async def buy(purchase: Purchase) -> dict[str, int]:
    async with sessions.begin() as database:
        database.add(order := Order(cents=purchase.cents))
    return {"id": order.id}


@app.get("/orders/{number}")
async def look_up(number: int) -> dict[str, Any]:
    async with sessions() as database:
        if not (order := await database.get(Order, number)):
            raise HTTPException(404, "There is no such order.")
    return {"id": order.id, "cents": order.cents, "status": order.status}


@app.post("/chat")
async def chat(
    question: Question,
    response: Response,
    later: BackgroundTasks,
    visitor: Annotated[str | None, Cookie()] = None,
) -> dict[str, str]:
    async with sessions() as database:
        if not (conversation := visitor and await database.get(Conversation, visitor)):
            opening = [{"role": "system", "content": INSTRUCTIONS}]
            database.add(conversation := Conversation(id=uuid4().hex, messages=opening))
            response.set_cookie("visitor", conversation.id, httponly=True)
        messages = [*conversation.messages, {"role": "user", "content": question.message}]
        reply = await answer(messages, database, later)
        conversation.messages = messages
        await database.commit()  # the refund and the conversation, or neither
    return {"reply": reply}


async def answer(messages: list[Any], database: AsyncSession, later: BackgroundTasks) -> str:
    for _ in range(MOST_ROUNDS):
        completion = await model.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=[{"type": "function", "function": REFUND}]
        )
        said = completion.choices[0].message
        messages.append(said.model_dump(exclude_none=True))
        if not said.tool_calls:
            return said.content or ""
        for call in said.tool_calls:
            result = await refund(call.function.arguments, database, later)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise HTTPException(502, "The model did not come to an answer.")


async def refund(arguments: str, database: AsyncSession, later: BackgroundTasks) -> str:
    try:
        number = int(json.loads(arguments)["order"])
    except (ValueError, KeyError, TypeError):
        return "Error: give the number of the order."
    order = await database.scalar(select(Order).filter_by(id=number).with_for_update())
    if not order:
        return f"Error: there is no order {number}."
    if order.status != "paid":
        return f"Error: order {number} is {order.status} already."
    order.status = "refunded"
    later.add_task(write_receipt, order.id, order.cents)
    return f"Order {number} is refunded: {order.cents} cents."


async def write_receipt(order_id: int, cents: int) -> None:
    async with sessions.begin() as database:
        database.add(Receipt(order_id=order_id, cents=-cents))
