"""Timing whole commands side by side."""

import compileall
import statistics
import subprocess
import time
from pathlib import Path


def compile_package() -> None:
    """As an install would. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set."""
    compileall.compile_dir(Path(__file__).parents[1] / "agenarc", quiet=1)


def median_seconds(commands: dict[str, list[str]], rounds: int) -> dict[str, float]:
    """Rounds take the commands in turn, so a busy moment slows them all. Round one warms up."""
    compile_package()
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
