"""Tells whether the other threads of this process have anything to do."""

import threading
from contextlib import suppress
from pathlib import Path

SEAL_THREAD = "seal"
"""The name of the threads that serve a seal, and so do none of the agent's work."""
_THREADS = Path("/proc/self/task")


def naps_of_others() -> list[bytes] | None:
    """Counts how often each other thread has gone to sleep, or gives None if one has work to do.

    A thread that waits for the interpreter's lock looks asleep, but its count keeps rising. One
    that waits for the disk is in the middle of its work, and Linux gives it a state of its own.
    """
    own, naps = str(threading.get_native_id()), []
    for thread in _THREADS.iterdir() if _THREADS.exists() else ():
        with suppress(OSError):
            if thread.name != own:
                status = (thread / "status").read_bytes()
                if b"State:\tR" in status or b"State:\tD" in status:
                    return None
                naps.append(status.partition(b"\nvoluntary_ctxt_switches:")[2])
    return naps
