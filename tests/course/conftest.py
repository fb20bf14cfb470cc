import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from agenarc.lab.checks import Unmet
from agenarc.lab.components.bubblewrap import bubblewrap
from tests.support import ROOT, agenarc_in_fork, agenarc_in_process
from tests.warm import run_in_fork

PATIENCE = 600
FOR_SERVICES = (
    "agenarc.lab.stage.service",
    "agentscope.app.storage._sql",
    "apscheduler.schedulers.asyncio",
    "opentelemetry.sdk.trace",
    "redis.asyncio",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.ext.asyncio",
)


def lab_with_agentscope(*args, cwd):
    """Runs `agenarc lab` in a fork, so that the tests share one import of AgentScope."""
    arguments = ["-m", "agenarc", "lab", *map(str, args)]
    return run_in_fork(arguments, cwd, dict(os.environ), FOR_SERVICES)


def wait_for(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.02)


def require(*needs):
    programs = {"postgresql": "psql", "redis": "redis-server", "bubblewrap": "bwrap"}
    for need in needs:
        if not shutil.which(programs[need]):
            pytest.skip(f"Run `sudo apt-get install {need.replace('redis', 'redis-server')}`")
    if "bubblewrap" in needs:
        try:
            with bubblewrap():
                pass
        except Unmet as reason:
            pytest.skip(str(reason))


class Learner:
    """Runs `lab.py` in a folder, with a temporary folder that nothing else uses."""

    def __init__(self, folder, temporary, starts_servers):
        self.folder, self.temporary, self.starts_servers = folder, temporary, starts_servers

    def start(self, *args, **variables):
        return subprocess.Popen(
            [sys.executable, ROOT / "lab.py", *map(str, args)],
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.temporary)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def __call__(self, *args, **variables):
        """The exit code and the output. What grades nothing needs no process of its own."""
        if args[0] in ("list", "start", "open"):
            done = agenarc_in_process("lab", *args, cwd=self.folder, env=variables)
            return done.returncode, done.stdout + done.stderr
        if not self.starts_servers:
            variables = {"TMPDIR": self.temporary} | variables
            done = agenarc_in_fork("lab", *args, cwd=self.folder, env=variables)
            return done.returncode, done.stdout + done.stderr
        with self.start(*args, **variables) as process:
            try:
                output = process.communicate(timeout=PATIENCE)[0]
            finally:
                process.kill()
        return process.returncode, output

    def verdicts(self, *args, **variables):
        code, output = self("run", *args, "--json", "report.json", **variables)
        checks = json.loads((self.folder / "report.json").read_text())["checks"]
        return code, output, {check["id"]: check["verdict"] for check in checks}

    def pass_code(self, *args):
        code, output = self("run", *args)
        assert code == 0, output
        return re.search(r"Pass code: (\S+)", output)[1]

    def processes(self):
        """Those that know of the temporary folder, even if they have lost their parent."""
        assert self.starts_servers, "a fork does not show its environment: mark the test `server`"
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                known = [*process.cmdline(), process.cwd(), *process.environ().values()]
                if str(self.temporary) in " ".join(known):
                    found.append(process.name())
        return found

    def leftovers(self):
        return self.processes() + [path.name for path in self.temporary.iterdir()]


@pytest.fixture
def learner(tmp_path, request):
    with tempfile.TemporaryDirectory(prefix="learner-") as name:
        Path(name).chmod(0o755)  # under root, PostgreSQL runs as another account
        yield Learner(tmp_path, Path(name), bool(request.node.get_closest_marker("server")))
