from pathlib import Path
from typing import Any, Literal

import pytest
from pydantic import ValidationError, field_validator
from pydantic_core import PydanticCustomError

from agenarc._base.documents import StrictModel, explain, file_error, parse_model
from agenarc.errors import FileError
from tests.support import run_python

PATH = Path("shop.yaml")


class Item(StrictModel):
    name: str
    size: Literal["small", "large"] = "small"
    price: float | str = 0


class Shop(StrictModel):
    items: list[Item] = []  # noqa: RUF012
    extras: dict[str, Any] = {}  # noqa: RUF012

    @field_validator("extras")
    @classmethod
    def _only_known(cls, extras):
        unknown = PydanticCustomError("extra_forbidden", "unknown key", {"known": ["wrapping"]})
        errors = [{"type": unknown, "loc": (key,), "input": None} for key in extras]
        raise ValidationError.from_exception_data("extras", errors)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("items:\n- name: a\n  sise: b", "3: items[0]: unknown key 'sise'. Did you mean 'size'?"),
        ("\nzzz: 1", "2: unknown key 'zzz'. The keys here are: items, extras."),
        ("extras:\n  wraping: 1", "2: extras: unknown key 'wraping'. Did you mean 'wrapping'?"),
        ("items:\n- size: small", "2: items[0]: the key 'name' is missing. Add it."),
        (
            "items:\n- {name: a, size: medium}",
            "2: items[0].size: expected 'small' or 'large', not 'medium'.",
        ),
        (
            "items:\n- {name: a, size: pa55-w0rd}",
            "2: items[0].size: expected 'small' or 'large'.",
        ),
        (
            "items:\n- {name: a, price: [1]}",
            "2: items[0].price: expected a number or text, not a list.",
        ),
        (
            "items: made-up-key-0123456789",
            "1: items: expected a list, not text. Start each item with '- '.",
        ),
    ],
)
def test_a_mistake_has_its_line_its_place_and_what_was_expected(text, message):
    with pytest.raises(FileError) as caught:
        parse_model(text, PATH, Shop)
    assert str(caught.value) == f"shop.yaml:{message}"


def test_an_error_is_explained_without_its_data_or_model():
    with pytest.raises(ValidationError) as caught:
        Shop.model_validate({"items": [{"nme": "a"}]})
    assert explain(caught.value) == (
        "items[0]: the key 'name' is missing. Add it. items[0]: unknown key 'nme'."
    )


def test_mistakes_come_in_the_order_of_their_lines_and_only_the_first_ten():
    mistakes = [((number,), "wrong.") for number in reversed(range(12))]
    lines = str(file_error(PATH, mistakes, "- a\n" * 12)).splitlines()
    assert lines == [*(f"shop.yaml:{n + 1}: [{n}]: wrong." for n in range(10)), "...and 2 more."]


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import agenarc._base.values", "pydantic_core"),
        ("import agenarc.protocol.bundle, agenarc.config as c; c.get_config()", "yaml"),
    ],
)
def test_a_heavy_library_is_loaded_only_where_it_is_used(statement, unwanted):
    script = f"{statement}; import sys; print(*sys.modules)"
    assert unwanted not in run_python("-c", script, check=True).stdout.split()
