"""Runs git, for what it knows of tapes and of the files around them."""

import subprocess
from pathlib import Path


def ask_git(folder: Path, *arguments: str) -> bytes | None:
    """Gives what git prints, or None if it fails. Raises OSError if it cannot be run."""
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return None if done.returncode else done.stdout
