"""A lab's lesson: the words of `lesson.yaml`, and the checks as `checks.py` has them."""

import ast
from string import Template
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from agenarc._base.documents import read_text
from agenarc._base.documents.models import StrictModel, read_model
from agenarc.errors import FileError, did_you_mean
from agenarc.lab.catalog import Lab


class Text(StrictModel):
    """Inline Markdown. Plain text in its place is English, and is shown in both languages."""

    en: str
    zh: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_plain(cls, data: Any) -> Any:
        return {"en": data} if isinstance(data, str) else data


class Block(StrictModel):
    code: str
    about: Text
    """Shown wherever the block is put, unless the slot has more to say."""


class Slot(StrictModel):
    takes: list[str] = Field(min_length=1)
    """The blocks that are right."""
    empty: Text
    wrong: dict[str, Text] = Field(default_factory=dict)
    """What a particular wrong block would do here."""


class Bench(StrictModel):
    result: str
    """Code with `$name` for each slot."""
    blocks: dict[str, Block]
    slots: dict[str, Slot] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, slot in self.slots.items():
            for block in (*slot.takes, *slot.wrong):
                if block not in self.blocks:
                    advice = did_you_mean(block, self.blocks)
                    raise ValueError(f"the slot {name} names no such block as '{block}'.{advice}")
        if set(Template(self.result).get_identifiers()) != set(self.slots):
            raise ValueError(f"result must hold ${', $'.join(self.slots)}, and no other $name")
        return self


class Chinese(StrictModel):
    """For the words that come from `lab.yaml` and `checks.py`."""

    title: str | None = None
    role: str | None = None
    checks: dict[str, str] = Field(default_factory=dict)


class Lesson(StrictModel):
    version: Literal[1] = 1
    zh: Chinese = Field(default_factory=Chinese)
    problem: Text
    bench: Bench | None = None
    reasons: list[Text] = Field(default_factory=list)
    apis: dict[str, Text] = Field(default_factory=dict)
    pitfalls: list[Text] = Field(default_factory=list)
    question: Text
    answer: Text
    """Shown once the pass code has been entered."""


class Assertion(NamedTuple):
    name: str
    claim: Text
    source: str


def read_lesson(lab: Lab) -> Lesson:
    return read_model(lab.folder / "lesson.yaml", Lesson)


def assertions_of(lab: Lab, lesson: Lesson) -> list[Assertion]:
    """Read without running anything, so that pages need none of the lab's requirements."""
    source = read_text(lab.checks_file)
    try:
        top_level = ast.parse(source).body
    except SyntaxError as error:
        raise FileError(lab.checks_file, f"cannot be read: {error.msg}.", error.lineno) from None
    in_classes = [n for node in top_level if isinstance(node, ast.ClassDef) for n in node.body]
    found = []
    for node in sorted([*top_level, *in_classes], key=lambda node: node.lineno):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            name = node.name.removeprefix("test_")
            title, _, more = (ast.get_docstring(node) or name.replace("_", " ")).partition("\n")
            claim = Text(en=f"**{title}** {' '.join(more.split())}", zh=lesson.zh.checks.get(name))
            found.append(Assertion(name, claim, ast.get_source_segment(source, node) or ""))
    if stale := set(lesson.zh.checks) - {assertion.name for assertion in found}:
        raise FileError(lab.folder / "lesson.yaml", f"zh.checks: there is no test_{min(stale)}.")
    return found
