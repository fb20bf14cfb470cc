import platform
import re
import sys

import pytest

from tests.support import run_python

KERNEL = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
FORKS = """
import mmap, os, pickle, resource
from agenarc._base.process.pages import own_pages, unshare

memory = mmap.mmap(-1, 2000 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
places = range(0, len(memory), 2 * mmap.PAGESIZE)
memory[:: mmap.PAGESIZE] = b"a" * 2000

def in_fork(pages):
    reading, writing = os.pipe()
    if os.fork():
        return pickle.load(os.fdopen(reading, "rb"))
    unshare(pages)
    found, before = set(memory[:: mmap.PAGESIZE]), resource.getrusage(0).ru_minflt
    for place in places:
        memory[place] = ord("b")
    faults = resource.getrusage(0).ru_minflt - before
    os.write(writing, pickle.dumps((own_pages(), faults, found)))
    os._exit(0)

pages, first, _ = in_fork(())
_, second, found = in_fork(pages)
print(first >= 1000, second < 100, bytes(found))
"""


@pytest.mark.skipif(sys.platform != "linux" or KERNEL < [5, 14], reason="needs Linux 5.14")
def test_a_fork_that_has_copied_ahead_is_spared_the_faults_and_sees_no_others_writes():
    done = run_python("-c", FORKS)
    assert done.stdout == "True True b'a'\n", done.stderr
