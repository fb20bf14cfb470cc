import os
import signal
from urllib.parse import urlsplit

import pytest
import redis

from agenarc.lab.checks import Unmet
from agenarc.lab.components import POSTGRES_VARIABLE, REDIS_VARIABLE
from agenarc.lab.components.postgres import PostgresDatabase, postgres_database, postgres_server
from agenarc.lab.components.redis import redis_key_space, redis_server
from tests.course.conftest import require, wait_for
from tests.support import ROOT, python_in_fork

NEEDY_CHECKS = """
import time
from pathlib import Path
from agenarc.lab.components.bubblewrap import bubblewrap
from agenarc.lab.components.postgres import postgres_database
from agenarc.lab.components.redis import redis_key_space

def test_plain(evidence): evidence("ran")
def test_postgres(lab, evidence): evidence(str(lab.require(postgres_database()).value("SELECT 1")))
def test_redis(lab, evidence): evidence(str(lab.require(redis_key_space()).keys()))
def test_sandbox(lab, evidence): lab.require(bubblewrap()); evidence("ran")
"""


@pytest.fixture(autouse=True)
def no_servers_of_the_developers(monkeypatch):
    for name in (POSTGRES_VARIABLE, REDIS_VARIABLE):
        monkeypatch.delenv(name, raising=False)


def needy_lab(learner, more=""):
    app = ROOT / "labs/g1/greeter.agrc"
    about = f"{{id: needy, title: Needy, role: r, xp: 1, minutes: 1, app: '{app}'}}"
    (learner.folder / "lab.yaml").write_text(about)
    (learner.folder / "needy.tape.yaml").write_text("turns: []")
    (learner.folder / "checks.py").write_text(NEEDY_CHECKS + more)
    return "."


def test_what_is_missing_is_skipped_with_its_install_command(learner):
    code, output, verdicts = learner.verdicts(needy_lab(learner), PATH=str(learner.folder))
    assert (code, list(verdicts.values())) == (2, ["passed", "skipped", "skipped", "skipped"])
    for package in ("postgresql", "redis-server", "bubblewrap"):
        assert f"sudo apt-get install {package}" in output
    assert "No pass code" in output


@pytest.mark.parametrize(
    ("arguments", "exit_code"), [(["all"], 0), (["all", "--strict"], 2), (["all", "needy"], 2)]
)
def test_all_judges_the_rest_unless_strict_or_asked_for_by_name(learner, arguments, exit_code):
    (learner.folder / "needy").symlink_to(needy_lab(learner))
    script = (
        "import pathlib, agenarc.cli, agenarc.lab.catalog as c;"
        "c.bundled_folders = lambda: [pathlib.Path('needy')]; agenarc.cli.main()"
    )
    nothing = {"PATH": learner.folder}
    done = python_in_fork("-c", script, "lab", "run", *arguments, cwd=learner.folder, env=nothing)
    assert (done.returncode, "1 passed, 3 skipped" in done.stdout) == (exit_code, True)


@pytest.mark.server
def test_on_given_servers_the_labs_remove_only_what_they_made(learner):
    require("postgresql", "redis")
    with postgres_server() as postgres_url, redis_server() as redis_url:
        server, client = PostgresDatabase(postgres_url), redis.Redis.from_url(redis_url)
        server.value("CREATE TABLE messages AS SELECT 'theirs' AS text")
        client.set("agentscope:theirs", "kept")
        names = "SELECT array_agg(datname ORDER BY datname) FROM pg_database"
        databases = server.value(names)
        given = {POSTGRES_VARIABLE: postgres_url, REDIS_VARIABLE: redis_url}
        # With no programs to be found, nothing but the given servers can be used.
        code, output = learner("run", "c2", "c6", PATH=str(learner.folder), **given)
        assert code == 0, output
        assert server.value(names) == databases
        assert server.value("SELECT array_agg(text) FROM messages") == ["theirs"]
        assert client.keys() == [b"agentscope:theirs"]
    assert learner.leftovers() == []


@pytest.mark.parametrize(
    ("need", "variable", "server", "component"),
    [
        ("postgresql", POSTGRES_VARIABLE, postgres_server, postgres_database),
        ("redis", REDIS_VARIABLE, redis_server, redis_key_space),
    ],
)
@pytest.mark.server
def test_a_bad_url_is_named_without_its_password(monkeypatch, need, variable, server, component):
    require(need)
    with server() as url:
        for password, reason in (("wrong-hunter2", "cannot be used"), ("hunter2/#", "Percent")):
            monkeypatch.setenv(variable, url.replace(urlsplit(url).password, password))
            with pytest.raises(Unmet, match=reason) as refused, component():
                pass
            assert variable in str(refused.value)
            assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.server
def test_servers_stop_when_the_command_is_ended(learner, ending):
    require("postgresql", "redis", "bubblewrap")
    waits = "def test_waits(): Path('waiting').touch(); time.sleep(600)"
    with learner.start("run", needy_lab(learner, waits)) as run:
        try:
            wait_for((learner.folder / "waiting").exists)
            assert {"postgres", "redis-server"} <= set(learner.processes())
        finally:
            run.send_signal(ending)
    wait_for(lambda: not learner.leftovers())


@pytest.mark.server
def test_ctrl_c_twice_with_replicas_running_leaves_nothing(learner):
    require("redis")
    with learner.start("run", "c6", "g1") as run:
        try:
            next(line for line in run.stdout if "Status (redis)" in line)
            assert "redis-server" in learner.processes()
        finally:
            os.killpg(run.pid, signal.SIGINT)  # as a terminal does
            os.killpg(run.pid, signal.SIGINT)
        output = run.stdout.read()
    assert (run.returncode, learner.leftovers()) == (130, [])
    assert "Traceback" not in output
    assert "Lab G1" not in output
