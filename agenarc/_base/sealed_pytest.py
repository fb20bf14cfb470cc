"""Running pytest so that a user's own settings and plugins cannot change a verdict."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sealed_arguments(scratch: Path, root: Path) -> list[str]:
    unwanted = ("terminal", "cacheprovider", "faulthandler", "logging")
    return [
        f"--config-file={os.devnull}",
        "-Wignore",
        f"--rootdir={root}",
        f"--confcutdir={root}",
        f"--basetemp={scratch / 'tmp'}",
        "--import-mode=importlib",
        "--disable-plugin-autoload",
        *(f"-pno:{plugin}" for plugin in unwanted),
    ]


@contextmanager
def without_pytest_variables() -> Iterator[None]:
    removed = {
        name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PYTEST_")
    }
    try:
        yield
    finally:
        os.environ.update(removed)
