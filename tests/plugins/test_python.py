import asyncio
import io
import json

import pytest

from agenarc.errors import AgenArcError
from agenarc.runtime import Runtime, open_flow
from tests.engine.drawing import START, log, node, script
from tests.plugins.writing import python_plugin, returning, use

HOOKS = """
    from agenarc.operators.operator import IOperator
    from agenarc.protocol.schema import Port

    print("imported")

    class Op(IOperator):
        name = "kit.op"
        def __init__(self): print("built")
        def get_input_ports(self): return [Port("size", "number", default=3)]
        def get_output_ports(self): return [Port("size", "number")]
        async def prepare(self): print("prepare")
        async def cleanup(self): print("cleanup")

        async def validate(self, inputs):
            print("validate")
            return inputs["size"] > 0

        async def execute(self, inputs, context):
            print("execute")
            return inputs
"""


def test_hooks_are_called_in_order_and_prints_stay_out_of_the_answer(bundle, cli):
    nodes = [use("a"), use("b", defaults={"size": 5}), use("c", defaults={"size": 0})]
    done = cli("run", bundle(nodes, files=python_plugin(HOOKS)), "--json")
    report = json.loads(done.out)
    assert (report["outputs"]["a"], report["outputs"]["b"]) == ({"size": 3}, {"size": 5})
    said, _, error = done.err.partition("error: ")
    calls = ["validate", "execute", "validate", "execute", "validate"]
    assert said.split() == ["imported", "built", "prepare", *calls, "cleanup"]
    assert (done.code, "Op.validate refused the inputs" in error) == (1, True)


def test_f6_the_shell_loads_plugins_once(bundle, cli, monkeypatch):
    path = bundle([use("a"), log("out")], "a.size > out.message", files=python_plugin(HOOKS))
    monkeypatch.setattr("sys.stdin", io.StringIO("one\ntwo\n"))
    done = cli("shell", path)
    assert done.out == "3\n3\n"
    assert [done.err.count(word) for word in ("built", "prepare", "cleanup")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("1 / 0", "Op.execute raised ZeroDivisionError: division by zero (plugin.py, line 4)"),
        ("sys.exit(3)", "raised SystemExit: 3"),
        ("await asyncio.sleep(60)", "timed out after 0.05 s"),
        ("await cancelled()", "raised CancelledError"),
    ],
)
def test_whatever_an_operator_does_only_fails_its_node(bundle, run, value, cause):
    code = f"import asyncio, sys\n{returning(value)}"
    code += "async def cancelled(): raise asyncio.CancelledError"
    nodes = [use("op", timeout=0.05, errorHandling={"strategy": "skip"}), log("after")]
    result = run(bundle(nodes, "op > after", files=python_plugin(code)))
    assert (result.status, result.order) == ("partial", ["op", "after"])
    assert cause in result.error


def test_a_result_that_is_no_dictionary_fails(bundle, run):
    code = "class Op:\n    def execute(self, inputs, context): return 'text'"
    assert "gave a str" in run(bundle([use("op")], files=python_plugin(code))).error


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_library\nclass Op: pass", "No module named 'no_such_library'"),
        ("Op = 3", "no operator 'Op'"),
        (
            "from agenarc.operators.operator import IOperator\nclass Op(IOperator): pass",
            "has yet to define execute, get_input_ports",
        ),
    ],
)
def test_a_plugin_that_cannot_load_stops_the_run_before_it_starts(bundle, run, code, cause):
    with pytest.raises(AgenArcError, match=cause) as raised:
        run(bundle([START, use("op")], "start > op", files=python_plugin(code)))
    assert (raised.value.exit_code, run.events) == (2, [])


def test_a_failed_prepare_is_tried_again_and_a_failed_cleanup_stops_no_other(bundle, cli):
    code = """
        class Op:
            tries = 0
            def prepare(self):
                self.tries += 1
                assert self.tries > 1
            def cleanup(self): print("cleaned")
            def execute(self, inputs, context): return {"tries": self.tries}
        class Dirty(Op):
            tries = 1
            def cleanup(self): raise OSError("stuck")
    """
    retry = {"strategy": "retry", "maxRetries": 1}
    nodes = [use("op", errorHandling=retry), use("dirty", function="Dirty")]
    done = cli("run", bundle(nodes, files=python_plugin(code)), "--json")
    assert (done.code, json.loads(done.out)["outputs"]["op"]) == (0, {"tries": 2})
    assert "cleaned" in done.err


def test_an_operator_cannot_change_values_that_other_nodes_hold(bundle, run):
    code = """
        class Op:
            seen = []
            async def execute(self, inputs, context):
                self.seen.append(inputs["items"].pop())
                return {"seen": self.seen}
    """
    nodes = [script("list", "[1, 2]"), use("a"), use("b")]
    edges = "list.result > a.items, list.result > b.items"
    outputs = run(bundle(nodes, edges, files=python_plugin(code))).outputs
    assert [outputs["list"]["result"], outputs["a"]["seen"], outputs["b"]["seen"]] == [
        [1, 2],
        [2],
        [2, 2],
    ]


def test_a_file_named_like_a_library_does_not_hide_it(bundle, run):
    code = "import yaml, json\n" + returning("json.dumps(yaml.safe_load('[1]'))")
    files = python_plugin("", entry="yaml.py")
    files |= {"plugins/kit/yaml.py": code, "plugins/kit/json.py": "1 / 0"}
    assert run(bundle([use("op")], files=files)).outputs["op"] == {"value": "[1]"}


def test_a_plan_opened_anew_gets_only_changed_plugins_anew(bundle):
    def counter(step):
        return f"import itertools\nnumbers = itertools.count(0, {step})\n" + returning(
            "next(numbers)"
        )

    path = bundle([use("op")], files=python_plugin(counter(1)))

    async def values():
        async with Runtime(in_memory=True) as runtime:
            for step in (1, 1, 1, 5, 5):
                (path / "plugins/kit/plugin.py").write_text(counter(step))
                with open_flow(path) as plan:
                    yield (await runtime.run(plan)).outputs["op"]["value"]

    async def collect():
        return [value async for value in values()]

    assert asyncio.run(collect()) == [0, 1, 2, 0, 5]


@pytest.mark.parametrize(("code", "after"), [(returning(2), 2), ("1 / 0\n" + returning(2), 1)])
def test_runtime_reload_swaps_a_plugin_unless_it_is_broken(bundle, run, code, after):
    address = "agrc://plugins/kit/plugin.py"
    nodes = [
        use("before"),
        node("edit", "Asset_Writer", path=address, operation="update", defaults={"content": code}),
        use("between"),
        node("reload", "Runtime_Reload", target="plugins"),
        use("after"),
    ]
    files, manifest = python_plugin(returning(1)), {"permissions": {"plugins": "rw-"}}
    outputs = run(
        bundle(nodes, "reload.success > after.ok", files=files, manifest=manifest)
    ).outputs
    assert [outputs[name]["value"] for name in ("before", "between", "after")] == [1, 1, after]
    assert outputs["reload"]["success"] == (after == 2)


def test_a_resumed_run_does_not_call_a_finished_operator_again(bundle, cli):
    path = bundle([use("a"), log("out")], "a.size > out.message", files=python_plugin(HOOKS))
    run_id = json.loads(cli("run", path, "--json").out)["run_id"]
    done = cli("resume", run_id)
    assert (done.out, "imported" in done.err) == ("3\n", False)
