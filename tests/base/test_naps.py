import sys

import pytest

from tests.support import run_python

# Until its child has opened the pipe, the thread waits as it would for the disk: in state D.
WAITS_UNINTERRUPTIBLY = """
import ctypes, os, pathlib, sys, threading, time
from agenarc._base.rest.naps import naps_of_others

def wait_for(state):
    while f"State:\\t{state}" not in status.read_text():
        time.sleep(0.001)

def spawn():
    arguments = (ctypes.c_char_p * 2)(b"true", None)
    libc.posix_spawnp(ctypes.byref(ctypes.c_int()), b"true", actions, None, arguments, None)
    threading.Event().wait()

os.mkfifo(pipe := sys.argv[1])
libc, actions = ctypes.CDLL(None), ctypes.create_string_buffer(256)
libc.posix_spawn_file_actions_init(actions)
libc.posix_spawn_file_actions_addopen(actions, 0, pipe.encode(), os.O_RDONLY, 0)
(thread := threading.Thread(target=spawn, daemon=True)).start()
status = pathlib.Path(f"/proc/self/task/{thread.native_id}/status")
wait_for("D")
print(naps_of_others())
open(pipe, "w").close()
while (naps := naps_of_others()) is None:
    time.sleep(0.001)
print(len(naps))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_thread_that_waits_for_the_disk_is_at_work(tmp_path):
    done = run_python("-c", WAITS_UNINTERRUPTIBLY, tmp_path / "pipe")
    assert done.stdout.split() == ["None", "1"], done.stderr
