"""Builds the lesson pages from each lab's `lesson.yaml` and `checks.py`.

A page holds its own style and script, and loads nothing.
"""

import ast
import re
import shlex
from pathlib import Path
from string import Template
from typing import Any, Literal, NamedTuple, Self

from markdown_it import MarkdownIt
from markupsafe import Markup
from pydantic import Field, model_validator
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from agenarc._base.documents import StrictModel, read_model, read_text, write_atomically
from agenarc._base.templates import page_templates
from agenarc.errors import FileError, did_you_mean
from agenarc.lab.catalog import Lab
from agenarc.lab.course.starter import solution_files, starter_files, without_markers

_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "escape"])
_LEXERS = {".py": "python", ".json": "json", ".yaml": "yaml"}
_GENERATOR = '<meta name="generator" content="AgenArc">'
# YAML folds a line break into a space, which Chinese does not want.
_FOLD = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")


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
    """The Chinese for the words that come from `lab.yaml` and `checks.py`."""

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
    """Reads the checks without running them, so that pages need none of the lab's requirements."""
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


class Entry(NamedTuple):
    lab: Lab
    lesson: Lesson
    title: Text
    role: Text


def build_pages(labs: list[Lab], folder: Path, command: str) -> None:
    """Writes an index, and a page for each lab. The reader types `command` for `agenarc lab`."""
    entries = []
    for lab in labs:
        lesson = read_lesson(lab)
        title = Text(en=lab.about.title, zh=lesson.zh.title)
        entries.append(Entry(lab, lesson, title, Text(en=lab.about.role, zh=lesson.zh.role)))
    templates = page_templates(__package__)
    templates.filters |= {"both": _in_both_languages, "code": _highlighted}
    templates.globals |= {
        "t": lambda en, zh: _in_both_languages(Text(en=en, zh=zh)),
        "generator": Markup(_GENERATOR),
        "entries": entries,
        "course": {lab.id: {"xp": lab.about.xp, "hash": lab.about.pass_hash} for lab in labs},
        "command": command,
    }
    pages = {"index": templates.get_template("index.html").render()}
    for entry, following in zip(entries, [*entries[1:], None], strict=True):
        if entry.lab.id in pages:
            raise FileError(entry.lab.folder / "lab.yaml", f"the id '{entry.lab.id}' is taken.")
        layout = templates.get_template("lesson.html")
        pages[entry.lab.id] = layout.render(following=following, **_lesson_values(entry, command))
    files = {folder / f"{name}.html": page for name, page in pages.items()}
    for path in files:
        if path.is_file() and _GENERATOR.encode() not in path.read_bytes():
            raise FileError(path, "is not a lesson page, and was left as it is. Use another --out.")
    for path, page in files.items():
        write_atomically(path, page)


def _lesson_values(entry: Entry, command: str) -> dict[str, object]:
    lab, bench = entry.lab, entry.lesson.bench
    target = lab.id if lab.is_bundled else shlex.quote(str(lab.folder))
    copy = lab.app_at(Path(f"my-{lab.id}") / lab.solution.relative_to(lab.folder))
    exercise = f"{command} start {target} my-{lab.id}\n{command} run {target} --app {copy}"
    return {
        "entry": entry,
        "assertions": assertions_of(lab, entry.lesson),
        "files": {name: without_markers(text) for name, text in solution_files(lab).items()},
        "run": f"{command} run {target}",
        "exercise": exercise if starter_files(lab) else None,
        "result": re.split(r"\$(\w+)", bench.result) if bench else [],  # text, slot, text, ...
    }


def _in_both_languages(text: Text) -> Markup:
    english = Markup(_MARKDOWN.renderInline(text.en))
    if text.zh is None:
        return english
    chinese = Markup(_MARKDOWN.renderInline(_FOLD.sub("", text.zh)))
    return Markup('<span lang="en">{}</span><span lang="zh">{}</span>').format(english, chinese)


def _highlighted(source: str, name: str) -> Markup:
    lexer = get_lexer_by_name(_LEXERS.get(Path(name).suffix, "text"))
    return Markup(highlight(source, lexer, HtmlFormatter(nowrap=True)))
