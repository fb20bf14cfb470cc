import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from agenarc.engine.events import Printed
from tests.engine.drawing import START, count, log, repeat, script

both_levels = pytest.mark.parametrize("level", ["trusted", "developer"])


@both_levels
def test_f22_scripts_are_plain_python(bundle, run, level):
    cases = {
        "[a + b for a, b in zip(input, input[1:]) if a]": [5],
        "f'{len(input):02}'": "03",
        "input or 1 / 0": [0, 2, 3],
        "sum(n * n for n in range(5000))": 41654167500,
        "{'keys': {'a': 1}.keys(), 'n': map(str, range(2))}": {"keys": ["a"], "n": ["0", "1"]},
        "def twice(x):\n    return x * 2\nresult = twice(inputs['input'][1])": 4,
        "result = 1\n_result = json.dumps(_inputs)": '{"input": [0, 2, 3]}',
        "  x = 1\n  result = x": 1,
        "# a note\n1 + 1  # and another\n": 2,
        "input.append(9)\nx = 1": None,
        "input": [0, 2, 3],
        "[callable(len), callable(int), callable(None), ascii('é')]": [
            True,
            True,
            False,
            "'\\xe9'",
        ],
        "import collections\nresult = collections.Counter('aa')": {"a": 2},
        "context.set('root', context.get('_bundle_path'))": None,
        "type = list = tuple = 1\ncontext.set(7, [type])\nresult = (context.get(7),)": ([1],),
        "n = 2\ndef f():\n    return n\nresult = [f() * n for _ in 'a']": [4],
        "import time\ntime.sleep(0.01)\nresult = 'woke'": "woke",
    }
    nodes = [script(f"s{i}", source, script_trust_level=level) for i, source in enumerate(cases)]
    edges = ",".join(f"start.payload > {each['id']}.input" for each in nodes)
    result = run(bundle([START, *nodes], edges), {"payload": [0, 2, 3]})
    assert result.error is None
    assert [result.outputs[each["id"]]["result"] for each in nodes] == list(cases.values())


@both_levels
def test_the_context_object(bundle, run, level):
    source = """
context.get('seen').append(2)
saved = context.checkpoint('before')
context.set('seen', 'lost')
context.set('extra', 1)
restored = [context.restore(saved), context.restore('nope')]
_ctx.get('seen').append(3)
print('restored', restored)
result = [context.get('extra', 'gone'), context.get_node_output('start', 'source'),
          context.get('nodes.start.group_id'), context.get('_node_id'), context.graph_id,
          sorted(context.snapshot())]
"""
    path = bundle([START, script("s", source, script_trust_level=level)], "start > s")
    result = run(path, {"seen": [1]})
    assert result.outputs["s"]["result"] == ["gone", "manual", 0, "s", "start", ["seen"]]
    assert result.context.get("seen") == [1, 2, 3]
    printed = "".join(event.text for event in run.events if isinstance(event, Printed))
    assert printed == "restored [True, False]\n"


@both_levels
def test_a_failure_names_its_line_and_keeps_its_writes(bundle, run, level):
    source = "context.get('seen').append(2)\n{}['missing']"
    result = run(bundle([script("s", source, script_trust_level=level)]), {"seen": [1]})
    assert "KeyError" in result.error
    assert "(line 2)" in result.error
    assert result.context.get("seen") == [1, 2]


@both_levels
@pytest.mark.parametrize(
    ("source", "timeout", "cause"),
    [
        ("while True: pass", 0.3, "timed out"),
        ("while True:\n  try: context.set('x', 1)\n  except BaseException: pass", 0.3, "timed out"),
        ("import time\ntime.sleep(60)", 0.3, "timed out"),
        ("x = []\nwhile True: x.append(bytes(2**26))", 20, "MemoryError"),
        ("def f(): f()\nf()", 20, "RecursionError"),
        ("x = []\nx.append(x)\nresult = x", 20, "contains itself"),
    ],
)
def test_f22_a_runaway_script_fails_only_its_node(bundle, run, level, source, timeout, cause):
    nodes = [
        script("bad", source, script_trust_level=level, timeout=timeout),
        script("next", "input", script_trust_level=level),
    ]
    assert cause in run(bundle(nodes, "bad.error > next.input")).outputs["next"]["result"]


@pytest.mark.parametrize("source", ["lambda: 1", "class A: pass\nresult = [A()]", "json"])
def test_a_confined_script_can_give_only_data(bundle, run, source):
    assert "only data" in run(bundle([script("s", source)])).error


def test_what_a_script_stores_counts_against_its_memory(bundle, run):
    source = "n = 0\nwhile True:\n  n += 1\n  context.set(str(n), 'x' * 100000)"
    path = bundle([script("s", source)], manifest={"permissions": {"max_memory_mb": 4}})
    assert "MemoryError" in run(path).error


@pytest.mark.parametrize("source", ["open({path!r}).read()", "import subprocess"])
def test_a_trusted_script_has_no_files_or_processes(bundle, run, tmp_path, source):
    (own := tmp_path / "own.txt").write_text("private")
    result = run(bundle([script("s", source.format(path=str(own)))]))
    assert result.status == "failed"
    assert "developer" in result.error


def test_a_script_that_ends_its_process_fails_its_node(bundle, run):
    assert (
        "code 3" in run(bundle([script("s", "os._exit(3)", script_trust_level="developer")])).error
    )


def test_under_a_tape_the_clock_and_seed_are_fixed(bundle, run, tape):
    source = (
        "import datetime, random\n"
        "result = context.get('all', []) + [(random.random(), str(datetime.datetime.now()))]\n"
        "context.set('all', result)"
    )
    nodes = [START, repeat("route", "lap", 2), script("s", source), count("lap"), log("end")]
    edges = "start > route, route.again > s.input, s > lap, lap > route, route.done > end.data"
    path = bundle(nodes, edges)
    first, second = (run(path, tape=tape()).context.get("all") for _ in "12")
    assert first == second != run(path).context.get("all")
    assert first[0] != first[1]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_developer_script_does_not_outlive_a_killed_run(bundle):
    source = "print(os.getpid())\nwhile True: pass"
    path = bundle([script("s", source, script_trust_level="developer")])
    command = [sys.executable, "-m", "agenarc", "run", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as engine:
        worker = int(engine.stderr.readline())
        engine.kill()

    def is_running():
        try:
            return Path(f"/proc/{worker}/stat").read_text().split()[2] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False

    deadline = time.monotonic() + 10
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.02)
    if is_running():
        os.kill(worker, signal.SIGKILL)
        pytest.fail("the worker was left running")
