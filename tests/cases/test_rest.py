"""No check passes while something that the agent left going could yet falsify it."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.cases import lingering
from tests.cases.conftest import chat, say
from tests.engine.drawing import START, log, node, write_bundle

pytestmark = pytest.mark.server

UNCHARGED = {"charged": {"equals": None}}
LEAVE = {"python": "lingering:leave"}


@pytest.fixture(autouse=True)
def _agent(suite):
    shutil.copy(lingering.__file__, suite.folder)


def test_a_check_sees_what_was_left_going_and_is_not_held_up_by_the_harmless(suite):
    for what in (*lingering.CHARGING, *lingering.HARMLESS):
        suite.add(what, LEAVE, chat(what, files=UNCHARGED))
    suite.assert_verdicts(dict.fromkeys(lingering.CHARGING, '"yes"'))


def test_a_poller_that_does_not_end_puts_effects_in_doubt_but_not_the_reply(suite):
    suite.add("effect", LEAVE, chat("undecided"), expect={"files": UNCHARGED}, deadline=3)
    suite.add("reply", LEAVE, chat("undecided", reply="On it."), deadline=3)
    done = suite.assert_verdicts({"effect": "could yet be changed by the thread"})
    assert done.checks["effect"]["verdict"] == "error"


def test_a_steps_own_checks_see_a_later_model_call(suite):
    code = "import threading, openai\ndef ask():\n    openai.OpenAI().chat.completions.create("
    code += "model='m', messages=[{'role': 'user', 'content': 'hi'}])\n"
    suite.write("asks.py", code + "def answer(text):\n    threading.Timer(0.2, ask).start()\n")
    suite.add("late", {"python": "asks:answer"}, chat(calls=0), turns=[say("ok")])
    suite.assert_verdicts({"late": "step 1: calls"})


def test_what_acts_after_the_deadline_puts_in_doubt_what_it_could_change(suite):
    for what in lingering.LATE:
        suite.add(what, LEAVE, chat(what, files=UNCHARGED))
    suite.add("reply", LEAVE, chat("late_task", reply="On it."))
    suite.add("calls", LEAVE, chat("late_task", calls=0))
    suite.assert_verdicts(dict.fromkeys(lingering.LATE, "could yet be changed by"))


def test_a_slow_loop_gets_its_round_before_calls_are_counted_if_it_may_make_one(suite):
    code = "import threading, time, openai\ndef work(jobs):\n    while True:\n"
    code += "        time.sleep(1.2)\n        while jobs:\n"
    code += (
        "            openai.OpenAI().chat.completions.create(model='m', messages=[jobs.pop()])\n"
    )
    code += "def answer(text):\n    jobs = [{'role': 'user', 'content': text}]\n"
    code += "    threading.Thread(target=work, args=[jobs], daemon=True).start()\n"
    suite.write("asks.py", code)
    suite.add("asks", {"python": "asks:answer"}, chat(calls=0), turns=[say("ok")])
    suite.add("janitor", LEAVE, chat("janitor", calls=0), deadline=10)
    suite.assert_verdicts({"asks": "step 1: calls"})


def test_a_commands_background_child_is_waited_for(suite):
    for name, start in {"group": "", "session": "setsid"}.items():
        script = f"{start} sh -c 'sleep 0.3; printf yes > charged' &"
        suite.add(name, {"command": ["sh", "-c", script]}, chat(files=UNCHARGED))
    suite.assert_verdicts(dict.fromkeys(["group", "session"], '"yes"'))


def test_an_installed_agent_is_the_users_code_too(suite, tmp_path_factory):
    base = tmp_path_factory.mktemp("user")
    packages = base / "lib/python{}.{}/site-packages".format(*sys.version_info)
    packages.mkdir(parents=True)
    shutil.move(suite.folder / "lingering.py", packages)
    suite.add("daemon", LEAVE, chat("daemon", files=UNCHARGED))
    path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    suite.assert_verdicts({"daemon": '"yes"'}, PYTHONUSERBASE=str(base), PYTHONPATH=path)


@pytest.mark.parametrize("versions", [["a", "a", "b"], ["", "", "a", "", "b"]])
@pytest.mark.usefixtures("cold_workers")
def test_a_library_reads_the_variables_that_its_case_has_set(suite, versions):
    code = "import os\ndef answer(text):\n    if text[1:]:\n"
    code += "        os.environ['OPENAI_API_VERSION'] = text[1:]\n"
    suite.write("lazy.py", code + "    import openai\n    return f'v{openai.api_version or str()}'")
    for number, version in enumerate(versions):
        suite.add(str(number), {"python": "lazy:answer"}, chat(f"v{version}", reply=f"v{version}"))
    suite.assert_verdicts({})


def test_each_case_has_a_temporary_folder_that_can_hold_a_socket(suite):
    code = "import os, socket, tempfile\ndef answer(text):\n    folder = tempfile.gettempdir()\n"
    code += "    seen = 'kept' in os.listdir(folder)\n    os.mkdir(folder + '/kept')\n"
    code += "    socket.socket(socket.AF_UNIX).bind(folder + '/kept/' + 's' * 40)\n"
    suite.write("keeps.py", code + "    return str(seen)")
    script = 'test -e "$TMPDIR/kept" || echo False; touch "$TMPDIR/kept"'
    for name in "ab":
        suite.add(f"python-{name}", {"python": "keeps:answer"}, chat(reply="False"))
        suite.add(f"command-{name}", {"command": ["sh", "-c", script]}, chat(reply="False"))
    (deep := Path(suite.folder, "deep" * 10)).mkdir()
    suite.assert_verdicts({}, TMPDIR=str(deep))


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="needs extended attributes")
def test_a_mark_on_an_empty_temporary_folder_does_not_reach_the_next_case(suite):
    code = "import os, tempfile\ndef answer(text):\n    folder = tempfile.gettempdir()\n"
    code += "    seen = 'user.mark' in os.listxattr(folder)\n"
    suite.write(
        "marks.py", code + "    os.setxattr(folder, 'user.mark', b'')\n    return str(seen)"
    )
    rows = [{"id": name} for name in "abc"]
    suite.add("marks", {"python": "marks:answer"}, chat(reply="False"), rows=rows)
    suite.assert_verdicts({})


def test_a_case_that_removes_its_folders_and_dies_is_torn_down(suite):
    code = "import os, shutil\ndef answer(text):\n    shutil.rmtree(os.path.dirname(os.getcwd()))\n"
    suite.write("wrecks.py", code + "    os._exit(3)\ndef tidy():\n    raise OSError('so sticky')")
    suite.add("wrecks", {"python": "wrecks:answer"}, chat(reply="a"), teardown="wrecks:tidy")
    suite.assert_verdicts({"wrecks": "wrecks:tidy raised OSError: so sticky"})


def test_what_a_flows_plugin_leaves_going_is_waited_for(suite):
    plugin = Path(lingering.__file__).read_text() + "class Leave:\n"
    plugin += "    async def execute(self, inputs, context):\n"
    plugin += "        return {'said': await leave(inputs['what'])}\n"
    files = {"plugins/p/agenarc.json": '{"operators": ["Leave"]}', "plugins/p/plugin.py": plugin}
    nodes = [START, node("p", "Plugin", plugin="p", function="Leave"), log("out")]
    edges = "start.payload > p.what, p.said > out.message"
    write_bundle(suite.folder / "leaves.agrc", nodes, edges, {"name": "leaves"}, files)
    for what in ("daemon", "task", "heartbeat"):
        suite.add(what, {"flow": "leaves.agrc"}, chat(what, files=UNCHARGED))
    suite.assert_verdicts(dict.fromkeys(["daemon", "task"], '"yes"'))
