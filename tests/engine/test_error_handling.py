import pytest

from tests.engine.drawing import START, count, llm, log, node, repeat, script

FLAKY = "n = context.get('n', 0) + 1\ncontext.set('n', n)\nresult = 1 / (n > 2)"


def handling(strategy, **more):
    return {"errorHandling": {"strategy": strategy, **more}}


def test_f12_an_unhandled_failure_stops_the_run(bundle, run):
    result = run(bundle([script("boom", "1 / 0"), log("after")], "boom > after"))
    assert (result.status, result.order) == ("failed", ["boom"])
    assert "node 'boom' failed: ZeroDivisionError" in result.error


@pytest.mark.parametrize("port", ["error", "success"])
def test_a_failure_is_data_when_its_port_is_wired(bundle, run, port):
    result = run(bundle([script("boom", "1 / 0"), log("after")], f"boom.{port} > after.data"))
    assert (result.status, result.order) == ("success", ["boom", "after"])
    assert result.outputs["boom"]["success"] is False


def test_skip_sends_live_nulls(bundle, run):
    nodes = [script("boom", "1 / 0", **handling("skip")), log("after", defaults={"data": 1})]
    result = run(bundle(nodes, "boom.result > after.data"))
    assert (result.status, result.outputs["after"]["data"]) == ("partial", None)


@pytest.mark.parametrize(("retries", "status"), [(2, "success"), (1, "failed")])
def test_f20_retries_keep_context_writes_and_stop_successors(bundle, run, retries, status):
    nodes = [script("flaky", FLAKY, **handling("retry", maxRetries=retries)), log("after")]
    result = run(bundle(nodes, "flaky > after"))
    assert (result.status, "after" in result.order) == (status, status == "success")
    assert (result.context.get("n"), result.context.get("retry_flaky")) == (retries + 1, retries)


def test_f20_retries_are_counted_anew_in_each_turn(bundle, run):
    path = bundle([script("flaky", FLAKY, **handling("retry", maxRetries=2))])
    assert run(path, {"n": 0}, context=run(path).context).status == "success"


@pytest.mark.parametrize("wiring", ["", ", start.payload > rescue.input", ", risky > rescue"])
@pytest.mark.parametrize("strategy", ["fallback", "retry"])
def test_f20_a_fallback_runs_once_and_only_on_failure(bundle, run, wiring, strategy):
    risky = script("risky", "1 / input", **handling(strategy, fallbackNode="rescue"))
    edges = "start.payload > risky.input, rescue.result > end.data, risky.result > end.data"
    path = bundle([count("rescue"), START, risky, log("end")], edges + wiring)
    failing, working = run(path, {"payload": 0}), run(path, {"payload": 2})
    assert (failing.status, failing.order) == ("success", ["start", "risky", "rescue", "end"])
    assert failing.answer == 1
    assert (working.order, working.answer) == (["start", "risky", "end"], 0.5)


def test_a_fallback_without_edges_gets_the_inputs_of_the_failed_node(bundle, run, tape):
    nodes = [START, llm("main", **handling("fallback", fallbackNode="spare")), llm("spare")]
    turns = tape({"error": 401}, {"when": {"user": "hi"}, "say": "spare here"})
    result = run(bundle(nodes, "start.payload > main.messages"), {"payload": "hi"}, turns)
    assert result.outputs["spare"]["response"] == "spare here"


def test_a_fallback_that_is_a_branch_of_its_own_still_runs_as_one(bundle, run):
    route = node("route", "Router", conditions=[{"value": 1, "output": "easy"}], default="hard")
    big = script("big", "1 / 0", **handling("fallback", fallbackNode="small"))
    edges = "start.payload > route.input, route.easy > small.input, route.hard > big.input"
    path = bundle([START, route, big, count("small")], edges)
    assert run(path, {"payload": 1}).order == ["start", "route", "small"]
    assert run(path, {"payload": 2}).order == ["start", "route", "big", "small"]


def test_a_fallback_inside_a_loop_rescues_each_lap(bundle, run):
    risky = script("risky", "1 / 0", **handling("fallback", fallbackNode="rescue"))
    nodes = [START, count("rescue"), risky, repeat("route", "rescue", 3), log("end")]
    edges = "start > route, route.again > risky.input, rescue > route, route.done > end.data"
    assert run(bundle(nodes, edges)).order == [
        "start",
        *["route", "risky", "rescue"] * 3,
        "route",
        "end",
    ]


def test_fallbacks_that_name_each_other_end(bundle, run):
    nodes = [
        script(name, "1 / 0", **handling("fallback", fallbackNode=other))
        for name, other in ("ab", "ba")
    ]
    result = run(bundle([START, *nodes], "start > a"))
    assert (result.status, result.order) == ("failed", ["start", "a", "b"])


def test_f20_the_error_node_runs_with_the_cause_and_the_run_fails(bundle, run):
    text = "{{_error_node_id}} {{_error_type}} {{_error_message}}"
    nodes = [START, script("risky", "1 / input"), log("after"), log("told")]
    nodes.append(log("handler", defaults={"message": text}))
    edges = "start.payload > risky.input, risky > after, handler.message > told"
    path = bundle(nodes, edges, errorNode="handler")
    failing = run(path, {"payload": 0})
    assert (failing.status, failing.order) == ("failed", ["start", "risky", "handler", "told"])
    assert failing.answer.startswith("risky ZeroDivisionError ZeroDivisionError: division by zero")
    assert run(path, {"payload": 1}).order == ["start", "risky", "after"]


def test_abort_passes_the_error_node_by(bundle, run):
    path = bundle([script("boom", "1 / 0", **handling("abort")), log("h")], errorNode="h")
    assert run(path).order == ["boom"]


def test_a_failing_error_node_is_reported_with_the_first_cause(bundle, run):
    result = run(bundle([script("boom", "1 / 0"), script("h", "[][0]")], errorNode="h"))
    assert "ZeroDivisionError" in result.error
    assert "IndexError" in result.error


@pytest.mark.parametrize(("retries", "succeeds"), [(2, True), (1, False)])
def test_a_failure_becomes_data_only_after_its_retries(bundle, run, retries, succeeds):
    nodes = [script("flaky", FLAKY, **handling("retry", maxRetries=retries)), log("end")]
    result = run(bundle(nodes, "flaky.success > end.data"))
    assert (result.status, result.answer, result.context.get("n")) == (
        "success",
        succeeds,
        retries + 1,
    )


def test_a_log_with_nothing_to_say_is_not_the_answer(bundle, cli):
    nodes = [script("work", "'answer'"), log("ok"), log("trouble")]
    wired = bundle(nodes, "work.result > ok.message, work.error > trouble.message")
    done = cli("run", wired)
    assert (done.out, done.err) == ("answer\n", "")
    failing = script("work", "1 / 0", **handling("fallback", fallbackNode="sorry"))
    nodes = [failing, log("sorry", defaults={"message": "Sorry"}), log("after")]
    assert cli("run", bundle(nodes, "work.result > after.message")).out == "Sorry\n"
