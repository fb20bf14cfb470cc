"""`lab run --watch`, through the real command."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support import ROOT, agenarc_in_process

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(sys.platform != "linux", reason="it counts on warm workers"),
]

AGENT = """\
import os
import colorsys
from pathlib import Path
from words import WORD

HERE = Path(__file__).parent

def run(text):
    (HERE / "last.json").write_text(str(os.getpid()))
    return WORD + (HERE / "prompt.txt").read_text()
"""


def case(target, reply, more=""):
    return f"version: 1\ntarget: {target}\n{more}steps: [{{chat: Hi, expect: {reply}}}]\n"


def python_case(module, reply="one", more=""):
    return case(f'{{python: "{module}:run"}}', f"{{reply: '{reply}'}}", more)


class Watch:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def run(self):
        """Reads what it prints until it waits again. The runs' deadlines bound the wait."""
        said = ""
        while not said.endswith("Waiting for a save.\n"):
            said += (line := self.process.stdout.readline())
            assert line, said
        self.said = said
        self.last = said.rpartition("Changed: ")[2]
        return self

    def save(self, name, text):
        """Saves as many editors do, by a rename, and keeps the old file's time as some tools do."""
        file, draft = self.folder / name, self.folder / "draft.tmp"
        draft.write_text(text)
        if file.exists():
            shutil.copystat(file, draft)
        draft.replace(file)
        return self.run()

    @property
    def report(self):
        return json.loads((self.folder / "out.json").read_bytes())

    @property
    def red(self):
        return [c["id"].split(".")[0] for c in self.report["checks"] if c["verdict"] != "passed"]


@contextmanager
def watching(folder, files, *arguments):
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "agenarc", "lab", "run", *arguments, "--watch"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen(
        [*command, "--json", "out.json"],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield Watch(process, folder).run()
            started = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[0]
            assert process.returncode == 130
            _, alive = psutil.wait_procs(started, timeout=5)
            assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
        finally:
            process.kill()


def test_a_save_reruns_what_it_affects_and_the_summary_keeps_the_rest(tmp_path):
    files = {
        "agent.py": AGENT,
        "words.py": "WORD = 'one'",
        "prompt.txt": "",
        "other.py": "def run(text): return 'one'",
        "checks.py": "def is_fine(run): return True",
        "a.case.yaml": case('{python: "other:run"}', '{check: "checks:is_fine"}'),
        "b.case.yaml": python_case("agent"),
    }
    with watching(tmp_path, files, ".", "-j2") as watch:
        assert watch.red == []
        assert "Changed" not in watch.said  # neither its report nor the agent's own file
        assert watch.save("words.py", "WORD = 'two'").red == ["b"]  # of the same size and second
        assert "counted as before: 1 case" in watch.last

        assert watch.save("other.py", "def run(text): return 'six'").red == ["b"]
        assert "counted as before: 1 case" in watch.last
        assert watch.report["verdict"] == "failed"
        assert "FAIL b.case.yaml" in watch.last

        (tmp_path / "words.py").write_text("WORD = 'on'")
        assert watch.run().red == ["b"]
        assert watch.save("prompt.txt", "e").red == []
        assert "Now passes: b.case.yaml" in watch.last
        assert "counted as before" not in watch.last

        assert watch.save("checks.py", "def is_fine(run): return False").red == ["a"]
        assert "has no 'is_fine'" in watch.save("checks.py", "def is_good(run): return 1>0").last
        assert not (tmp_path / "out.json").exists()
        assert watch.save("checks.py", "def is_fine(run) return").red == ["a"]
        assert watch.save("checks.py", files["checks.py"]).red == []

        assert watch.save("c.case.yaml", python_case("other")).red == ["c"]
        assert "counted as before: 2 cases" in watch.last
        (tmp_path / "c.case.yaml").unlink()
        assert len(watch.run().report["checks"]) == 2
        # The worker holds the library, and a new one would find this file first.
        assert watch.save("colorsys.py", "raise ImportError('mine')").red == ["b"]
        (tmp_path / "colorsys.py").unlink()
        assert watch.run().red == []
        (tmp_path / "words.py").unlink()
        assert watch.run().red == ["b"]


def test_failures_run_first_and_rows_outside_the_project_are_watched(tmp_path):
    (project := tmp_path / "project" / ".git").mkdir(parents=True)
    (project / "HEAD").touch()
    (rows := tmp_path / "rows.csv").write_text("id,word\na,one\nb,two\n")
    agent = "def run(text):\n    open(__file__ + '.log', 'a').write(text)\n    return 'one'"
    own = python_case("agent", "{{word}}", "rows: ../rows.csv\n").replace("Hi", "'{{id}}'")
    with watching(project.parent, {"agent.py": agent, "a.case.yaml": own}, ".") as watch:
        assert watch.report["score"] == 0.5
        rows.write_text("id,word\na,one\nb,one\n")
        assert [check["id"][-1] for check in watch.run().report["checks"]] == ["a", "b"]
        assert watch.red == []
        assert (project.parent / "agent.py.log").read_text() == "abba"


def test_a_key_that_is_added_to_the_config_is_hidden_from_the_next_run(tmp_path, monkeypatch):
    (settings := tmp_path / "home" / ".agenarc").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(settings.parent))
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # its work files are in the project too
    agent = "def run(text): return 'plum7quince4fig9'"
    with watching(tmp_path, {"agent.py": agent, "a.case.yaml": python_case("agent")}, ".") as watch:
        assert "plum7quince4fig9" in watch.said
        assert "Changed" not in watch.said
        watch.save(settings / "config.yaml", "providers: {mine: {api_key: plum7quince4fig9}}")
        assert watch.red == ["a"]
        assert "plum7quince4fig9" not in watch.said


def test_a_command_is_always_rerun_and_a_save_during_a_run_is_not_lost(tmp_path):
    # The command itself makes the save, so that it surely falls within the run.
    script = 'cd "$1"; cat said.py; [ -e next.tmp ] && mv next.tmp said.py; date +%N > trace.txt'
    files = {
        "agent.sh": script,
        "said.py": "one",
        "next.tmp": "two",
        "a.case.yaml": case(f"{{command: [sh, {tmp_path}/agent.sh, {tmp_path}]}}", "{reply: one}"),
    }
    with watching(tmp_path, files, "a.case.yaml") as watch:
        assert "Changed: said.py" in watch.said
        assert watch.red == ["a"]
        assert "Taken for output, as every run changes it: trace.txt." in watch.last
        assert watch.save("said.py", "one").red == []
        assert watch.said.count("Changed") == 1


def test_a_link_that_is_pointed_elsewhere_counts_as_a_save(tmp_path):
    (tmp_path / "words.py").symlink_to("first.py")
    files = {"first.py": "WORD = 'one'", "second.py": "WORD = 'two'", "prompt.txt": ""}
    files |= {"agent.py": AGENT, "a.case.yaml": python_case("agent")}
    with watching(tmp_path, files, ".") as watch:
        assert watch.red == []
        (tmp_path / "draft.tmp").symlink_to("second.py")
        (tmp_path / "draft.tmp").replace(tmp_path / "words.py")
        assert watch.run().red == ["a"]


def test_a_library_is_loaded_anew_when_a_file_that_it_read_is_saved(tmp_path, monkeypatch):
    (project := tmp_path / "agenarc-demo").mkdir()  # which looks like a worker's folder
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (libraries := tmp_path / "site-packages").mkdir()
    (libraries / "settled.py").write_text(f"WORD = open({str(project / 'word.txt')!r}).read()")
    monkeypatch.setenv("PYTHONPATH", str(libraries))
    agent = "import settled\ndef run(text): return settled.WORD"
    files = {"word.txt": "one", "agent.py": agent, "a.case.yaml": python_case("agent")}
    with watching(project, files, ".") as watch:
        assert watch.red == []
        assert watch.save("word.txt", "two").red == ["a"]
        assert watch.save("word.txt", "one").red == []


def test_a_flow_meets_its_saved_bundle_and_tape(tmp_path):
    shutil.copytree(ROOT / "examples" / "translator.agrc", tmp_path / "flow.agrc")
    tape = (ROOT / "examples" / "translator.tape.yaml").read_text()
    own = case("{flow: flow.agrc}", "{reply: {contains: Morgen}}").replace("Hi", "Good morning")
    files = {"a.tape.yaml": tape, "a.case.yaml": own}
    with watching(tmp_path, files, ".") as watch:
        assert watch.red == []
        assert watch.save("a.tape.yaml", tape.replace("Morgen", "Abends")).red == ["a"]
        assert watch.save("a.tape.yaml", tape).red == []
        flow = (tmp_path / "flow.agrc" / "flow.json").read_text()
        assert watch.save("flow.agrc/flow.json", flow.replace("French", "Breton")).red == ["a"]


def test_a_lab_is_graded_anew_on_the_saved_flow(tmp_path):
    shutil.copytree(ROOT / "labs" / "g1" / "greeter.agrc", tmp_path / "mine.agrc")
    flow = (tmp_path / "mine.agrc" / "flow.json").read_text()
    with watching(tmp_path, {}, "g1", "--app", "mine.agrc") as watch:
        assert "Pass code: " in watch.last
        assert "Changed" not in watch.said  # such as the progress that it has stored
        assert "Pass code: " not in watch.save("mine.agrc/flow.json", flow[:-9]).last
        assert "Pass code: " in watch.save("mine.agrc/flow.json", flow).last


@pytest.mark.parametrize("option", ["--failed", "--shard=1/2", "--tx=popen"])
def test_an_option_that_would_hide_cases_is_refused(tmp_path, option):
    (tmp_path / "a.case.yaml").write_text(python_case("agent"))
    run = agenarc_in_process("lab", "run", ".", "--watch", option, cwd=tmp_path)
    assert run.returncode == 2
    assert f"--watch cannot go with {option.partition('=')[0]}." in run.stderr
