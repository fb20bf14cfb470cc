import compileall
import gc
import os
import re
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import trustme
from hypothesis import HealthCheck, settings

from agenarc._base.paths import PACKAGE
from agenarc._base.process.group import ChildProcess
from agenarc.cases.run import launch
from tests.upstream import Upstream
from tests.warm_workers import FOR_SERVICES, start_worker

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

QUICK = "not (browser or server or wheel)"
MARKED_FILE = re.compile(rb"^pytestmark = \[?\s*pytest\.mark\.(?:browser|server|wheel)\b", re.M)
KEPT_VARIABLES = {
    *("AGENARC_CASSETTES", "AGENARC_TAU_BENCH", "AGENARC_TRACES"),
    *("AGENARC_POSTGRES_URL", "AGENARC_REDIS_URL"),
}


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Under PYTHONDONTWRITEBYTECODE, each of the tests' many interpreters would compile it anew.
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(PACKAGE, quiet=2)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait."""
    return (os.cpu_count() or 1) + 1


def pytest_ignore_collect(collection_path, config):
    """The quick tests need not import what only marked files do, such as AgentScope."""
    if config.option.markexpr == QUICK:
        is_tests = collection_path.match("test_*.py")
        files = [collection_path] if is_tests else list(collection_path.glob("test_*.py"))
        if files and all(MARKED_FILE.search(file.read_bytes()) for file in files):
            return True
    return None


def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.get_closest_marker, ("browser", "server", "wheel"))):
            item.add_marker(pytest.mark.no_cover)  # most of their work is in other processes
        elif "upstream" in item.fixturenames:
            item.add_marker(pytest.mark.server)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spares the garbage collector the SDKs, which it would walk again and again to no end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def warm_workers():
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr(launch, "ChildProcess", start_worker)
        yield


@pytest.fixture
def cold_workers():
    """Each worker is a new interpreter, for the tests of what it imports and patches, and when."""
    with mock.patch.object(launch, "ChildProcess", ChildProcess):
        yield


@pytest.fixture
def workers_with_agentscope(monkeypatch):
    """For a test of service cases, whose workers would each spend seconds on that import."""
    if launch.ChildProcess is start_worker:
        monkeypatch.setattr(launch, "ChildProcess", partial(start_worker, also=FOR_SERVICES))


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(homes, monkeypatch):
    """Each test has an empty home folder, and none of the developer's providers or keys."""
    folder = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    for name in set(os.environ) - KEPT_VARIABLES:
        if name.startswith(("AGENARC_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    return folder


@pytest.fixture(scope="session")
def one_authority(tmp_path_factory):
    path = tmp_path_factory.mktemp("trust") / "authority.pem"
    trustme.CA().cert_pem.write_to_path(str(path))
    return path


@pytest.fixture(autouse=True)
def small_trust_store(request, one_authority, monkeypatch):
    """Each new HTTP client reads the whole store, and only tests that install need the real one."""
    if not any(map(request.node.get_closest_marker, ("browser", "wheel"))):
        monkeypatch.setenv("SSL_CERT_FILE", str(one_authority))


@pytest.fixture
def write_tape(tmp_path):
    """Writes a tape with these turns, given as YAML lines."""

    def write(*turns, name="test"):
        path = tmp_path / f"{name}.tape.yaml"
        listed = "".join(f"\n  - {turn}" for turn in turns) or " []"
        path.write_text(f"version: 1\nturns:{listed}\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def tape_path(tmp_path):
    return tmp_path / "recorded.tape.yaml"
