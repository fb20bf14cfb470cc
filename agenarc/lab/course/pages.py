"""The course as static pages. Each holds its own style and script, and loads nothing."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from agenarc._base.documents import write_atomically
from agenarc.errors import FileError
from agenarc.lab.catalog import Lab
from agenarc.lab.course.lesson import Lesson, Text, assertions_of, read_lesson
from agenarc.lab.course.starter import solution_files, starter_files, without_markers

_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "escape"])
_LEXERS = {".py": "python", ".json": "json"}
_GENERATOR = '<meta name="generator" content="AgenArc">'
# YAML folds a line break into a space, which Chinese does not want.
_FOLD = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")


@dataclass(frozen=True)
class Entry:
    lab: Lab
    lesson: Lesson

    @property
    def title(self) -> Text:
        return Text(en=self.lab.about.title, zh=self.lesson.zh.title)

    @property
    def role(self) -> Text:
        return Text(en=self.lab.about.role, zh=self.lesson.zh.role)


def build_pages(labs: list[Lab], folder: Path, command: str) -> None:
    """`command` is what the reader types in place of `agenarc lab`."""
    entries = [Entry(lab, read_lesson(lab)) for lab in labs]
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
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
        lesson = templates.get_template("lesson.html")
        pages[entry.lab.id] = lesson.render(following=following, **_lesson_values(entry, command))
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
