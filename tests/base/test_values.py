import json
from dataclasses import dataclass
from datetime import date

import pytest

from agenarc._base.values import as_data, as_json_data, as_text, nested_too_deeply


@dataclass
class Order:
    day: date
    label: bytes
    _note: str = "private"


def test_a_case_sees_an_objects_fields_and_a_run_prints_it_as_text():
    order = Order(date(2026, 1, 2), b"a")
    assert as_data({1: (order,)}) == {"1": [{"day": "2026-01-02", "label": "a"}]}
    printed = as_json_data({1: (order, b"a", float("nan"))})
    assert printed == {"1": [str(order), "b'a'", "nan"]}


def test_a_set_as_text_has_one_order():
    assert as_text({"é": {"b", 10, "a", 9}}) == '{"é": [9, 10, "a", "b"]}'


@pytest.mark.parametrize(("text", "is_too_deep"), [('[1, {"a": 2}]', False), ('[{"a": []}]', True)])
def test_the_depth_limit_counts_lists_and_objects(text, is_too_deep):
    assert nested_too_deeply(json.loads(text), 2) is is_too_deep
