import io
import json
import shutil
import tempfile
import zipfile

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc.operators.builtin import BUILTIN_OPERATORS
from agenarc.plugins.node import PluginNode
from agenarc.protocol.schema import Flow, Manifest, Port
from agenarc.runtime import check_flow
from tests.engine.drawing import EXAMPLES, ROOT, START, flow, llm, log, node, script

SAMPLES = [*EXAMPLES.glob("*.agrc"), *(ROOT / "tests/engine/conformance").glob("*.agrc")]


def test_f24_every_problem_is_listed_at_once_with_the_nearest_name(bundle, cli):
    nodes = [
        START,
        log("out"),
        log("out"),
        node("typo", "LLM_Tsak"),
        {"id": "bare", "type": "Log", "lable": "x"},
        llm("chat", system_prompt="agrc://prompts/sytem.pt", temperature="warm"),
        node("route", "Router", conditions=[{"operator": "startswith_", "output": "yes"}]),
        log("text", defaults={"message": "{% if x %}"}),
        script("code", "x = = 1"),
        log("safe", errorHandling={"strategy": "fallback", "fallbackNode": "ot"}),
        node("child", "SubGraph", bundle="sub/nope.agrc"),
    ]
    edges = "start.paylaod > out.message, strat > out, route.ye > out.data, start.raw > text.mesage"
    path = bundle(nodes, edges, files={"prompts/system.pt": ""}, errorNode="handler")

    done = cli("validate", path)

    assert (done.code, done.out) == (2, f"{path} cannot run: 14 errors, 2 warnings.\n")
    for expected in [
        "node 'out': duplicate id",
        "unknown type 'LLM_Tsak'. Did you mean 'LLM_Task'?",
        "node 'bare': the key 'label' is missing",
        "'lable' is ignored. Did you mean 'label'?",
        "no such file. Did you mean 'system.pt'?",
        "node 'chat': temperature:",
        "unknown operator 'startswith_'. Did you mean 'startsWith'?",
        "needs {% endif %}",
        "node 'code': script: SyntaxError",
        "fallbackNode 'ot' is not a node. Did you mean 'out'?",
        "sub/nope.agrc: no such bundle",
        "edges[0]: 'start' has no output 'paylaod'. Did you mean 'payload'?",
        "edges[1]: the source 'strat' is not a node. Did you mean 'start'?",
        "has no output 'ye'. Did you mean 'yes'?",
        "error: " + f"{path}/flow.json: edges[3]: 'text' has no input 'mesage'",
        "errorNode 'handler' is not a node",
    ]:
        assert expected in done.err
    assert cli("run", path).code == 2


def test_what_does_no_harm_only_warns(bundle, cli):
    manifest = {"autor": "x", "permissions": {"gas_budget": 5, "allowed_modules": []}}
    nodes = [
        START | {"colour": "red"},
        llm("m", temprature=1, system_prompt="{{env.HOME}} {{nodes.strat.payload}}"),
        log("l", outputs=[{"name": "data", "type": "integer"}]),
    ]
    done = cli("validate", bundle(nodes, "start.payload > m.message", manifest=manifest), "--json")
    report = json.loads(done.out)
    assert (done.code, report["valid"]) == (0, True)
    found = [(problem["node"], problem["message"]) for problem in report["problems"]]
    for node_id, text in [
        (None, "Did you mean 'author'"),
        (None, "gas_budget has no effect"),
        (None, "allowed_modules has no effect"),
        ("start", "'colour' is ignored"),
        ("l", "type 'integer'"),
        ("m", "Did you mean 'temperature'"),
        ("m", "allowed_env"),
        ("m", "nothing is wired to 'messages'"),
        ("m", "Did you mean 'start'"),
        ("m", "Did you mean 'messages'"),
    ]:
        assert any(at == node_id and text in message for at, message in found), text


@pytest.mark.parametrize(
    ("nodes", "edges", "cause"),
    [
        ([], "", "no nodes"),
        ([log("a"), log("b")], "a.data > b, b.data > a", "no entry node"),
        ([START, log("a"), log("b")], "a.data > a, a > b", "never runs"),
        ([node("c", "SubGraph", bundle=".")], "", "SubGraph cycle"),
        ([node("w", "Asset_Writer", defaults={"path": "agrc://../x"})], "", "leaves the bundle"),
        ([node("s", "Script_Node")], "", "there is no script"),
        ([script("s", "return 1")], "", "'return' outside function"),
        (
            [llm("m", providers=[{"name": "a", "modle": "b"}])],
            "",
            "providers[0]: unknown key 'modle'",
        ),
        ([node("c", "SubGraph")], "", "config.bundle is missing"),
        ([log("a", checkpoint="yes")], "", "checkpoint: expected true or false, not 'yes'"),
        ([log("a", output_to_context={"k": {"ref": "outputs.dta"}})], "", "Did you mean 'data'"),
        ([llm("m", response_schema={"type": "thing"})], "", "not a valid JSON Schema"),
        ([llm("m", tools=[{"description": "x"}])], "", "tool 1 has no name"),
        ([llm("m", tools="agrc://assets/bad.json")], "", "tools: not valid JSON"),
        ([node("r", "Asset_Reader", path="agrc://assets/no.txt")], "", "no such file"),
    ],
)
def test_f14_f24_a_flow_that_cannot_run_is_refused(bundle, cli, nodes, edges, cause):
    done = cli("validate", bundle(nodes, edges, files={"assets/bad.json": "[1,"}))
    assert done.code == 2
    assert cause in done.err


def test_a_cycle_through_two_bundles_is_named(bundle, cli):
    bundle([node("c", "SubGraph", bundle="../a")], name="b")
    assert (
        "SubGraph cycle" in cli("run", bundle([node("c", "SubGraph", bundle="../b")], name="a")).err
    )


@pytest.mark.parametrize("command", ["run", "validate", "info", "pack"])
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("flow.json", '{"version": "1.0.0",\n "nodes": [}', "flow.json:2: not valid JSON"),
        ("flow.json", "[]", "should be a JSON object"),
        ("flow.json", '{"nodes": [], "nodes": []}', "'nodes' appears twice"),
        ("flow.json", "[" * 100_000, "nested more than 100"),
        ("flow.json", '{"metadata": ' + "[" * 200 + "]" * 200 + "}", "nested more than 100"),
        ("flow.json", "{}".encode("utf-16"), "not UTF-8"),
        ("manifest.json", "{", "manifest.json:1: not valid JSON"),
        ("manifest.json", '{"entry": "../flow.json"}', "leaves the bundle"),
        ("manifest.json", '{"permissions": {"assets": "rw"}}', "three letters"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_f17_f24_a_broken_file_gets_exit_2_and_its_cause(
    bundle, cli, command, name, content, cause
):
    done = cli(command, bundle([START], files={name: content}))
    assert done.code == 2
    assert cause in done.err


def test_a_broken_config_file_gets_exit_2(bundle, cli, home):
    (home / ".agenarc").mkdir()
    (home / ".agenarc/config.yaml").write_text("providers: [")
    done = cli("run", bundle([START]))
    assert (done.code, "not valid YAML" in done.err) == (2, True)


HELLO = json.dumps(flow([log("l", defaults={"message": "hello"})]))


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def link_entry():
    entry = zipfile.ZipInfo("assets/link")
    entry.external_attr = 0o120777 << 16
    return entry


@pytest.fixture
def temp(tmp_path, monkeypatch):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"not a zip", "not a usable zip"),
        (lambda: zipped({"flow.json": HELLO})[:-30], "not a usable zip"),
        (lambda: zipped({"flow.json": HELLO, "../out.txt": ""}), "outside the bundle"),
        (lambda: zipped({"flow.json": HELLO, "a\\..\\..\\out.txt": ""}), "outside the bundle"),
        (lambda: zipped({"flow.json": HELLO, link_entry(): ".."}), "symbolic link"),
        (lambda: zipped({"flow.json": HELLO, "big": bytes(201 * 2**20)}), "expands to 201 MB"),
        (lambda: zipped(dict.fromkeys(map(str, range(10_001)), "")), "10,001 files"),
        (lambda: zipped({"readme.txt": ""}), "has no flow.json"),
        (lambda: zipped({"a/flow.json": HELLO, "b/flow.json": HELLO}), "several bundles"),
    ],
    ids=["text", "cut", "dots", "backslashes", "link", "bomb", "many", "empty", "two"],
)
def test_f24_a_bad_zip_is_refused_and_leaves_nothing(tmp_path, temp, cli, make, cause):
    (path := tmp_path / "bad.agrc").write_bytes(make())
    done = cli("run", path)
    assert done.code == 2
    assert cause in done.err
    assert list(temp.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("top.agrc", zipped({"flow.json": HELLO})),
        ("mac.agrc", zipped({"x/flow.json": HELLO, "__MACOSX/x/._flow.json": ""})),
        ("windows.agrc", zipped({"x\\": "", "x\\flow.json": "\ufeff" + HELLO})),
        ("entry.agrc", zipped({"main.json": HELLO, "manifest.json": '{"entry": "main.json"}'})),
        ("bare.json", HELLO.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_f17_f25_every_form_of_bundle_runs_and_leaves_no_copy(tmp_path, temp, cli, name, content):
    (tmp_path / name).write_bytes(content)
    assert cli("run", tmp_path / name).out == "hello\n"
    assert list(temp.iterdir()) == []


def test_a_flow_or_child_that_is_a_link_out_of_the_bundle_is_refused(bundle, cli):
    elsewhere = bundle([START])
    parent = bundle([node("c", "SubGraph", bundle="c.agrc")])
    (parent / "c.agrc").symlink_to(elsewhere)
    assert "leaves the bundle" in cli("run", parent).err
    (parent / "flow.json").unlink()
    (parent / "flow.json").symlink_to(elsewhere / "flow.json")
    assert "leaves the bundle" in cli("run", parent).err


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield (*path, key)
        if isinstance(child, dict | list):
            yield from places(child, (*path, key))


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return {s: shutil.copytree(s, tmp_path_factory.mktemp("sample") / "x.agrc") for s in SAMPLES}


@settings(max_examples=300)
@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_no_wrong_value_makes_validation_crash(copies, sample, data):
    document = parent = json.loads((sample / "flow.json").read_text())
    *path, last = data.draw(st.sampled_from(list(places(document))))
    for key in path:
        parent = parent[key]
    wrong = [None, "", "\0", "x" * 5000, "agrc://", "{{x}}", -1, 1.5, True, [], [1], {}, {"a": 1}]
    parent[last] = data.draw(st.sampled_from(wrong))
    (copies[sample] / "flow.json").write_text(json.dumps(document))
    assert all(problem.message for problem in check_flow(copies[sample]))


@pytest.mark.parametrize(("name", "model"), [("flow", Flow), ("manifest", Manifest)])
def test_the_published_schemas_are_current_and_accept_the_samples(name, model):
    """To renew one, write `model.model_json_schema()` to its file."""
    schema = json.loads((ROOT / f"schemas/{name}.schema.json").read_text())
    assert schema == model.model_json_schema()
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    for sample in SAMPLES:
        validator.validate(json.loads((sample / f"{name}.json").read_text()))


def test_every_node_type_describes_itself_and_is_in_the_manual():
    manual = (ROOT / "docs/reference/nodes.md").read_text()
    for name, operator in {**BUILTIN_OPERATORS, "Plugin": PluginNode}.items():
        assert operator.__doc__
        section = manual.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
        settings = operator.Settings.model_json_schema()["properties"].keys()
        own = settings - {"timeout", "max_iterations", "output_to_context"}
        ports = {*(operator.traits.inputs or ()), *(operator.traits.outputs or ())}
        assert [word for word in own | ports if f"`{word}`" not in section] == [], name


def test_a_port_takes_its_fields_by_position():
    assert Port("a", "string", default=1) == Port(name="a", type="string", default=1)


def routing(**condition):
    return node("r", "Router", conditions=[{"operator": "exists", "output": "yes", **condition}])


@pytest.mark.parametrize(
    ("step", "severity", "cause"),
    [
        (routing(ref="nodes.strat.outputs.payload"), "warning", "Did you mean 'start'?"),
        (routing(ref="nodes.start.outputs.paylod"), "warning", "Did you mean 'payload'?"),
        (routing(operator="gt"), "error", "'gt' has no 'value'"),
        (log("l", defaults={"data": "{{nodes.start.paylod}}"}), "warning", "mean 'payload'?"),
        (log("l", defaults={"data": "arc://prompts/p.pt"}), "warning", "starts with agrc://"),
        (script("s", "'Hello {{name}}'"), "warning", "{{name}} stays as it is"),
        (script("s", "str(input)"), "warning", "`input` is None"),
    ],
)
def test_what_would_silently_give_a_wrong_value_is_reported(bundle, step, severity, cause):
    (problem,) = check_flow(bundle([START, step]))
    assert (problem.severity, cause in problem.message) == (severity, True)


def test_sound_forms_are_not_warned_of(bundle):
    text = "{{nodes.start.payload.a}} {{nodes.start.outputs}} {{nodes.start.outputs.raw}}"
    nodes = [START, routing(), log("l", defaults={"message": text}), script("s", "f'{{n}}'")]
    assert check_flow(bundle(nodes, "start.payload > r.input, r.yes > l")) == []


def test_an_unknown_key_gets_no_far_fetched_suggestion(bundle):
    (problem,) = check_flow(bundle([START | {"position": [0, 0]}]))
    assert problem.message == "the unknown key 'position' is ignored."


@pytest.mark.parametrize(
    "manifest",
    [
        {"hot_reload": "true", "entry": "", "permissions": []},
        {"permissions": {"gas_budget": 10000.0, "allowed_modules": None}},
        {"permissions": {"gas_budget": None, "allowed_modules": "json"}},
    ],
)
def test_a_careless_manifest_runs(bundle, run, manifest):
    result = run(bundle([START], manifest=manifest))
    assert result.status == "success"
    assert result.plan.bundle.manifest.hot_reload == ("hot_reload" in manifest)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("// mine\n{}", "comments"), ('{"a": [1, ]}', "comma"), ("{'a': 1}", "double quotes")],
)
def test_json_as_people_type_it_is_explained(bundle, text, cause):
    assert cause in check_flow(bundle([], files={"flow.json": text}))[0].message
