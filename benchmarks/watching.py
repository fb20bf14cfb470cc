"""A rerun under `lab run --watch`, beside the cold command.

    python benchmarks/watching.py

A rerun is timed from the save of the agent's file to the run's last line, so noticing it counts.
"""

import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from cases import AGENT
from tabulate import tabulate
from timing import compile_package, verdict

TARGET = 0.25
ROUNDS = 9
C1 = Path(__file__).resolve().parents[1] / "labs" / "c1" / "assembly.py"
LAB = [sys.executable, "-m", "agenarc", "lab"]
CASE = """
version: 1
target: {python: "agent:run"}
tape: {turns: [{say: Hello}]}
steps: [{chat: Hi, expect: {reply: Hello}}]
"""


def read_until(watch: "subprocess.Popen[str]", words: str) -> None:
    assert watch.stdout
    for line in watch.stdout:
        if words in line:
            return
        if line.startswith("Waiting"):
            break
    sys.exit(f"The run ended without '{words}'.")


def seconds_of(arguments: list[str], saved: Path, passed: str) -> tuple[float, float]:
    """Gives the medians of the cold command and of a rerun, which take turns."""
    command, cold, warm = [*LAB, "run", *arguments], [], []
    with subprocess.Popen([*command, "--watch"], stdout=subprocess.PIPE, text=True) as watch:
        try:
            read_until(watch, "Waiting")
            for number in range(ROUNDS):
                start = time.perf_counter()
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                cold.append(time.perf_counter() - start)
                start = time.perf_counter()
                saved.write_text(f"{saved.read_text()}\nEDITS = {number}\n")
                read_until(watch, passed)
                warm.append(time.perf_counter() - start)
                read_until(watch, "Waiting")
        finally:
            watch.send_signal(signal.SIGINT)
    return statistics.median(cold), statistics.median(warm)


def main() -> None:
    compile_package()
    seconds = {}
    with TemporaryDirectory() as folder, chdir(folder):
        Path("agent.py").write_text(AGENT)
        Path("one.case.yaml").write_text(CASE)
        seconds["one Python case"] = seconds_of(["one.case.yaml"], Path("agent.py"), "100%. 1 call")
        assembly = Path(shutil.copy(C1, "assembly.py"))
        seconds["c1"] = seconds_of(["c1", "--app", "assembly.py:build"], assembly, "Pass code:")
    rows = [
        (name, cold, warm, warm / cold, TARGET, verdict(warm / cold <= TARGET))
        for name, (cold, warm) in seconds.items()
    ]
    print(tabulate(rows, headers=("work", "cold", "rerun", "ratio", "target", ""), floatfmt=".2f"))


if __name__ == "__main__":
    main()
