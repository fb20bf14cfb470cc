import shutil
from pathlib import Path

import pytest

from agenarc._base.process.seccomp import CannotFilter, filter_this_thread
from tests.cases.conftest import Suite
from tests.support import run_python

_PROBE = f"from {CannotFilter.__module__} import *; {filter_this_thread.__name__}()"


@pytest.fixture(autouse=True)
def as_users_start_them(cold_workers):
    """The seal has to catch libraries that are imported after it is in place."""


@pytest.fixture(scope="session")
def kernel():
    if run_python("-c", _PROBE).returncode:
        pytest.skip("seccomp's user notification is not available here")


@pytest.fixture
def suite(tmp_path):
    suite = Suite(tmp_path)
    shutil.copy(Path(__file__).with_name("agents.py"), tmp_path)
    return suite
