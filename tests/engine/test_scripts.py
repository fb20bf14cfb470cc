import json
import os
import signal
import subprocess
import sys
import time
from select import select

import pytest

from agenarc.engine.events import Printed
from agenarc.runtime import check_flow
from tests.engine.drawing import START, count, llm, log, node, repeat, script
from tests.plugins.services import is_gone, until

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


def test_a_developer_script_has_the_recorded_clock_but_signs_with_the_true_one(
    bundle, run, tmp_path
):
    source = (
        "import datetime, time\n"
        "signed = eval('time.time()', {'time': time, '__name__': 'botocore.auth'})\n"
        "context.set('seen', [str(datetime.date.today() + datetime.timedelta(1)), signed])"
    )
    path, began = bundle([script("s", source, script_trust_level="developer")]), time.time()
    old = tmp_path / "old.tape.yaml"
    old.write_text("recorded_at: '2026-03-01T12:00:00+00:00'\nzone: UTC\nturns: []\n")
    tomorrow, signed = run(path, tape=old).context.get("seen")
    assert (tomorrow, signed >= began) == ("2026-03-02", True)
    assert run(path).context.get("seen")[0] != tomorrow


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


def test_a_developer_script_does_not_outlive_a_killed_run(bundle):
    source = "print(os.getpid())\nwhile True: pass"
    path = bundle([script("s", source, script_trust_level="developer")])
    command = [sys.executable, "-m", "agenarc", "run", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as engine:
        try:
            assert select([engine.stderr], [], [], 60)[0]
            worker = int(engine.stderr.readline())
        finally:
            engine.kill()

    try:
        until(lambda: is_gone(worker), 10)
    except AssertionError:
        os.kill(worker, signal.SIGKILL)
        raise


@pytest.mark.parametrize(("ending", "survives"), [("", True), ("os._exit(1)", False)])
def test_a_program_that_a_script_started_outlives_only_a_clean_end(bundle, run, ending, survives):
    starts = "import subprocess\ncontext.set('pid', subprocess.Popen(['sleep', '60']).pid)\n"
    source = starts + ending
    pid = run(bundle([script("s", source, script_trust_level="developer")])).context.get("pid")
    if survives:
        time.sleep(0.1)
        assert not is_gone(pid)
        os.kill(pid, signal.SIGKILL)
    until(lambda: is_gone(pid))


IDIOMS = [
    "input.get('a') if hasattr(input, 'get') else 'no dictionary'",
    "[hasattr(input, 'append'), hasattr([], '__len__'), getattr(input, 'nope', 3)]",
    "getattr('a-b', 'split')('-')",
    "any(input[k] > 0 for k in ['a', 'missing'])",
    "[all(input[k] > 1 for k in ['a', 'missing']), any(x for x in []), all(x for x in [])]",
    "max(input, key=input.get)",
    "[sorted('bA', key=str.lower), list(map(str.upper, input))]",
    "[next((k for k, v in input.items() if v > 1), None), next((k for k in ''), 0)]",
    "next((a, b) for a in range(1, 9) if a > 1 for b in range(a) if 6 / (3 - a) and b)",
    "[any(n == m for m in input.values()) for n in (2, 3)]",
    "f'{next(reversed([1, 2]))} {max(input, key=input.get)}'",
    "seen = []\nany(seen.append(n) or n for n in [1, 2, 3])\nresult = seen",
    "result = [any((last := n) > 1 for n in [1, 2]), last]",
    "numbers = (n for n in [1, 2])\nresult = [next(numbers), next(numbers), list(numbers)]",
    "items = list('abcde')\ndel input['a'], items[0], items[1::2]\nresult = [input, items]",
    "def any(x): return list(x)\nresult = any(n for n in [0, 1, 2])",
    "class A:\n  items = [1]\nA.items += [2]\nresult = A.items",
]


def test_common_idioms_give_what_python_gives(bundle, run):
    def results(level):
        nodes = [script(f"s{i}", code, script_trust_level=level) for i, code in enumerate(IDIOMS)]
        edges = ",".join(f"start.payload > {each['id']}.input" for each in nodes)
        result = run(bundle([START, *nodes], edges), {"payload": {"a": 1, "b": 2}})
        assert result.error is None
        return [result.outputs[each["id"]]["result"] for each in nodes]

    assert results("trusted") == results("developer")


def test_a_rewritten_script_fails_at_the_line_that_was_written(bundle, run):
    source = "# A note.\n\nscores = {\n  'a': 1,\n}\nresult = max('ab', key=scores.pop)"
    assert run(bundle([script("s", source)])).error.endswith("(line 6)")


@pytest.mark.parametrize("source", ["def f():\n  yield 1", "x = 1\ndel x"])
def test_syntax_that_cannot_be_confined_is_found_before_the_run(bundle, source):
    (problem,) = check_flow(bundle([script("s", source)]))
    assert (problem.severity, "(line 2)" in problem.message) == ("error", True)
    assert check_flow(bundle([script("s", source, script_trust_level="developer")])) == []


@pytest.mark.parametrize("source", ["vars()", "str.maketrans('a', 'b')", "(1).to_bytes()"])
def test_what_only_full_python_has_says_so(bundle, run, source):
    assert "'developer'" in run(bundle([script("s", source)])).error


@both_levels
def test_an_input_named_result_can_be_read_and_is_not_the_result(bundle, run, level):
    sources = {
        "adds": "y = result + 1\n_result = y",
        "updates": "result += 2",
        "reads": "y = result",
    }
    nodes = [script(name, code, script_trust_level=level) for name, code in sources.items()]
    edges = ",".join(f"five.result > {name}" for name in sources)
    outputs = run(bundle([script("five", "5"), *nodes], edges)).outputs
    assert [outputs[name]["result"] for name in sources] == [6, 7, None]


def test_an_address_loads_a_script_from_a_default_and_not_from_an_edge(bundle, run):
    address = "agrc://scripts/s.py"
    nodes = [
        START,
        node("a", "Script_Node", defaults={"script": address}),
        node("b", "Script_Node"),
    ]
    path = bundle(nodes, "start.payload > b.script", files={"scripts/s.py": "7"})
    result = run(path, {"payload": address})
    assert (result.outputs["a"]["result"], "SyntaxError" in result.error) == (7, True)


@both_levels
def test_a_change_in_place_is_kept_though_it_compares_equal(bundle, run, level):
    source = "context.get('a')['x'] = True\nb = context.get('b')\nb['x'] = b.pop('x')"
    inputs = {"a": {"x": 1}, "b": {"x": 1, "y": 2}}
    context = run(bundle([script("s", source, script_trust_level=level)]), inputs).context
    assert str([context.get("a"), context.get("b")]) == "[{'x': True}, {'y': 2, 'x': 1}]"


def test_a_set_has_one_order_wherever_it_goes(bundle, run, tape):
    letters = list("abcdefghijkl")
    nodes = [
        script("set", f"set({letters[::-1]})", output_to_context={"s": {"ref": "outputs.result"}}),
        script("lists", "[list(input), list(context.get('s'))]"),
        llm("m", system_prompt="{{nodes.set.result}}"),
    ]
    path = bundle(nodes, "set.result > lists.input, set.result > m.messages")
    assert run(path, tape=tape({"say": "ok"})).outputs["lists"]["result"] == [letters, letters]
    sent = [message["content"] for message in run.sent[0]["messages"]]
    assert sent == [f"{{{str(letters)[1:-1]}}}", json.dumps(letters)]
