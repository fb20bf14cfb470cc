"""Traces that are written by hand here, made by the real instrumentations, or published."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.importing.conftest import HERE, Desk, failures_in
from tests.support import run_python
from tests.upstream import Upstream, calling_tools, saying

SAMPLES = os.environ.get("AGENARC_TRACES")
SENCHA = '{"tea": "sencha", "price": 9.5}'
TURNS = [
    {"call": [{"name": "price", "args": {"tea": "sencha"}}], "seconds": 1},
    {"results": [SENCHA], "say": "9.50.", "seconds": 1},
]
ASKED = {"role": "user", "text": "Sencha?"}
CALLED = {"role": "assistant", "call": ("c1", "price", '{"tea": "sencha"}')}
ANSWERED = {"role": "tool", "id": "c1", "text": SENCHA}
SAID = {"role": "assistant", "text": "9.50."}


def message(role, text):
    return {"role": role, "text": text}


def as_parts(sent, said):
    def part(one):
        if "call" in one:
            named = zip(("id", "name", "arguments"), one["call"], strict=True)
            return {"type": "tool_call", **dict(named)}
        if "id" in one:
            return {"type": "tool_call_response", "id": one["id"], "response": one["text"]}
        return {"type": "text", "content": one["text"]}

    def written(messages):
        return json.dumps([{"role": one["role"], "parts": [part(one)]} for one in messages])

    sides = {"gen_ai.input.messages": written(sent), "gen_ai.output.messages": written(said)}
    return {"gen_ai.operation.name": "chat", **sides}


def flattened(prefixes, call_keys):
    def write(*sides):
        keys = {}
        for prefix, messages in zip(prefixes, sides, strict=True):
            for number, one in enumerate(messages):
                own = {"role": one["role"], "content": one.get("text")}
                own |= {"tool_call_id": one.get("id")}
                own |= dict(zip(call_keys, one.get("call", ()), strict=False))
                keys |= {prefix.format(number) + k: v for k, v in own.items() if v is not None}
        return keys

    return write


as_flat_keys = flattened(
    ("gen_ai.prompt.{}.", "gen_ai.completion.{}."),
    [f"tool_calls.0.{key}" for key in ("id", "name", "arguments")],
)
as_openinference = flattened(
    ("llm.input_messages.{}.message.", "llm.output_messages.{}.message."),
    [f"tool_calls.0.tool_call.{key}" for key in ("id", "function.name", "function.arguments")],
)


def span(start, attributes, *, trace=1, seconds=1, parent=None, **more):
    """One span, whose id is its start unless it is given."""
    times = {"start": start, "end": start + seconds}
    return {"trace": trace, "id": start, "parent": parent, "keys": attributes, **times, **more}


def otlp(*spans):
    def written(one):
        return {
            "traceId": f"{one['trace']:x}".ljust(32, "0"),
            "spanId": f"{one['id']:016x}",
            "parentSpanId": f"{one['parent']:016x}" if one["parent"] else "",
            "startTimeUnixNano": str(int(one["start"] * 10**9)),
            "endTimeUnixNano": str(int(one["end"] * 10**9)),
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in one["keys"].items()],
            "status": {"code": 2, "message": one["error"]} if "error" in one else {},
        }

    scopes = [
        {"scope": {"name": one.get("scope", "sdk")}, "spans": [written(one)]} for one in spans
    ]
    return {"resourceSpans": [{"scopeSpans": scopes}]}


def jaeger(*spans):
    def written(one):
        return {
            "traceID": f"{one['trace']:x}".ljust(32, "0"),
            "spanID": f"{one['id']:016x}",
            "startTime": one["start"] * 10**6,
            "duration": (one["end"] - one["start"]) * 10**6,
            "tags": [{"key": key, "value": value} for key, value in one["keys"].items()],
        }

    return {"data": [{"spans": list(map(written, spans))}]}


def pricing(write=as_parts, start=10, **more):
    return [
        span(start, write([ASKED], [CALLED]), **more),
        span(start + 2, write([ASKED, CALLED, ANSWERED], [SAID]), **more),
    ]


def exchange(start, question, answer, keys=None, **more):
    attributes = as_parts([message("user", question)], [message("assistant", answer)])
    return span(start, attributes | (keys or {}), **more)


def chats_of(case):
    return [step["chat"] for step in case["steps"]]


@pytest.mark.parametrize("export", [otlp, jaeger])
@pytest.mark.parametrize(
    "write", [as_parts, as_flat_keys, as_openinference], ids=["parts", "flat", "openinference"]
)
def test_each_convention_in_each_file_gives_the_same_tape(desk, export, write):
    desk.take_in(export(*reversed(pricing(write))))
    assert (desk.turns(), chats_of(desk.case())) == (TURNS, ["Sencha?"])


@pytest.mark.parametrize("is_nested", [True, False])
def test_a_call_that_two_instrumentations_saw_is_one_turn(desk, is_nested):
    outer = [
        one | {"id": one["id"] + 100, "start": one["start"] - 0.25, "end": one["end"] + 0.25}
        for one in pricing(as_openinference, scope="framework")
    ]
    inner = [one | {"parent": one["id"] + 100 if is_nested else None} for one in pricing()]
    desk.take_in(otlp(*outer, *inner, *inner))
    assert desk.turns() == TURNS


def test_traces_are_one_conversation_by_their_session_or_their_history(desk):
    asking, answering = pricing()
    desk.take_in(
        otlp(
            asking,
            answering | {"trace": 2},
            exchange(20, "One", "1", {"session.id": "ann"}, trace=3),
            exchange(22, "Two", "2", {"session.id": "bob"}, trace=4),
            exchange(24, "Three", "3", {"session.id": "ann"}, trace=5),
        )
    )
    assert desk.turns("100000000000") == TURNS
    assert [chats_of(desk.case(name)) for name in ("ann", "bob")] == [["One", "Three"], ["Two"]]


def test_a_sub_agents_question_is_not_the_users(desk):
    tool = span(11, {"gen_ai.operation.name": "execute_tool"})
    asked = exchange(11.25, "Look up sencha", "9.5", seconds=0.5, parent=11, id=50)
    desk.take_in(otlp(*pricing(), tool, asked))
    assert desk.turns() == [TURNS[0], {"say": "9.5", "seconds": 0.5}, TURNS[1]]
    assert chats_of(desk.case()) == ["Sencha?"]


def test_calls_that_overlapped_may_come_in_any_order(desk):
    desk.take_in(otlp(exchange(10, "Left", "L", seconds=3), exchange(11, "Right", "R")))
    assert [turn["when"] for turn in desk.turns()] == [{"user": "Left"}, {"user": "Right"}]


@pytest.mark.parametrize(
    ("error", "fault"), [("Error code: 429", 429), ("Request timed out.", "timeout"), ("?", 500)]
)
def test_a_call_that_failed_and_was_tried_again_does_so_on_the_tape(desk, error, fault):
    desk.take_in(otlp(span(8, as_parts([ASKED], []), error=error), *pricing()))
    assert desk.turns() == [{"error": fault, "seconds": 1}, *TURNS]
    assert (chats_of(desk.case()), desk.case()["expect"]) == (["Sencha?"], {"calls": 3})


def test_a_call_without_a_span_is_read_from_a_later_history(desk):
    assert "Some model calls have no span" in desk.take_in(otlp(pricing()[1]))
    assert desk.turns() == [{"call": TURNS[0]["call"]}, TURNS[1]]


def test_what_was_cut_short_is_neither_compared_nor_expected(desk):
    cut = [one | {"text": "9...[truncated]"} for one in (ANSWERED, SAID)]
    answering = span(12, as_parts([ASKED, CALLED, cut[0]], [cut[1]]))
    assert "cut short" in desk.take_in(otlp(pricing()[0], answering))
    assert "results" not in desk.turns()[1]
    assert list(desk.case()["steps"][0]["expect"]) == ["tools"]


def test_a_case_whose_question_was_not_captured_does_not_load(desk):
    assert "Write it in" in desk.take_in(otlp(span(10, as_parts([], [SAID]))))
    done = desk.command("lab", "run", "cases")
    assert (done.returncode, "what the user said" in done.output) == (2, True)


def test_a_spans_attribute_groups_takes(desk):
    spans = [exchange(10 * n, "Hi", f"Hello {n}", {"app.task": "greet"}, trace=n) for n in (1, 2)]
    desk.take_in(otlp(*spans), "--group-by", "app.task")
    assert desk.turns("task-greet.takes/2")[0]["say"] == "Hello 2"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"http.route": "/"}, "has 1 span, and none is a model call"),
        ({"gen_ai.operation.name": "chat"}, "No content was captured"),
        (as_openinference(*[[message("user", "__REDACTED__")]] * 2), "No content was captured"),
    ],
)
def test_a_trace_without_a_conversation_says_what_it_lacks(desk, keys, reason):
    assert reason in desk.refusal(otlp(span(10, keys)))


@pytest.mark.skipif(not SAMPLES, reason="set AGENARC_TRACES to a folder with agentevals/")
@pytest.mark.parametrize(
    ("name", "question", "tokens"),
    [
        ("helm", "list all Helm releases", [1820, 1956]),
        ("helm_3", "I need all the Helm releases right now!!", [1909, 2138]),
        ("tempo_export_with_batches", "list all helm releases\n", [2256, 2392]),
    ],
)
def test_published_traces_import_with_each_call_once(desk, name, question, tokens):
    desk.take_in(Path(SAMPLES, "agentevals", f"{name}.json"))
    calling, answering = turns = desk.turns()
    assert [turn["usage"]["input"] for turn in turns] == tokens
    assert [call["name"] for call in calling["call"]] == ["helm_list_releases"]
    assert "kagent-crds" in answering["results"][0]
    (step,) = desk.case()["steps"]
    assert (step["chat"], step["expect"]["reply"]) == (question, answering["say"])
    assert desk.command("tape", "check", "cases").returncode == 0


GENAI, OPENINFERENCE = (
    "opentelemetry.instrumentation.genai.openai",
    "openinference.instrumentation.openai",
)
REAL = {
    f"{name}-{function}": (module, function, capture)
    for function in ("chat", "respond")
    for name, module, capture in (
        ("spans", GENAI, "SPAN_ONLY"),
        ("logs", GENAI, "EVENT_ONLY"),
        ("openinference", OPENINFERENCE, "NO_CONTENT"),
    )
}
QUESTIONS = ["Sencha?", "And cola?"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """The tea agent has talked to a provider under each real instrumentation."""
    desk = Desk(tmp_path_factory.mktemp("traced"))
    shutil.copy(HERE / "make_traces.py", desk.folder)
    runs = [[name, *how, QUESTIONS] for name, how in REAL.items()]
    runs.append(["no-content", GENAI, "chat", "NO_CONTENT", QUESTIONS])

    def answer(request):
        if results := request.prompt.tool_results:
            return saying("None." if results[0].text.startswith("Error") else "9.50.")
        return calling_tools(price={"tea": request.prompt.user.split()[-1].lower().strip("?")})

    with Upstream() as provider:
        provider.answer = answer
        env = {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "unused"}
        done = run_python("make_traces.py", json.dumps(runs), cwd=desk.folder, env=env)
    assert done.returncode == 0, done.stderr
    return desk


@pytest.mark.server
def test_a_real_traces_case_passes_against_the_agent_that_made_it(traced):
    for name, (_, function, _) in REAL.items():
        file, target = traced.folder / f"{name}.jsonl", f"tea_agent:{function}"
        traced.take_in(file, target=target, into=f"cases/{name}")
        turns = traced.turns(f"{name}/*")
        assert [turn.get("results") for turn in turns[1::2]] == [[SENCHA], ["Error: no such tea"]]
        assert chats_of(traced.case(f"{name}/*")) == QUESTIONS
    failing = span(8, as_parts([ASKED], []), error="Error code: 503")
    traced.take_in(otlp(failing, *pricing()), into="cases/retried")
    traced.take_in(otlp(failing), into="cases/given-up")
    results = traced.results()
    assert (len(results), failures_in(results)) == (len(REAL) + 2, {})


@pytest.mark.server
def test_a_real_trace_without_content_says_how_to_capture_it(traced):
    assert "CAPTURE_MESSAGE_CONTENT" in traced.refusal(traced.folder / "no-content.jsonl")
