import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc.engine.state import ExecutionContext
from agenarc.engine.templates import Template, TemplateError
from tests.engine.drawing import START, llm, log, node, script

VALUES = {
    "who": "Ines",
    "yes": True,
    "zero": 0,
    "order": {"items": ["tea", "jam"], "n": 2},
    "rows": [{"name": "a", "tags": [1, 2]}, {"name": "b", "tags": []}],
    "dotted.key": "flat",
    "名字": "伊",
    "trap": "{{who}}{% if yes %}",
}


def render(source, values=VALUES):
    return Template(source).render(ExecutionContext(values).lookup)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{order.items}}", "['tea', 'jam']"),
        ("{{context.who}} {{dotted.key}} {{ 名字 }} {{zero}}", "Ines flat 伊 0"),
        ("{{who}}" * 12, "Ines" * 12),
        ("{% for r in rows %}{{r.name}}{% for t in r.tags %}{{t}}{% endfor %}{% endfor %}", "a12b"),
        ("{% if yes %}{% if zero %}a{% else %}b{% endif %}{% else %}c{% endif %}", "b"),
        (
            "{% for i in order.items %}{{loop.iteration}}{{loop.current_item}} {% endfor %}",
            "1tea 2jam ",
        ),
        ("{% for i in order.items %}{{loop.accumulator}}{% endfor %}", "[]['tea']"),
        ("{% for c in who %}x{% endfor %}{% for c in order %}x{% endfor %}", ""),
        ("{{who.upper}}{{who.__class__}}{{order.keys}}{{nope.deeper}}", ""),
        ("{{trap}}", "{{who}}{% if yes %}"),
        ('{{"a": {"b": 1}}} 100{% {{{who}}}', '{{"a": {"b": 1}}} 100{% {Ines}'),
        ("{% raw %}{{who | upper}}{% endraw %}", "{{who | upper}}"),
    ],
)
def test_f9_rendering(source, text):
    assert render(source) == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{% if x %}", "line 2 .* needs {% endif %}"),
        ("{% for x in y %}{% endif %}", "needs {% endfor %}, not {% endif %}"),
        ("{% else %}", "no opening tag"),
        ("{{who", "expected {{key}}"),
        ("{{ who | upper }}", "no filters"),
        ("{% if a == 1 %}{% endif %}", "no filters or expressions"),
        ("{% raw %}", "needs {% endraw %}"),
        ("{% if a %}" * 2000, "nested more than 32"),
    ],
)
def test_a_bad_template_says_where_and_why(source, message):
    with pytest.raises(TemplateError, match=message):
        Template(source)


@pytest.mark.parametrize("body", ["", "{{big}}"])
def test_a_runaway_template_is_stopped(body):
    source = "{% for a in n %}" * 4 + body + "{% endfor %}" * 4
    with pytest.raises(TemplateError, match="more than"):
        render(source, {"n": [0] * 200, "big": "x" * 1000})


PIECES = [
    "{{",
    "}}",
    "{%",
    "%}",
    "{",
    " ",
    "\n",
    ".",
    "if ",
    "for x in ",
    "else",
    "endif",
    "endfor",
]


@given(st.lists(st.sampled_from([*PIECES, "raw", "endraw", "who", "rows", "x"])).map("".join))
def test_any_text_renders_or_is_refused_with_its_line(source):
    try:
        rendered = render(source)
    except TemplateError as error:
        rendered = str(error)
        assert rendered.startswith("bad template on line")
    assert "{{" in source or "{%" in source or rendered == source


def _combine(parts):
    def branch(test, then, otherwise):
        source = f"{{% if {test} %}}{then[0]}{{% else %}}{otherwise[0]}{{% endif %}}"
        return source, (then if VALUES[test] else otherwise)[1]

    return st.one_of(
        st.lists(parts).map(lambda ps: ("".join(p[0] for p in ps), "".join(p[1] for p in ps))),
        st.builds(branch, st.sampled_from(["yes", "zero"]), parts, parts),
        parts.map(lambda p: (f"{{% for r in rows %}}{p[0]}{{% endfor %}}", p[1] * 2)),
    )


@given(
    st.recursive(
        st.text(st.characters(exclude_characters="{")).map(lambda text: (text, text))
        | st.sampled_from(["who", "trap"]).map(lambda key: (f"{{{{{key}}}}}", VALUES[key])),
        _combine,
        max_leaves=10,
    )
)
def test_a_template_built_from_known_parts_gives_their_text(pair):
    assert render(pair[0]) == pair[1]


def test_f9_the_documented_roots(bundle, run, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    monkeypatch.setenv("PRIVATE", "hidden")
    text = "{{nodes.llm-1.result.a}} {{nodes.llm-1.outputs.success}} {{env.REGION}}{{env.PRIVATE}} "
    nodes = [script("llm-1", "{'a': 1}"), log("end", defaults={"message": text + "{{context}}"})]
    path = bundle(nodes, "llm-1 > end", manifest={"permissions": {"allowed_env": ["REGION"]}})
    assert run(path, {"k": "v"}).answer == "1 True north {'k': 'v'}"


@pytest.mark.parametrize("text", ["{{secret}}", "agrc://prompts/p.pt", "{% if"])
def test_f9_data_stays_data(bundle, run, tape, text):
    nodes = [START, llm("m", system_prompt="{{payload}}"), log("end"), script("s", f"'{text}'")]
    edges = "start.payload > m.messages, m.response > end.message"
    path = bundle(nodes, edges, files={"prompts/p.pt": "file"})
    result = run(path, {"payload": text, "secret": "leak"}, tape({"say": text}))
    assert [message["content"] for message in run.sent[0]["messages"]] == [text, text]
    assert result.answer == result.outputs["s"]["result"] == text


def test_a_template_can_give_a_number_setting(bundle, run, tape):
    nodes = [START, llm("m", temperature="{{heat}}")]
    path = bundle(nodes, "start.payload > m.messages")
    run(path, {"payload": "x", "heat": 0.25}, tape({"say": "ok"}))
    assert run.sent[0]["temperature"] == 0.25
    assert "temperature" in run(path, {"payload": "x", "heat": "hot"}).error


def test_one_history_for_each_user(bundle, run):
    ask = node("ask", "Prompt_Builder", history="{{nodes.start.user_id}}")
    path = bundle([START, ask], "start.message > ask.user")
    first = run(path, {"payload": {"user_id": 1, "message": "one"}})
    second = run(path, {"payload": {"user_id": 2, "message": "two"}}, context=first.context)
    histories = [second.context.get(f"_history.{user}") for user in "12"]
    assert [history[0]["content"] for history in histories] == ["one", "two"]
