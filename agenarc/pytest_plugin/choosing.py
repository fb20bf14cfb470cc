"""Chooses among the cases under plain pytest, by AgenArc's options and by `-m`."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from agenarc.cases import Selection
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin.cases import CaseItem


def choose(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leaves only the cases that the options choose, if any is given."""
    option = config.option
    selection = Selection(
        option.case_tag, option.case_variant, option.case_where, take=option.case_take
    )
    if selection == Selection():
        return
    cases = [item for item in items if isinstance(item, CaseItem)]
    try:
        fits = selection.fits([item.case for item in cases])
    except AgenArcError as error:
        raise pytest.UsageError(str(error)) from None
    chosen = dict.fromkeys(item for item, is_chosen in zip(cases, fits, strict=True) if is_chosen)
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


@contextmanager
def tags_as_marks(config: pytest.Config, items: list[pytest.Item]) -> Iterator[None]:
    """Lets `-m` and `-k` see the tags, but only meanwhile: a tag `skip` must not skip its case."""
    marks: dict[str, pytest.Mark] = {}
    lent: list[tuple[pytest.Item, pytest.Mark]] = []
    for item in items:
        for tag in item.case.spec.tags if isinstance(item, CaseItem) else ():
            if tag.startswith("_") or any(sign in tag for sign in ":( "):  # pytest allows none
                continue
            if tag not in marks:
                config.addinivalue_line("markers", f"{tag}: a tag of AgenArc's cases")
                marks[tag] = getattr(pytest.mark, tag).mark
            item.own_markers.append(marks[tag])
            lent.append((item, marks[tag]))
    try:
        yield
    finally:
        for item, mark in lent:
            item.own_markers.remove(mark)
