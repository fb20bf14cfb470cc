"""What a lab costs beyond importing the framework that it grades.

python benchmarks/lab_startup.py
"""

import sys
from pathlib import Path

from tabulate import tabulate
from timing import median_seconds, verdict

LAUNCHER = str(Path(__file__).parents[1] / "lab.py")
BASELINE = "import agentscope.app"
TARGETS = {"lab.py run c1": 1.5, "lab.py list": 0.15}

commands = {name: [sys.executable, LAUNCHER, *name.split()[1:]] for name in TARGETS}
seconds = median_seconds({BASELINE: [sys.executable, "-c", BASELINE], **commands}, rounds=9)
rows: list[tuple[object, ...]] = [(BASELINE, seconds[BASELINE], 1)]
for name, target in TARGETS.items():
    ratio = seconds[name] / seconds[BASELINE]
    rows.append((name, seconds[name], ratio, target, verdict(ratio <= target)))
print(tabulate(rows, headers=("command", "seconds", "ratio", "target", ""), floatfmt=".2f"))
