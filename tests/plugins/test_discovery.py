import json
import shutil
import sys

import pytest

from agenarc.plugins.listing import list_operators
from agenarc.runtime import check_flow
from tests.engine.drawing import EXAMPLES, START, log, node
from tests.plugins.writing import python_plugin, returning, source, use, write_files


def errors(path):
    return " ".join(problem.text for problem in check_flow(path) if problem.severity == "error")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution whose entry point `kit` has this value."""

    def write(value, files):
        metadata = {
            "kit-2.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: kit\nVersion: 2.0\n",
            "kit-2.0.dist-info/entry_points.txt": f"[agenarc.plugins]\nkit = {value}\n",
        }
        write_files(tmp_path / "site", files | metadata)
        monkeypatch.syspath_prepend(tmp_path / "site")

    yield write
    for name in [name for name in sys.modules if name.startswith("acme")]:
        del sys.modules[name]


def test_the_nearest_plugin_of_a_name_wins_and_none_is_copied(bundle, run, home, install, cli):
    install("acme:Op", {"acme.py": returning("'installed'")})
    write_files(home / ".agenarc", python_plugin(returning("'home'")))
    files = python_plugin(returning("'plugins'")) | python_plugin(
        returning("'assets'"), place="assets/plugins", version="9"
    )
    path = bundle([use("op")], files=files)
    listing = cli("plugins", path).out
    assert listing.count("hidden") == 3
    assert f"home: {home / '.agenarc/plugins/kit'}" in listing
    places = {
        "plugins": path / "plugins",
        "assets": path / "assets",
        "home": home / ".agenarc/plugins",
    }
    for expected, folder in places.items():
        assert run(path).outputs["op"] == {"value": expected}
        assert (home / ".agenarc/plugins/kit/plugin.py").read_text() == returning("'home'")
        shutil.rmtree(folder)
    assert run(path).outputs["op"] == {"value": "installed"}
    assert not (home / ".agenarc/plugins").exists()


def test_an_installed_package_is_found_without_importing_it(bundle, run, install):
    code = "from acme import WORD\n" + returning("WORD")
    package = python_plugin(code, place="acme", operators=["Op"])
    install("acme.kit", package | {"acme/__init__.py": "WORD = 'packaged'"})
    path = bundle([use("op")])
    assert check_flow(path) == []
    assert "acme" not in sys.modules
    assert run(path).outputs["op"] == {"value": "packaged"}


def test_two_bundles_keep_their_own_plugins_and_helpers(bundle, run):
    def files(word):
        code = "import helper\nfrom . import helper as same\n" + returning(
            "helper.WORD + same.WORD"
        )
        return python_plugin(code) | {"plugins/kit/helper.py": f"WORD = '{word}'"}

    child = bundle([use("op")], files=files("b"))
    parent = bundle([use("op"), node("child", "SubGraph", bundle=str(child))], files=files("a"))
    assert run(parent).outputs == {"op": {"value": "aa"}, "child": {"value": "bb"}}
    assert not [name for name in sys.modules if name.startswith(("helper", "agenarc_plugin"))]
    assert not list(parent.rglob("__pycache__"))


def test_only_running_runs_plugin_code(bundle, cli, tmp_path):
    mark = tmp_path / "imported"
    code = f"open({str(mark)!r}, 'w').close()\n" + returning(7)
    path = bundle([use("op"), log("out")], "op.value > out.message", files=python_plugin(code))
    packed = tmp_path / "packed.agrc"
    for command in (["validate", path], ["pack", path, packed], ["plugins", packed]):
        assert cli(*command).code == 0
    assert "with your rights: kit (python, bundle)" in cli("info", packed).out
    assert not mark.exists()
    assert cli("run", packed).out == "7\n"
    assert mark.exists()


@pytest.mark.parametrize("command", ["run", "shell", "serve", "validate", "info", "pack"])
def test_f6_a_missing_plugin_is_an_error_under_every_command(bundle, cli, command):
    done = cli(command, bundle([START, use("op", "kti")], files=python_plugin(returning(1))))
    assert done.code == 2
    assert "plugin 'kti': not found. Did you mean 'kit'?" in done.err


def manifest(**fields):
    return {"plugins/kit/agenarc.json": json.dumps(fields)}


@pytest.mark.parametrize(
    ("step", "files", "cause"),
    [
        (use("op", function="Opp"), python_plugin(returning(1), operators=["Op"]), "mean 'Op'"),
        (use("op"), python_plugin("class Op(:"), "plugin.py:1: SyntaxError"),
        (use("op"), manifest(), "plugin.py cannot be read"),
        (use("op"), {"plugins/kit/agenarc.json": "{,}"}, "agenarc.json:1: not valid JSON"),
        (use("op"), {"plugins/kit/agenarc.json": "[]"}, "expected keys and values"),
        (use("op"), manifest(name="other"), "names it 'other'"),
        (use("op"), manifest() | {"plugins/b/agenarc.json": '{"name": "kit"}'}, "both"),
        (use("op"), manifest(loader="external"), "config.command is missing"),
        (use("op"), manifest(loader="external", config={"protocol": "grpc"}), "'stdio' or 'http'"),
        (use("op"), manifest(loader="external", config={"protocol": "http"}), "config.url"),
        (use("op"), manifest(symbols=["Op"]), "libkit.so is missing"),
        (source("op"), python_plugin(returning(1), operators=["Op"]), "must name an operator: Op"),
        (node("op", "Plugin"), {}, "config.plugin is missing"),
        (source("op", "schedule"), {}, "either every"),
        (source("op", "schedule", cron="61 * * * *"), {}, "Bad minute"),
        (source("op", "schedule", cron="* * * * *", timezone="Mars"), {}, "'Mars'"),
        (source("op", "webhook", path="/health"), {}, "outside /health"),
        (source("op", "webhook", pth="/x"), {}, "unknown key 'pth'"),
    ],
)
def test_validation_names_the_cause(bundle, step, files, cause):
    assert cause in errors(bundle([step], files=files))


def test_a_broken_plugin_is_not_passed_over_and_harms_no_other(bundle, run, home):
    write_files(home / ".agenarc", python_plugin(returning(1)))
    files = {"plugins/kit/agenarc.json": "{"} | python_plugin(returning(2), "good")
    assert "not valid JSON" in errors(bundle([use("op")], files=files))
    assert run(bundle([use("op", "good")], files=files)).outputs["op"] == {"value": 2}


def test_an_edge_from_a_port_that_the_manifest_lacks_warns(bundle):
    files = python_plugin(returning(1), operators=[{"name": "Op", "outputs": {"value": "number"}}])
    (problem,) = check_flow(bundle([use("op"), log("out")], "op.valeu > out.data", files=files))
    assert (problem.severity, "Did you mean 'value'" in problem.message) == ("warning", True)


def test_operators_are_listed_with_ports_and_schemas(cli):
    found = {info.plugin: info for info in list_operators(EXAMPLES / "plugins/python.agrc")}
    assert [(port.name, port.type) for port in found["words"].outputs] == [("short", "string")]
    assert found["schedule"].function is None
    assert "cron" in found["schedule"].config_schema["properties"]
    inbox = json.loads(cli("plugins", EXAMPLES / "euchea.agrc", "--json").out)[0]
    assert (inbox["origin"], inbox["operators"][0]["function"]) == ("bundle", None)
    assert "folder" in inbox["operators"][0]["config_schema"]["properties"]
