"""One driver for each kind of target."""

from importlib import import_module

from agenarc.cases.targets.base import Driver


def driver_class(kind: str) -> type[Driver]:
    """Loaded late: each brings its own heavy imports."""
    driver: type[Driver] = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Driver")
    return driver
