"""What learners write for each TODO: nothing, too little, a slip, or what the bench approves."""

import json
import re
import shutil
import textwrap
from hashlib import sha256
from string import Template

import pytest

from agenarc.lab import bundled_labs, write_starter
from agenarc.lab.course.pages import read_lesson
from tests.course.conftest import lab_with_agentscope, require

pytestmark = pytest.mark.server

LABS = {lab.id: lab for lab in bundled_labs()}
OPEN_TODO = re.compile(r"^( *)raise NotImplementedError.*\n", re.MULTILINE)

SQLITE = 'AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work}/app.db")'
ASSEMBLE = f"""return assemble(
    storage or {SQLITE},
    message_bus or InMemoryMessageBus(),
    workspace_manager or LocalWorkspaceManager(f"{{work}}/files"),
    extra_credentials=[TapeCredential],
)"""
CALL = "await next_handler(**input_kwargs)"
CATCH = f"try:\n    return {CALL}\nexcept Exception as error:\n    "
SANDBOX = "return BubblewrapBackend(host_workdir={}, host_tmpdir={}, share_net=False)"
FILES, TEMPORARY = 'str(folder / "files")', 'str(folder / "tmp")'
WHOLE_SERVICE = SANDBOX.format("str(folder.parents[1])", "f'{folder.parents[2]}/tmp'")
IN_MEMORY = 'return given or AsyncSQLAlchemyStorage("sqlite+aiosqlite:///:memory:")'


def model(system_prompt):
    return {"model": {"config": {"system_prompt": system_prompt, "providers": ["a", "b"]}}}


def router(node, default, *conditions, **more):
    rows = [dict(zip(("operator", "value", "output"), row, strict=True)) for row in conditions]
    return {node: {"config": {"conditions": rows, "default": default, **more}}}


def desks(fits=("matchRegex", "(?s).{61}", "long"), refund="refund"):
    words = ("contains", refund, "billing"), ("contains", "parcel", "shipping")
    return (
        router("route", "front", *words)
        | router("fits", "done", fits, max_iterations=3)
        | {"gather": {"config": {"strategy": "concat"}}}
    )


def tickets(**send):
    return {"save": {"config": {"mode": "write", "transactional": True}}, "send": send}


def complete(folder, lab, answer, *edits):
    """Writes the starter with code in place of its TODO, or with these nodes. Gives its path."""
    path = write_starter(lab, folder / "mine")
    if lab.grades_flow:
        flow = json.loads((path := path / "flow.json").read_text())
        flow["nodes"] = [node | answer.get(node["id"], {}) for node in flow["nodes"]]
        text = json.dumps(flow, indent=2)
    else:
        text = OPEN_TODO.sub(lambda todo: textwrap.indent(f"{answer}\n", todo[1]), path.read_text())
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def grade(folder, lab, only=None):
    """Gives the exit code, the lab's result and its checks. `only` deselects the other checks."""
    require(*lab.about.needs)
    target = lab.id
    if only:
        target = shutil.copytree(lab.folder, folder / "lab")
        (target / "conftest.py").write_text(
            "def pytest_collection_modifyitems(items):\n"
            f"    items[:] = [item for item in items if item.name == 'test_{only}']\n"
        )
    app = lab.app_at(f"mine/{lab.solution.name}")
    options = "--app", app, "--json", "r.json", "--deadline", 90
    done = lab_with_agentscope("run", target, *options, cwd=folder)
    assert (folder / "r.json").exists(), done.stderr
    report = json.loads((folder / "r.json").read_text())
    return (
        done.returncode,
        report["labs"][0],
        {c["id"].partition("/")[2]: c for c in report["checks"]},
    )


def failure(folder, lab, check):
    code, result, checks = grade(folder, LABS[lab], check)
    assert (code, result["pass_code"], checks[check]["verdict"]) == (1, None, "failed"), checks
    return "\n".join(checks[check][part] for part in ("expected", "actual", "cause"))


def line_of(path, text):
    return path.read_text().partition(text)[0].count("\n") + 1


def filled_bench(lab):
    bench = read_lesson(lab).bench
    chosen = {name: bench.blocks[slot.takes[0]].code for name, slot in bench.slots.items()}
    return Template(bench.result).substitute(chosen)


def approved_by_bench(lab):
    result = filled_bench(lab)
    if not lab.grades_flow:
        code = result.rpartition("# the TODO\n")[2]
        return {"c1": f"return {code}", "c7": f"{code}\nreturn backend"}.get(lab.id, code)
    nodes = [json.loads('{"id"' + text) for text in result.split('{"id"')[1:]]
    routers = {id: node for id, node in desks().items() if id != "gather"}  # only drawn there
    return routers | {node["id"]: node for node in nodes}


@pytest.mark.parametrize("lab", LABS.values(), ids=list(LABS))
def test_what_the_bench_approves_earns_the_code_that_its_page_takes(tmp_path, lab):
    complete(tmp_path, lab, approved_by_bench(lab))
    for name in lab.about.beside:
        lines = filled_bench(lab).partition(f"# in {name}\n")[2].partition("\n\n")[0]
        with (tmp_path / "mine" / name).open("a") as case:
            print(textwrap.indent(lines, " " * 6), file=case)
    code, result, checks = grade(tmp_path, lab)
    assert (code, [check for check in checks.values() if check["verdict"] != "passed"]) == (0, [])
    assert sha256(result["pass_code"].encode()).hexdigest() == lab.about.pass_hash
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "r.json"]


DOING_NOTHING = {
    "c1": ("pass", "agent", "ends without a `return`"),
    "c2": ("return given", "history[default]", "storage must be a StorageBase"),
    "c3": ("pass", "order", "never calls `send`"),
    "c4": ("return []", "own_tools", "has to lend"),
    "c5": (f"return {CALL}", "log", "a line in the log"),
    "c6": ("shared_storage, bus = storage, message_bus", "task", "must be a MessageBus"),
    "c7": ("pass", "inside", "ends without a `return`"),
    "c8": ("return current_prompt", "rules", "Sign as the depot"),
    "g1": ({}, "prompt", "its TODO is still open"),
    "g2": ({}, "route", "a valid flow"),
    "g3": ({}, "memory", "its TODO is still open"),
}


@pytest.mark.parametrize("lab", LABS)
def test_a_todo_that_does_nothing_earns_no_code(tmp_path, lab):
    answer, check, saying = DOING_NOTHING[lab]
    complete(tmp_path, LABS[lab], answer)
    assert saying in failure(tmp_path, lab, check)


BY_CHANCE = """(seen := globals().setdefault('SEEN', [])).append('a401f at 09:30:00.401 in 401 ms')
log.warning('calling after %s', seen[1:])"""
LAZY = [
    ("c1", ASSEMBLE.replace("message_bus or ", ""), "wrong_slot", "without the message_bus"),
    ("c1", ASSEMBLE.replace("workspace_manager or ", ""), "wrong_slot", "the workspace_manager"),
    ("c1", ASSEMBLE.replace("{work}/app", "app"), "agent", "the database under `work`"),
    ("c1", ASSEMBLE.replace("{work}/files", "files"), "agent", "the workspaces under `work`"),
    ("c2", f"return given or {SQLITE}".replace("{work}/", ""), "pages[default]", "under `work`"),
    ("c4", "return [FunctionTool(lab_ship)]", "own_tools", '["lab_ship"]'),
    ("c5", f"log.warning('calling %s', input_kwargs)\nreturn {CALL}", "log", "the same as"),
    ("c5", f"{BY_CHANCE}\nreturn {CALL}", "log", "for a call that works"),
    ("c5", CATCH + "print()\n    raise", "log", "a line in the log"),
    ("c5", CATCH + "log.error(error)\n    raise OSError from error", "log", "a bare `raise`"),
    ("c7", WHOLE_SERVICE, "reach", '"database": true'),
    ("c7", SANDBOX.format(FILES, "f'{folder.parent}/tmp'"), "reach", '"neighbour": true'),
    ("c7", "from agentscope.tool import LocalBackend\nreturn LocalBackend()", "marker", "reads"),
    ("c8", "return ' '.join([*sorted(RULES), current_prompt])", "rules", "Sign as the depot"),
    ("g1", model("You serve Ada."), "prompt", "to name Ada"),
    ("g1", model("{{customer}}"), "prompt", "lacks of prompts/system.pt"),
    ("g2", desks(refund="want a refund"), "route", "asked about a refund"),
    ("g2", desks(fits=("contains", "depot", "long")), "loop", "each length"),
    ("g3", tickets(idempotent=False), "memory", "Send this letter"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("lab", "answer", "check", "saying"), LAZY, ids=[f"{row[0]}-{row[3]}" for row in LAZY]
)
def test_a_lazy_answer_fails(tmp_path, lab, answer, check, saying):
    complete(tmp_path, LABS[lab], answer)
    assert saying in failure(tmp_path, lab, check)
    assert not (tmp_path / "app.db").exists()


def test_a_plain_tmp_pathin_place_of_the_sandbox_fails(tmp_path):
    local = "__import__('agentscope').app.workspace_manager.LocalWorkspaceManager(str(work / 'w'))"
    complete(tmp_path, LABS["c7"], "pass", ('Sandboxes(work / "sandboxes")', local))
    assert "reads of the marker" in failure(tmp_path, "c7", "marker")


@pytest.mark.parametrize(
    "logs", ["log.debug('no luck')", "logging.exception(error)", "print(repr(error))"]
)
def test_any_way_of_logging_passes_but_one_check_earns_no_code(tmp_path, logs):
    complete(tmp_path, LABS["c5"], f"log.info('calling')\n{CATCH}{logs}\n    raise error")
    code, result, checks = grade(tmp_path, LABS["c5"], only="log")
    assert (checks["log"]["verdict"], checks["retry"]["verdict"]) == ("passed", "skipped"), checks
    assert (code, result["xp"], result["pass_code"]) == (0, 0, None)


SLIPS = [
    ("c1", ASSEMBLE.replace("assemble", "assembel"), "agent", "assembel", "mean 'assemble'"),
    ("c2", IN_MEMORY, "pages[default]", ":memory:", "dies with"),
    ("c3", "send(message)", "order", "  send(message)", "send(...) is not awaited"),
    ("c4", "return [FunctionTol(lab_ship)]", "confirm", "FunctionTol", "mean 'FunctionTool'"),
    ("c4", "tools = [FunctionTool(lab_ship)]", "confirm", "tools = [", "without a `return`"),
    ("c5", "return next_handler(**input_kwargs)", "retry", "return next_", "is not awaited"),
    ("c5", CATCH + "log.warnning(error)\n    raise", "log", "warnning", "mean 'warning'"),
    ("c7", SANDBOX.format('folder / "files"', TEMPORARY), "inside", "return Bubble", "str(...)"),
    ("c8", "return current_prompt + RULES", "record", "+ RULES", "TypeError"),
    ("g1", model("prompts/system.pt"), "prompt", '"id": "model"', "agrc://prompts/system.pt"),
    ("g2", desks(fits=("gt", 60, "long")), "limit", '"id": "fits"', "use matchRegex"),
    ("g3", tickets(config={"idempotent": False}), "in_flight", '"id": "send"', "beside `config`"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("lab", "answer", "check", "at", "saying"), SLIPS, ids=[f"{r[0]}-{r[4]}" for r in SLIPS]
)
def test_a_slip_is_named_with_its_file_and_line(tmp_path, lab, answer, check, at, saying):
    path = complete(tmp_path, LABS[lab], answer)
    place = f"{path.relative_to(tmp_path)}:{line_of(path, at)}: "
    said = failure(tmp_path, lab, check)
    assert any(line.startswith(place) and saying in line for line in said.splitlines()), said


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("agent: Agent, current_prompt: str", "current_prompt", "Keep the starter's parameters"),
        ("async def middlewares_for", "def middlewares_for", "`async def`"),
    ],
)
def test_a_function_that_the_framework_cannot_call_is_named(tmp_path, old, new, saying):
    path = complete(tmp_path, LABS["c8"], "return current_prompt", (old, new))
    said = failure(tmp_path, "c8", "record")
    assert re.search(f"mine/assembly.py:{line_of(path, new)}: .*{saying}", said), said


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ("import TapeCredential,", "import TapeCredentail,", "Did you mean 'TapeCredential'"),
        ("app.message_bus", "app.mesage_bus", "Did you mean 'message_bus'"),
        (") -> FastAPI:", ") -> FastAPI", "SyntaxError"),
        ("def build(\n", "def build(\n    first,\n", "takes a work folder"),
    ],
)
def test_an_assembly_that_cannot_be_loaded_is_named_with_its_line(tmp_path, old, new, saying):
    path = complete(tmp_path, LABS["c1"], ASSEMBLE, (old, new))
    done = lab_with_agentscope("run", "c1", "--app", "mine/assembly.py:build", cwd=tmp_path)
    assert (done.returncode, saying in done.stderr) == (2, True), done.stderr
    assert f"mine/assembly.py:{line_of(path, new)}" in done.stderr
