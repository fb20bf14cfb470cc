"""A case has the same verdict alone and in any order, whatever the others do."""

import json
import random
import re
import sys
import textwrap
from contextlib import closing

import pytest

from agenarc._base.top_imports import TopImports
from agenarc.cases import CaseRunner, load_cases
from tests.cases.conftest import chat, say
from tests.engine.drawing import START, log, node, script, write_bundle

pytestmark = pytest.mark.usefixtures("cold_workers")

# Each of these says whether it had been done before, and then does it.
MEDDLER = """
import builtins, decimal, json, logging, os, random, signal, socket, subprocess, sys, threading
import time, warnings
import registry

registry.plugins.append("mine")

def meddle(text):
    seen = {
        "on import": len(registry.plugins) > 1,
        "library": registry.mode != "plain",
        "builtins": hasattr(builtins, "extra"),
        "variable": "MEDDLED" in os.environ,
        "random": random.random() == random.Random(7).random(),
        "decimal": decimal.getcontext().prec == 3,
        "logging": logging.getLogger("some.library").disabled,
        "thread": any(thread.name == "left" for thread in threading.enumerate()),
        "signal": signal.getsignal(signal.SIGUSR2) is signal.SIG_IGN,
        "warnings": any(action == "error" for action, *_ in warnings.filters),
        "import": "tabnanny" in sys.modules,
        "patch": json.dumps(1) != "1",
        "timeout": socket.getdefaulttimeout() == 77,
        "umask": os.umask(0o123) == 0o123,
        "file": os.path.exists("left.txt"),
    }
    registry.mode, builtins.extra, os.environ["MEDDLED"] = "odd", 1, "1"
    decimal.getcontext().prec, logging.getLogger("some.library").disabled = 3, True
    threading.Thread(target=time.sleep, args=(99,), name="left", daemon=True).start()
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    warnings.simplefilter("error", BytesWarning)
    socket.setdefaulttimeout(77)
    open("left.txt", "w").close()
    import tabnanny
    if text == "patch":
        import patcher
    random.seed(7)
    return "saw: " + ", ".join(name for name, was in seen.items() if was)

def hook():
    assert meddle("") == "saw: "
"""
LIBRARIES = {
    "registry": "mode, plugins = 'plain', []",
    "patcher": "import json\nreal = json.dumps\n"
    "json.dumps = lambda value, **options: 'one' if value == 1 else real(value, **options)",
    "threaded": "import threading, time\n"
    "thread = threading.Thread(target=time.sleep, args=(99,), daemon=True)\nthread.start()",
    "configured": "import os\nlevel = os.environ.get('LEVEL', 'unset')\npid = os.getpid()",
    "dependent": "import registry\nmode = registry.mode",
    "littering": "import pathlib\npathlib.Path('made.txt').write_text('x')",
    "sets_variable": "import os\nos.environ['FROM_LIBRARY'] = 'set'",
    "calls_out": "import subprocess, sys\n"
    "url = subprocess.check_output(['sh', '-c', 'echo $OPENAI_BASE_URL'], text=True)",
}
NOTHING = {"equals": "saw: "}


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """Installs the libraries for the user, as far as any worker can tell."""
    base = tmp_path_factory.mktemp("user")
    folder = base / "lib/python{}.{}/site-packages".format(*sys.version_info)
    folder.mkdir(parents=True)
    for name, source in LIBRARIES.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.setenv("PYTHONUSERBASE", str(base))
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")


def failures_in_orders(folder, orders):
    cases = [case for path in sorted(folder.glob("*.case.yaml")) for case in load_cases(path)]
    failures = {}
    for seed in range(orders):
        with closing(CaseRunner()) as runner:
            for case in random.Random(seed).sample(cases, len(cases)):
                if not (result := runner.run(case)):
                    failures[seed, case.path.name, case.row_id] = result.failures
    return failures


@pytest.mark.server
def test_meddling_cases_pass_in_shuffled_orders(suite, installed):
    suite.write("meddler.py", MEDDLER)
    rows = [{"id": str(n), "text": text} for n, text in enumerate(["patch", "plain"] * 2)]
    suite.add("agent", {"python": "meddler:meddle"}, chat("{{text}}", reply=NOTHING), rows=rows)
    source = "import json\ncount = json.count = getattr(json, 'count', 0) + 1\nresult = count"
    nodes = [START, script("count", source, script_trust_level="developer"), log("out")]
    write_bundle(suite.folder / "counts.agrc", nodes, "start > count, count.result > out.message")
    counted = chat(outputs={"count.result": 1})
    suite.add("script", {"flow": "counts.agrc"}, counted, rows=rows[:2])
    write_bundle(suite.folder / "plain.agrc", [START, log("out")], "start.payload > out.message")
    suite.add("plain", {"flow": "plain.agrc"}, chat(status="success"), rows=rows[:2])
    hooked = {"teardown": "meddler:hook", "rows": rows[:2]}
    suite.add("hook", {"flow": "plain.agrc"}, chat(status="success"), **hooked)
    assert failures_in_orders(suite.folder, orders=2) == {}


@pytest.mark.server
def test_a_meddling_plugin_changes_no_later_case(suite, installed):
    plugin = f"""{MEDDLER}
class Meddle:
    async def execute(self, inputs, context):
        return {{"seen": meddle(inputs["text"])}}
"""
    files = {"plugins/m/agenarc.json": '{"operators": ["Meddle"]}', "plugins/m/plugin.py": plugin}
    nodes = [START, node("m", "Plugin", plugin="m", function="Meddle"), log("out")]
    edges = "start.payload > m.text, m.seen > out.message"
    write_bundle(suite.folder / "meddles.agrc", nodes, edges, {"name": "meddles"}, files)
    rows = [{"id": str(n), "text": text} for n, text in enumerate(["patch", "plain"] * 2)]
    suite.add("plugin", {"flow": "meddles.agrc"}, chat("{{text}}", reply=NOTHING), rows=rows)
    assert failures_in_orders(suite.folder, orders=1) == {}


MEDDLING_SERVICE = """
import os, tempfile, threading
from agentscope.agent import Agent
from agenarc.service import stock_app
from meddler import meddle

def build(work):
    assert {thread.name for thread in threading.enumerate() if "asyncio" in thread.name} == set()
    assert tempfile.gettempdir() == os.environ["TMPDIR"]
    assert not hasattr(Agent, "meddled")
    Agent.meddled = True
    assert (seen := meddle("patch")) == "saw: ", seen
    return stock_app(work)
"""


@pytest.mark.server
def test_neither_a_meddling_service_nor_the_rehearsal_changes_a_later_case(suite, installed):
    suite.write("meddler.py", MEDDLER.replace("signal.signal(", "print("))  # not on the main thread
    suite.write("meddling.py", MEDDLING_SERVICE)
    step = chat(reply="Hello {{n}}")
    keys = {"rows": [{"n": n} for n in "abc"], "env": {"TMPDIR": "{{work}}"}}
    suite.add("service", {"service": "meddling:build"}, step, turns=[say("Hello {{n}}")], **keys)
    assert failures_in_orders(suite.folder, orders=1) == {}


@pytest.mark.server
def test_a_case_finds_its_folders_as_new(suite):
    source = """
        import os, pathlib
        def run(change):
            beside = [name for name in os.listdir("..") if name != "tmp"]
            found = os.listdir(), beside, [os.stat(p).st_mode & 1 for p in (".", "..")]
            exec(change)
            return str(found)
    """
    suite.write("folders.py", textwrap.dedent(source))
    changes = ["0", "os.mkdir('a')", "os.mkdir('../a')", "os.chmod('.', 0o700)"]
    changes += ["os.chmod('..', 0o700)", "os.rename('../work', '../a')", "0", "0"]
    rows = [{"id": str(n), "change": change} for n, change in enumerate(changes)]
    step = chat("{{change}}", reply={"contains": "([], ['work']"})
    suite.add("folders", {"python": "folders:run"}, step, rows=rows)
    with closing(CaseRunner()) as runner:
        results = [runner.run(case) for case in load_cases(suite.folder / "folders.case.yaml")]
    assert all(results)
    assert len({result.transcript[-1].text for result in results}) == 1


QUEUED = """
import os, time
from pathlib import Path

def act(text):
    with open(Path(__file__).with_name("order"), "a") as order:
        print(text, file=order)
    print("printed by", text)
    credentials = Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"])
    is_as_new = not os.listdir() and "service_account" in credentials.read_text()
    match text.rstrip("0123456789"):
        case "writes": Path("left").touch()
        case "spoils": credentials.write_text("spoilt")
        case "exits": os._exit(3)
        case "hangs": time.sleep(99)
    return is_as_new
"""


@pytest.mark.server
def test_cases_that_wait_in_a_worker_run_once_each_in_order_whatever_came_before(suite):
    suite.write("queued.py", QUEUED)
    deeds = ["", "", "writes", "", "", "writes", "writes", "", "", "spoils", "", "exits"]
    texts = [f"{deed}{n}" for n, deed in enumerate([*deeds, "", "", "", "hangs", "", ""])]
    step, rows = chat("{{id}}", json=True), [{"id": text} for text in texts]
    suite.add("a", {"python": "queued:act"}, step, rows=rows, deadline=1)
    done = suite.assert_verdicts(
        {"a::exits11": "status 3", "a::hangs15": "deadline"}, "--traceback"
    )
    assert (suite.folder / "order").read_text().split() == texts
    assert re.findall(r"printed by (\w+)", done.output) == ["exits11", "hangs15"]


@pytest.mark.server
@pytest.mark.parametrize(
    ("source", "reply", "env"),
    [
        ("import threaded\nsaid = threaded.thread.is_alive()", "True", {}),
        ("import littering, os\nsaid = os.listdir()", "['made.txt']", {}),
        ("import calls_out\nsaid = calls_out.url[:10]", "http://127", {}),
        ("import sets_variable, os\nsaid = os.environ['FROM_LIBRARY']", "set", {}),
        ("import configured\nsaid = configured.level", "{{id}}", {"LEVEL": "{{id}}"}),
        (
            "import os\nos.environ['LEVEL'] = os.environ['OTHER']\n"
            "import configured\nsaid = configured.level",
            "{{id}}",
            {"OTHER": "{{id}}"},
        ),
        (
            "import registry\nregistry.mode = 'own'\nimport dependent\nsaid = dependent.mode",
            "own",
            {},
        ),
        (
            "import json, os\nif os.environ['WHICH'] == 'a':\n    import patcher\n"
            "said = (json.dumps(1) == 'one') == (os.environ['WHICH'] == 'a')",
            "True",
            {"WHICH": "{{id}}"},
        ),
    ],
    ids=["thread", "file", "child", "sets", "reads", "set-first", "patched-first", "conditional"],
)
def test_a_library_is_imported_as_in_a_fresh_process(suite, installed, source, reply, env):
    suite.write("agent.py", f"{source}\ndef run(text): return str(said)")
    rows = [{"id": name} for name in "abc"]
    suite.add("rows", {"python": "agent:run"}, chat(reply={"equals": reply}), rows=rows, env=env)
    suite.assert_verdicts({})


@pytest.mark.server
def test_libraries_are_not_imported_again_for_each_case(suite, installed):
    source = "import os\nos.environ['LEVEL'] = 'own'\nimport configured\n"
    suite.write("agent.py", source + "def run(text): return [configured.level, configured.pid]")
    suite.add("rows", {"python": "agent:run"}, chat(calls=0), rows=[{"id": name} for name in "abc"])
    with closing(CaseRunner()) as runner:
        results = [runner.run(case) for case in load_cases(suite.folder / "rows.case.yaml")]
    first, second, third = (json.loads(result.transcript[-1].text) for result in results)
    assert first[0] == second[0] == "own"
    assert second == third


@pytest.mark.server
def test_a_library_cache_answers_no_later_case(suite):
    pytest.importorskip("langchain_openai")
    source = """
        from langchain_core.caches import InMemoryCache
        from langchain_core.globals import get_llm_cache, set_llm_cache
        from langchain_openai import ChatOpenAI

        set_llm_cache(get_llm_cache() or InMemoryCache())

        def run(text):
            return ChatOpenAI(model="m").invoke(text).content
    """
    suite.write("agent.py", textwrap.dedent(source))
    for name, turns in {"a": [say("Oslo")], "b": None, "c": [say("Oslo")]}.items():
        suite.add(name, {"python": "agent:run"}, chat(reply="Oslo"), turns=turns)
    suite.assert_verdicts({"b": "has no tape yet"})


@pytest.mark.server
def test_each_case_has_a_fresh_process_where_a_fork_is_not_safe(suite, installed, monkeypatch):
    suite.write("meddler.py", MEDDLER)
    hook = suite.folder / "start"
    hook.mkdir()
    (hook / "sitecustomize.py").write_text(
        "from agenarc._base.process import forks\nforks.IS_SAFE = False"
    )
    monkeypatch.setenv("PYTHONPATH", str(hook), prepend=":")
    rows = [{"id": "a"}, {"id": "b"}]
    suite.add("agent", {"python": "meddler:meddle"}, chat("patch", reply=NOTHING), rows=rows)
    suite.assert_verdicts({})


@pytest.mark.server
def test_root_certificates_are_there_when_asked_for(suite):
    source = "import certifi, ssl\ndef run(path):\n"
    source += "    context = ssl.create_default_context(cafile=path or certifi.where())\n"
    suite.write("agent.py", source + "    return str(context.cert_store_stats()['x509_ca'] > 9)")
    suite.add("roots", {"python": "agent:run"}, chat("", reply="True"))
    suite.add("missing", {"python": "agent:run"}, chat("none.pem", reply="True"))
    suite.assert_verdicts({"missing": "FileNotFoundError"})


@pytest.mark.parametrize(
    ("source", "leading", "later"),
    [
        ('"""Doc."""\nimport os\nX = 1\ndef f(): g()\nfrom json import loads', "os json", ""),
        ("import os\nos.environ['A'] = 'b'\nimport json", "os", "json"),
        ("import os\nload()\nimport json", "os", "json"),
        ("@register\ndef f(): pass\nimport json", "", "json"),
        ("import own.part\nimport json", "csv abc json", ""),
        ("from own import busy\nimport json", "csv", "re json"),
        ("if x:\n    import os\nimport json", "", "json"),
        ("if TYPE_CHECKING:\n    import os\nimport json", "json", ""),
        ("try:\n    import os\nexcept ImportError:\n    os = None", "os", ""),
        ("import not_installed\nimport json", "", "json"),
        ("def f():\n    import os", "", ""),
        ("import os\n(", "", ""),
    ],
)
def test_top_imports_are_found_without_running_the_module(tmp_path, source, leading, later):
    (tmp_path / "own").mkdir()
    files = {
        "__init__": "import csv",
        "part": "import abc",
        "busy": "from . import x\nf()\nimport re",
    }
    for name, text in files.items():
        (tmp_path / f"own/{name}.py").write_text(text)
    (tmp_path / "some_agent.py").write_text(source)
    found = TopImports()
    found.read("some_agent", tmp_path)
    names = [[one.module for one in part] for part in (found.leading, found.later)]
    assert names == [leading.split(), later.split()]
