"""Importing AgentScope, which is optional."""

from importlib import import_module

from agenarc.errors import MissingExtra


def import_agentscope() -> None:
    try:
        for module in ("agentscope.app", "aiosqlite", "sqlalchemy"):
            import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs the agentscope extra ({error}). In a clone of AgenArc, run: "
            'pip install ".[agentscope]"'
        ) from error
