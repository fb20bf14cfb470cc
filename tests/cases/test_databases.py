import asyncio
import json
import math
import shutil
import sqlite3
from contextlib import closing, contextmanager

import asyncpg
import pytest
from pydantic import ValidationError

from agenarc.cases import Context, Scene, assert_same, differences
from agenarc.cases.checks import read_check
from agenarc.cases.databases.urls import own_database
from agenarc.cases.targets.python import PythonTarget
from agenarc.errors import RunFailed
from agenarc.lab.components.postgres import PostgresDatabase, postgres_server
from agenarc.tape import Player, Tape
from tests.course.conftest import require
from tests.support import ROOT

ORDERS = """
    CREATE TABLE orders (id integer PRIMARY KEY, who text, status text);
    CREATE TABLE tags (name text, seen integer);
    INSERT INTO orders VALUES (7, 'O''Neil', 'paid'), (8, '100%', 'paid');
    INSERT INTO tags VALUES ('a', 1), ('a', 1);
"""
REFUND = "UPDATE orders SET status = 'refunded' WHERE id = 7;"
KINDS = ["sqlite", pytest.param("postgresql", marks=pytest.mark.server)]


@pytest.fixture(scope="module")
def server():
    require("postgresql")
    with postgres_server() as url:
        yield url


class Bench:
    """Runs checks in this process, on a work folder and a database."""

    def __init__(self, work, url=None):
        self.work, self.url = work, url

    @contextmanager
    def connected(self):
        if self.url.startswith("sqlite"):
            with closing(sqlite3.connect(self.work / "shop.db", isolation_level=None)) as database:
                yield database.executescript
            return
        with asyncio.Runner() as runner:
            connection = runner.run(asyncpg.connect(self.url))
            try:
                yield lambda script: runner.run(connection.execute(script))
            finally:
                runner.run(connection.close())

    def execute(self, script):
        with self.connected() as execute:
            execute(script)

    def failures(self, key, written, action=lambda: None, **values):
        work, player = self.work, Player(Tape(), self.work / "tape")
        scene = Scene(work, work, work, player, values, {}, (), None, False, None, lambda: math.inf)
        context = Context(player, PythonTarget(python="a:b").in_scene(scene), values=values)
        check = read_check(key, written)
        context.snapshot = check.before(context)
        action()
        return "\n".join(f"{one.expected}: {one.actual}" for one in check.failures(context))

    def sql(self, query, rows, **values):
        return self.failures("sql", {"url": self.url, "query": query, "rows": rows}, **values)

    def changes(self, script, **rule):
        return self.failures("changes", {"url": self.url, **rule}, lambda: self.execute(script))


@pytest.fixture(params=KINDS)
def shop(request, tmp_path):
    is_file = request.param == "sqlite"
    like = "sqlite:///shop.db" if is_file else request.getfixturevalue("server")
    with own_database(like, tmp_path, "shop") as url:
        (bench := Bench(tmp_path, url)).execute(ORDERS)
        yield bench


def test_sql_binds_values_and_orders_rows_only_if_asked(shop):
    by_name = "select id from orders where who = '{{who}}'"
    assert not shop.sql(by_name, [{"id": 7}], who="O'Neil")
    assert not shop.sql(by_name, [], who="x' or '1' = '1")
    assert not shop.sql("select id from orders where who = {{who}}", [], who="who")
    assert not shop.sql("select who from orders where id = {{id}}", [{"who": "100%"}], id="8")
    assert not shop.sql("select id from orders where id in ({{n}});", [{"id": 8}], n=[8, 9])
    assert not shop.sql("select id from orders", [{"id": 8}, {"id": 7}])
    assert "7" in shop.sql("select id from orders order by id", [{"id": 8}, {"id": 7}])
    with pytest.raises(RunFailed, match="without ORDER BY"):
        shop.sql("select id from orders limit 1", [{"id": 7}])


def test_sql_sees_only_what_is_committed_and_changes_nothing(shop):
    status = "select status from orders where id = 7"
    with shop.connected() as execute:
        execute(f"BEGIN; {REFUND}")
        assert "paid" in shop.sql(status, [{"status": "refunded"}])
    with pytest.raises(RunFailed, match="cannot check"):
        shop.sql("with one as (select 1) delete from orders returning id", [])
    with pytest.raises(RunFailed, match=r"cannot check .*ordres"):
        shop.sql("select * from ordres", [])
    assert not shop.sql(status, [{"status": "paid"}])


def test_changes_names_the_rows_that_differ(shop):
    stray = "DELETE FROM orders WHERE id = 8; INSERT INTO tags VALUES ('a', 1)"
    assert shop.changes(REFUND + stray, may=["orders.7.status"]).splitlines() == [
        "no change in the database but orders.7.status: "
        'orders.8: removed {"id": 8, "who": "100%", "status": "paid"}',
        'tags.#3: added {"name": "a", "seen": 1}',
    ]
    assert "it did not change" in shop.changes(REFUND, must={"orders.7.status": "refunded"})
    lose = "UPDATE orders SET status = 'lost'"
    assert '"refunded" -> "lost"' in shop.changes(lose, must={"orders.7.status": "paid"})
    assert not shop.changes(REFUND + "UPDATE tags SET seen = 2", must=["tags.seen", "orders.7"])
    more = "INSERT INTO orders VALUES (10, 'x', 'new'); UPDATE orders SET who = 'y' WHERE id = 7"
    assert not shop.changes(more, must={"orders": [{"id": 7}, {"id": 10}]})
    assert "extra: added" in shop.changes("CREATE TABLE extra (n integer)", may=[])
    with pytest.raises(RunFailed, match="Did you mean 'orders'"):
        shop.changes("SELECT 1", may=["ordres"])


@pytest.mark.parametrize("query", ["delete from orders", "select 1; drop table orders", ""])
def test_a_query_that_is_not_one_read_is_refused(query):
    with pytest.raises(ValidationError, match="query"):
        read_check("sql", {"url": "sqlite:///a.db", "query": query, "rows": []})


def test_reading_sqlite_leaves_no_file(tmp_path):
    bench = Bench(tmp_path, "sqlite+aiosqlite:///shop.db")
    with pytest.raises(RunFailed, match=r"cannot check .*no such file"):
        bench.sql("select 1", [])
    with pytest.raises(RunFailed, match=r"cannot check .*no such file"):
        bench.failures("changes", {"url": bench.url, "may": []})
    assert list(tmp_path.iterdir()) == []
    bench.execute(f"PRAGMA journal_mode = WAL; {ORDERS}")
    assert not bench.sql("select count(*) as n from orders", [{"n": 2}])
    assert [path.name for path in tmp_path.iterdir()] == ["shop.db"]


def test_changes_of_files(tmp_path):
    def act():
        (tmp_path / "out").mkdir(exist_ok=True)
        (tmp_path / "out/a.txt").write_text("new")
        (tmp_path / "keep.txt").unlink()

    def failures(**rule):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        (tmp_path / "keep.txt").write_text("old")
        return Bench(tmp_path).failures("changes", {"of": "files", **rule}, act)

    assert failures(may=["out/*.txt"]).endswith('"keep.txt": removed "old"')
    assert not failures(must={"out/a.txt": "new", "keep.txt": {"equals": None}})


def test_differences_tell_what_equality_does_not():
    old = {"on": True, "items": ["a", "b", "c"], "gone": None}
    new = {"items": ["a", "c"], "on": 1}
    found = ["on: true -> 1", 'items[1]: removed "b"', "gone: removed null"]
    assert list(map(str, differences(old, new))) == found
    with pytest.raises(AssertionError, match="differs in 3 places"):
        assert_same(new, old)


def databases_on(server):
    return PostgresDatabase(server).value("SELECT array_agg(datname ORDER BY 1) FROM pg_database")


@pytest.mark.server
def test_no_password_is_reported_and_no_database_is_left(suite, server):
    password, before = server.split(":")[2].partition("@")[0], databases_on(server)
    suite.write("agent.py", "import os\ndef run(text): return text or os._exit(3)")
    for name, url in {"table": server, "login": server.replace(password, "wr0ng-pa55")}.items():
        sql = {"url": url, "query": "select * from nothing", "rows": []}
        suite.add(name, {"python": "agent:run"}, {"chat": "hi", "expect": {"sql": sql}})
    step = {"chat": "", "expect": {"reply": ""}}
    suite.add("dies", {"python": "agent:run"}, step, databases={"SHOP": server})
    failing = {"table": '"nothing" does not exist', "login": "authentication", "dies": "status 3"}
    done = suite.assert_verdicts(failing, "--html", "report.html")
    shown = done.output + json.dumps(done.report) + (suite.folder / "report.html").read_text()
    assert password not in shown
    assert "wr0ng-pa55" not in shown
    assert databases_on(server) == before


@pytest.mark.server
def test_the_example_passes_on_both_databases_unless_it_forgets_to_commit(suite, server):
    example = ROOT / "examples/suites/asgi"
    # One module has both versions, so that the cases share their imports.
    commit, source = "await database.commit()", (example / "store.py").read_text()
    suite.write("store.py", source.replace(commit, f"os.getenv('FORGETS') or {commit}"))
    postgres = server.replace(":", "+asyncpg:", 1).replace("sslmode=", "ssl=")
    for kind, env in {"sqlite": {}, "postgres": {"STORE_POSTGRES": postgres}}.items():
        for name, slip in {kind: {}, f"{kind}-forgets": {"FORGETS": "1"}}.items():
            case = (example / "refund.case.yaml").read_text() + f"env: {json.dumps(env | slip)}"
            suite.write(f"{name}.case.yaml", case)
    lost = "step 3: orders.1.status changes to"
    done = suite.assert_verdicts({"sqlite-forgets": lost, "postgres-forgets": lost})
    failures = done.checks["postgres-forgets"]["failures"]
    assert all("changes" in one["expected"] for one in failures), "its status and reply are right"
