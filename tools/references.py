"""Writes the command and API references, and checks the list of environment variables.

    python tools/references.py            # after changing a command, an option or a public name
    python tools/references.py --check    # writes nothing, and exits 1 if a page is out of date

The API and the variables are read from the source's text, so that neither the version of Python
nor the installed extras change the result.
"""

import argparse
import ast
import difflib
import inspect
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import typer

from agenarc.cli import _root

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "docs/reference"
NOTICE = """<!-- Written by tools/references.py. Change the source, and run it again. -->
<!-- fmt:off -->"""

PUBLIC_MODULES = """
    agenarc agenarc.tape agenarc.cases agenarc.reports
    agenarc.service agenarc.service.events
    agenarc.runtime agenarc.runtime.events agenarc.engine.events agenarc.engine.state
    agenarc.operators.operator agenarc.protocol.schema
    agenarc.plugins.event_plugin agenarc.plugins.listing
    agenarc.lab agenarc.lab.checks agenarc.lab.mutants agenarc.lab.components.postgres
    agenarc.lab.components.redis agenarc.lab.components.bubblewrap
    agenarc.config agenarc.documents agenarc.errors
""".split()  # noqa: SIM905

SHAPED_LIKE_A_VARIABLE = re.compile(r"(?=.*[A-Z])[A-Z*][A-Z\d*]*(_[A-Z\d*]+)+|PYTHON[A-Z]+")
# Texts in the source that have the shape of a variable's name, and are something else.
NOT_VARIABLES = {
    *("EXTERNAL_EXECUTION_RESULT", "TEXT_BLOCK_DELTA", "USER_CONFIRM_RESULT"),  # AgentScope's
    *("DEADLINE_EXCEEDED", "INVALID_ARGUMENT", "MALFORMED_FUNCTION_CALL", "MAX_TOKENS"),  # Gemini's
    *("NOT_FOUND", "OUTCOME_OK", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED"),
    *("EXTENDED_ARG", "FOR_ITER", "TYPE_CHECKING", "AF_NETLINK", "AF_UNIX"),  # Python's
    *("CHILD_OF", "STATUS_CODE_ERROR"),  # in traces
}


def page(title: str, introduction: str, sections: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", NOTICE, introduction, *sections]) + "\n"


def table(headings: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = [" | ".join(" ".join(c.split()).replace("|", r"\|") for c in row) for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---|---|", *(f"| {x} |" for x in lines)])


def link(heading: str) -> str:
    return f"[`{heading}`](#{heading.replace('.', '').replace(' ', '-')})"


def first_line(text: str | None) -> str:
    return (text or "").strip().partition("\n\n")[0]


# Commands


def commands_page() -> str:
    commands = dict(commands_under("agenarc", typer.main.get_command(_root)))
    index = [(link(name), first_line(command.help)) for name, command in commands.items()]
    return page(
        "Commands",
        "Every command takes `-h` or `--help`. It exits 0 if it passed, 1 if it ran and failed, "
        "and 2 if it could not run.\n`python lab.py ...` is `agenarc lab ...`. "
        "The options that AgenArc adds to [pytest](#pytest) are at the end.",
        [
            table(("Command", "Does"), index),
            *(command_section(name, command) for name, command in commands.items()),
            "## pytest",
            table(("Option", "Meaning"), pytest_options()),
        ],
    )


def commands_under(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    yield name, command
    for child in sorted(command.list_commands(None)) if is_group(command) else ():
        yield from commands_under(f"{name} {child}", command.get_command(None, child))


def is_group(command: Any) -> bool:
    return hasattr(command, "list_commands")


def command_section(name: str, command: Any) -> str:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    arguments = [usage_of(each) for each in shown if each.param_type_name == "argument"]
    options = ["[OPTIONS]"] * (len(shown) > len(arguments))
    usage = " ".join([name, *options, *arguments, *["COMMAND"] * is_group(command)])
    parts = [f"## {name}", f"```text\n{usage}\n```", inspect.cleandoc(command.help or "")]
    if rows := [(f"`{usage_of(each)}`", meaning_of(each)) for each in shown]:
        parts.append(table(("Parameter", "Meaning"), rows))
    return "\n\n".join(filter(None, parts))


def usage_of(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        value = value.strip("[]").removesuffix("...") + "..." * (parameter.nargs == -1)
        return value if parameter.required else f"[{value}]"
    if isinstance(parameter.default, Enum):
        value = "|".join(choice.value for choice in type(parameter.default))
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {value}"


def meaning_of(parameter: Any) -> str:
    facts = [parameter.help or ""]
    if parameter.required and parameter.param_type_name == "option":
        facts.append("Required.")
    if parameter.default not in (None, "", (), []) and not isinstance(parameter.default, bool):
        facts.append(f"Default: `{getattr(parameter.default, 'value', parameter.default)}`.")
    if parameter.multiple:
        facts.append("May be repeated.")
    if parameter.envvar:
        facts.append(f"Also read from `{parameter.envvar}`.")
    return " ".join(facts)


def pytest_options() -> list[tuple[str, str]]:
    """Lets each of the project's pytest plugins declare its options, and notes them."""
    rows = []

    def addoption(*names: str, help: str, **settings: Any) -> None:
        value = settings.get("metavar") or "|".join(settings.get("choices", ()))
        if help != argparse.SUPPRESS:
            rows.append((f"`{', '.join(names)} {value}".strip() + "`", help))

    def addini(name: str, help: str, **_: Any) -> None:
        rows.append((f"`{name}`, in the ini file", help))

    parser = SimpleNamespace(addoption=addoption, addini=addini, getgroup=lambda *_: parser)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for module in project["entry-points"]["pytest11"].values():
        import_module(module).pytest_addoption(parser)
    return [(option, f"{meaning[0].upper()}{meaning[1:]}.") for option, meaning in rows]


# The API


class Source:
    """One module's text, and the statements that define or import its names."""

    def __init__(self, text: str) -> None:
        self.lines = text.splitlines()
        self.tree = ast.parse(text)
        self.body = [
            statement
            for top in self.tree.body
            for statement in (top.body if isinstance(top, ast.If) else [top])
        ]

    @cached_property
    def texts(self) -> set[str]:
        return texts_in(ast.walk(self.tree))

    def exported(self) -> list[str]:
        for statement in self.body:
            if name_of(statement) == "__all__":
                return list(ast.literal_eval(statement.value))
        return [name for name in map(name_of, self.body) if name and not name.startswith("_")]

    def text_of(self, node: ast.stmt) -> str:
        """A definition's head or a whole assignment, as it is written but for its comments."""
        if hasattr(node, "body"):
            first = min(n.lineno for n in [node.body[0], *decorators_of(node.body[0])])
            lines = self.lines[node.lineno - 1 : max(first - 1, node.lineno)]
            indent = " " * node.col_offset
            lines[:0] = [f"{indent}@{name}" for name in telling_decorators(node)]
        else:
            lines = self.lines[node.lineno - 1 : node.end_lineno]
        kept = (re.sub(r"(^\s*|  )# .*", "", line) for line in lines)
        return "\n".join(line for line in kept if line.strip()).removesuffix(" ...")


@cache
def source_at(path: Path) -> Source:
    return Source(path.read_text("utf-8"))


def source_of(module: str) -> Source:
    path = ROOT.joinpath(*module.split("."))
    return source_at(path / "__init__.py" if path.is_dir() else path.with_suffix(".py"))


def name_of(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def decorators_of(statement: ast.stmt) -> list[ast.expr]:
    return getattr(statement, "decorator_list", [])


def telling_decorators(statement: ast.stmt) -> list[str]:
    """The decorators that change how a thing is called."""
    names = [ast.unparse(each).partition("(")[0] for each in decorators_of(statement)]
    telling = r"(async)?contextmanager|(class|static|abstract)method|property|dataclass"
    names = [name.removeprefix("cached_") for name in names]
    return [name for name in names if re.fullmatch(telling, name)]


def docstring_of(statement: ast.stmt, siblings: list[ast.stmt]) -> str:
    """A definition's docstring, or the text that stands under an assignment."""
    if hasattr(statement, "body"):
        return ast.get_docstring(statement) or ""
    match siblings[siblings.index(statement) + 1 :]:
        case [ast.Expr(value=ast.Constant(value=str(text))), *_]:
            return inspect.cleandoc(text)
    return ""


def definition_of(module: str, name: str) -> tuple[Source, ast.stmt]:
    """Follows imports to where the name is defined. Of overloads, the last is the real one."""
    source = source_of(module)
    for statement in reversed(source.body):
        if name_of(statement) == name:
            return source, statement
        for alias in statement.names if isinstance(statement, ast.ImportFrom) else ():
            if name == (alias.asname or alias.name):
                return definition_of(statement.module, alias.name)
    raise LookupError(f"{module} exports {name}, but neither defines nor imports it.")


def members_of(source: Source, cls: ast.ClassDef) -> Iterator[str]:
    """A class's public fields, attributes and methods, each with its docstring."""

    def described(text: str, statement: ast.stmt, siblings: list[ast.stmt]) -> str:
        indent = " " * (8 if hasattr(statement, "body") else 4)
        if not (docstring := docstring_of(statement, siblings)):
            return text + " ..." * hasattr(statement, "body")
        closing = '\n"""' if "\n" in docstring else '"""'
        lines = f'"""{docstring}{closing}'.splitlines()
        return "\n".join([text, *((indent + line).rstrip() for line in lines)])

    for statement in cls.body:
        name = name_of(statement)
        is_private = name.startswith("_") and name not in ("__init__", "__call__")
        is_validator = any("validator" in ast.unparse(each) for each in decorators_of(statement))
        if name in ("", "model_config") or is_private or is_validator:
            continue
        yield described(source.text_of(statement), statement, cls.body)
        for line in statement.body if name == "__init__" else ():
            if isinstance(line, ast.Assign | ast.AnnAssign):
                target = source.text_of(line).strip().partition(" = ")[0]
                is_described = isinstance(line, ast.AnnAssign) or docstring_of(line, statement.body)
                if is_described and re.match(r"self\.[a-z]", target):
                    yield described("    " + target.removeprefix("self."), line, statement.body)


def api_entry(name: str, source: Source, statement: ast.stmt) -> str:
    code = source.text_of(statement)
    members = list(members_of(source, statement)) if isinstance(statement, ast.ClassDef) else []
    code = "\n".join([code, *members]) if members else code.removesuffix(":")
    parts = [f"### {name}", prose(docstring_of(statement, source.body)), f"```python\n{code}\n```"]
    return "\n\n".join(filter(None, parts))


def prose(docstring: str) -> str:
    """A docstring as Markdown. A later paragraph that is laid out with spaces stays as it is."""
    return "\n\n".join(
        f"```text\n{text}\n```" if number and re.search(r"^ |\S  +\S", text, re.M) else text
        for number, text in enumerate(docstring.split("\n\n"))
    )


def api_page() -> str:
    index, sections, first_seen_in = [], [], {}
    for module in PUBLIC_MODULES:
        docstring = ast.get_docstring(source_of(module).tree) or ""
        index.append((link(module), first_line(docstring)))
        entries, repeated = [], {}
        for name in sorted(source_of(module).exported(), key=str.lower):
            source, statement = definition_of(module, name)
            if (earlier := first_seen_in.setdefault(statement, module)) == module:
                entries.append(api_entry(name, source, statement))
            else:
                repeated.setdefault(earlier, []).append(f"`{name}`")
        also = [
            f"Also here, and described under {link(m)}: {', '.join(names)}."
            for m, names in repeated.items()
        ]
        sections += filter(None, [f"## {module}", prose(docstring), *also, *entries])
    return page(
        "Python API",
        "These are the modules to import from, and the names that each offers. "
        "Any other module may change in any release.",
        [table(("Module", "Holds"), index), *sections],
    )


# Environment variables


@cache
def variables_in(source: Source) -> set[str]:
    """The variables that a module names. A `*` stands for a part that is worked out as it runs.

    A name is any text shaped like one, and any other text that is looked up in the environment.
    """
    nodes = list(ast.walk(source.tree))
    templates = [node for node in nodes if isinstance(node, ast.JoinedStr)]
    texts = texts_in(set(nodes) - {part for template in templates for part in template.values})
    texts |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    for template in templates:
        texts.add("".join(p.value if isinstance(p, ast.Constant) else "*" for p in template.values))
    found = set(filter(SHAPED_LIKE_A_VARIABLE.fullmatch, texts))

    constants = {name_of(s): s.value for s in source.body if isinstance(s, ast.Assign)}
    for key in filter(None, map(environment_key, nodes)):
        key = constants.get(key.id, key) if isinstance(key, ast.Name) else key
        found |= texts_in(getattr(key, "elts", [key]))
    return found - NOT_VARIABLES - texts_in(getattr(constants.get("__all__"), "elts", []))


def environment_key(node: ast.AST) -> ast.expr | None:
    """What this node looks up in the environment, if it does: a name, or a tuple of names."""
    match node:
        case ast.keyword(arg="envvar", value=key):
            return key
        case (
            ast.Call(func=ast.Name(id="map"), args=[reader, key])
            | ast.Call(func=reader, args=[key, *_])
            | ast.Subscript(value=reader, slice=key)
            | ast.Compare(left=key, comparators=[reader])
        ):
            parts = (reader, getattr(reader, "value", None))
            spelled = {getattr(part, "attr", None) or getattr(part, "id", None) for part in parts}
            return key if spelled & {"environ", "getenv"} else None
    return None


def texts_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def variable_problems(text: str, sources: dict[str, Source]) -> list[str]:
    """How the first column of the page's tables differs from what the sources name."""
    listed = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", text, re.M))))
    problems, known = [], set()
    for file, source in sources.items():
        names, texts = variables_in(source), source.texts
        # A `*` may be filled with any word that its module holds, or with the page's NAME.
        lists = (text.split() for text in texts if text.isidentifier() or text.isupper())
        word = "|".join(["NAME", *(re.escape(one.upper()) for words in lists for one in words)])
        filled = set()
        for template in sorted(name for name in names if "*" in name):
            matches = {
                each for each in listed if re.fullmatch(template.replace("*", f"({word})"), each)
            }
            if not matches:
                problems.append(f"{file} names {template}, which environment.md lacks.")
            filled |= matches
        for name in sorted(name for name in names - listed if "*" not in name):
            if not any(f"_{name}_" in f"_{each}_" for each in filled):
                problems.append(f"{file} names {name}, which environment.md lacks.")
        known |= names | texts | filled
    for name in sorted(listed - known):
        problems.append(f"environment.md lists {name}, which the source does not name.")
    return problems


def product_sources() -> dict[str, Source]:
    paths = sorted([*ROOT.glob("agenarc/**/*.py"), ROOT / "lab.py"])
    return {path.relative_to(ROOT).as_posix(): source_at(path) for path in paths}


def main(arguments: list[str], folder: Path = PAGES) -> int:
    parser = argparse.ArgumentParser(description=first_line(__doc__))
    parser.add_argument("--check", action="store_true", help="write nothing, and only compare")
    only_checks = parser.parse_args(arguments).check
    problems = variable_problems((folder / "environment.md").read_text("utf-8"), product_sources())
    for name, text in {"commands.md": commands_page(), "api.md": api_page()}.items():
        path = folder / name
        if not only_checks:
            path.write_text(text, "utf-8", newline="\n")
        elif text != (old := path.read_text("utf-8") if path.exists() else ""):
            changes = difflib.unified_diff(old.splitlines(), text.splitlines(), n=0, lineterm="")
            problems += [
                f"{name} is out of date. Run: python tools/references.py",
                *list(changes)[2:22],
            ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
