"""The `agenarc` command.

Every public module here is one command, and exposes a Typer `app`. A module is loaded only when
its command is wanted, and imports the rest of the product inside its functions, so that start-up
stays quick.
"""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agenarc import __version__
from agenarc.errors import AgenArcError

__all__ = ["main"]


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = typer.main.get_command(import_module(f"{__name__}.{cmd_name}").app)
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


def main(args: list[str] | None = None) -> None:
    """Runs the `agenarc` command with these arguments, or those of the process, and exits."""
    # Any text must be printable: a pipe gets UTF-8, and a terminal escapes what it cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        _root(args, prog_name="agenarc")
    except AgenArcError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
