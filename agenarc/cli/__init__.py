"""The `agenarc` command.

A command's module is loaded only when the command is wanted, and imports the rest of the product
inside its functions, so that start-up stays quick.
"""

import atexit
import gc
import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agenarc import __version__
from agenarc.errors import AgenArcError

__all__ = ["main"]

# A command is the function of its name, or a group's Typer `app`, in flows.py or its own module.
_FLOW_COMMANDS = ("info", "pack", "resume", "run", "runs", "serve", "shell", "validate")
_COMMANDS = ("init", "lab", "plugins", "tape", "visualize", *_FLOW_COMMANDS)
# At Python's usual 700, a tenth of a command's start goes on searching its imports for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
# These soon end. An SDK's import makes more objects than this, and frees next to none.
_BRIEF_COMMANDS, _OBJECTS_IN_A_BRIEF_COMMAND = {"resume", "run", "validate"}, 200_000


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(".flows" if cmd_name in _FLOW_COMMANDS else f".{cmd_name}", __name__)
        if (app := getattr(module, "app", None)) is None:
            app = new_app()
            app.command()(getattr(module, cmd_name))
        command = typer.main.get_command(app)
        command.name = cmd_name
        return command


def new_app(**settings: Any) -> typer.Typer:
    """A Typer app with the settings that all commands share."""
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        **settings,
    )


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


_root = new_app(cls=_LazyCommands)


@_root.callback(invoke_without_command=True)
def _agenarc(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Test LLM agents offline, with a tape in place of the model."""
    if version:
        print(f"agenarc {__version__}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        print(ctx.get_help())


def _head_start(words: list[str]) -> AbstractContextManager[None]:
    """Lets a worker load while the command line is parsed, if that seems to run cases.

    A wrong guess costs only a process that is not used.
    """
    if words[:2] != ["lab", "run"] or any(word.startswith(("--tx", "--help")) for word in words):
        return nullcontext()
    from agenarc import cases
    from agenarc._base.paths import CASE_SUFFIXES

    def may_name_cases(word: str) -> bool:
        is_folder = os.path.isdir(word) and not os.path.exists(f"{word}/lab.yaml")  # noqa: PTH110, PTH112
        return is_folder or any(suffix in word for suffix in CASE_SUFFIXES)

    return cases.worker_started_early() if any(map(may_name_cases, words[2:])) else nullcontext()


def main(args: list[str] | None = None) -> None:
    """Runs the `agenarc` command with these arguments, or those of the process, and exits."""
    # Any text must be printable: a pipe gets UTF-8, and a terminal escapes what it cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    # Python's last collection frees only what exit frees anyway, and takes longer than most runs.
    atexit.register(gc.freeze)
    usual, words = gc.get_threshold(), sys.argv[1:] if args is None else args
    is_brief = not _BRIEF_COMMANDS.isdisjoint(words[:1])
    gc.set_threshold(_OBJECTS_IN_A_BRIEF_COMMAND if is_brief else _OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with _head_start(words):
            _root(args, prog_name="agenarc", obj={"owns_process": args is None})
    except AgenArcError as error:
        note(f"error: {error}")
        sys.exit(error.exit_code)
    finally:
        if args is not None:  # else the process ends, and this would set off a collection
            gc.set_threshold(*usual)
