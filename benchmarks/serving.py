"""Webhook events from many clients, with a SIGKILL and a restart midway.

python -m benchmarks.serving [EVENTS]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import verdict
from tests.plugins.killing import kill_midway

CLIENTS = 20
# Caches fill during a process's first events. After those, this much growth counts as flat.
WARM_UP_EVENTS = 100
FLAT_MEGABYTES = 5


def main(events: int) -> int:
    with TemporaryDirectory() as folder:
        seen = kill_midway(Path(folder), events, CLIENTS)
    print(f"{events:,} events from {CLIENTS} clients in {seen.seconds:.1f} s")
    print(f"Answers to posts: {dict(seen.answers)}")
    print(f"At the kill: {seen.finished_at_kill:,} finished, {seen.queued_at_kill:,} unfinished")
    print(f"Nodes that ran twice, being under way at the kill: {seen.repeats}")
    checks = {
        f"Accepted {seen.accepted:,}, lost {len(seen.lost)}": seen.accepted == events
        and not seen.lost,
        f"Finished and run again: {len(seen.finished_yet_rerun)}": not seen.finished_yet_rerun,
        f"The conversation counted {seen.total:,}": seen.total == events,
    }
    for name, samples in zip(("Before", "After"), seen.memory, strict=True):
        warm = [megabytes for count, megabytes in samples.items() if count >= WARM_UP_EVENTS]
        line = f"{name} the kill: {warm[0]:.1f} MB once warm, at most {max(warm):.1f} MB"
        checks[line] = max(warm) - warm[0] < FLAT_MEGABYTES
    for line, is_met in checks.items():
        print(f"{line}: {verdict(is_met)}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
