import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

import httpx
import pytest
from pydantic import BaseModel

from agenarc import AgenArcError, LedgerError, play, record, taped
from tests.support import agenarc_in_process


@dataclass
class Order:
    number: int


class Receipt(BaseModel):
    paid: datetime


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined: {code}")


@pytest.mark.parametrize(
    "value",
    [
        None,
        {"id": uuid4(), "at": datetime.now(UTC), "pair": (1, 2.5), 7: {b"\xff"}},
        [Order(7), Receipt(paid=datetime.now(UTC))],
        {"$type": "os:system", "odd": "\ud800"},
    ],
)
def test_a_result_replays_without_running(tape_path, value):
    runs = []

    @taped
    def charge(order, amount=5):
        runs.append(order)
        return value

    with record(tape_path):
        assert charge(Order(7)) is value
    with play(tape_path):
        assert charge(order=Order(7), amount=5) == value
    assert len(runs) == 1
    assert charge(Order(8)) is value
    assert len(runs) == 2


@pytest.mark.parametrize(
    "error", [KeyError("k"), FileNotFoundError(2, "gone", "a.txt"), Declined(code=5)]
)
def test_an_exception_replays(tape_path, error):
    @taped
    async def charge():
        raise error

    for mode in (record, play):
        with mode(tape_path), pytest.raises(type(error)) as caught:
            asyncio.run(charge())
        assert str(caught.value) == str(error)
    assert caught.value is not error


def test_other_arguments_are_a_miss_even_if_swallowed(write_tape):
    @taped(ignore=["connection"])
    def charge(connection, order):
        pytest.fail("the tool ran")

    tape = write_tape("{tool: charge, args: {order: 7}, returns: paid}")
    assert '@taped call charge({"order": 7})' in agenarc_in_process("tape", "show", tape).stdout
    with pytest.raises(LedgerError, match=r"order: \[-7-\]\{\+8\+\}"), play(tape):
        with suppress(AgenArcError):
            charge(object(), 8)
        answer = charge(object(), 7)
    assert answer == "paid"


def test_a_tools_own_traffic_and_credentials_stay_off_the_tape(upstream, tape_path):
    @taped
    def fetch(api_key):
        return httpx.get(f"{upstream.url}/page").text

    for mode, key in ((record, "hunter2"), (play, "dummy")):
        with mode(tape_path, allow_hosts=[]) as player:
            assert fetch(key) == "got /page"
        assert len(player.calls) == 1
    assert "hunter2" not in tape_path.read_text()


def test_a_result_that_cannot_be_stored_fails_the_recording(tape_path):
    tool = taped(lambda: object(), name="odd")
    with (
        pytest.raises(LedgerError, match="would not be the same"),
        record(tape_path),
        suppress(AgenArcError),
    ):
        tool()
    assert not tape_path.exists()


def test_a_tape_cannot_make_a_tool_build_any_class(write_tape):
    tape = write_tape("{tool: t, returns: {$type: 'subprocess:Popen', value: [x]}}")
    with play(tape), pytest.raises(AgenArcError, match="subprocess:Popen"):
        taped(lambda: None, name="t")()


def test_methods_of_different_classes_are_different_tools(tape_path):
    class Users:
        @taped
        def get(self, number):
            return "a user"

    class Orders:
        @taped
        def get(self, number):
            return "an order"

    with record(tape_path):
        Users().get(1), Orders().get(1)
    with play(tape_path):
        assert (Orders().get(1), Users().get(1)) == ("an order", "a user")
