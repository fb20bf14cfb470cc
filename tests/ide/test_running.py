"""Running flows, in a real browser."""

import json
import shlex
import threading

import pytest
from playwright.sync_api import expect

from agenarc.tape.wire import Response
from tests.ide.driving import flow_in, scripted_bundle
from tests.support import run_python
from tests.upstream import SSE, chat_event, saying

pytestmark = pytest.mark.browser


def test_from_an_empty_folder_to_a_case_that_passes(open_ide, tmp_path):
    ide = open_ide(tmp_path)
    assert list(tmp_path.iterdir()) == []
    ide.drop("Trigger", 110, 80)
    ide.drop("Prompt_Builder", 330, 80)
    ide.field("History").fill("chat")
    ide.drop("LLM_Task", 560, 80)
    expect(ide.node("llm_task")).to_contain_text("nothing is wired to 'messages'")
    ide.field("System prompt").fill("Be brief.")
    ide.drop("Prompt_Builder", 800, 260)
    ide.field("History").fill("chat")
    ide.drop("Log", 800, 80)
    ide.wire("trigger.payload", "prompt_builder.user")
    ide.wire("prompt_builder.messages", "llm_task.messages")
    ide.wire("llm_task.response", "prompt_builder_2.assistant")
    ide.drag(ide.handle("source", "llm_task.response"), ide.node("log").locator(".names"))
    expect(ide.wires).to_have_count(4)
    expect(ide.page.locator(".card-problem")).to_have_count(0)

    for question, answer in [("Name a tea", "Sencha."), ("And {{another}}?", "Assam: {{strong}}")]:
        ide.say(question)
        expect(ide.card("llm_task")).to_have_attribute("data-fault", "miss")
        ide.chat.get_by_label("The model's reply").fill(answer)
        ide.button("Add to tape").click()
        expect(ide.chat.locator('[data-status="success"] .answer').last).to_have_text(answer)
        expect(ide.page.locator('.card[data-state="completed"]')).to_have_count(5)
        expect(ide.page.locator('.wire[data-taken="true"]')).to_have_count(4)
    expect(ide.page.locator(".step", has_text="LLM Task")).to_contain_text("→")
    ide.tab("Context")
    expect(ide.page.get_by_role("region", name="Context")).to_contain_text("Name a tea")

    assert "trigger" in json.loads((tmp_path / "flow.layout.json").read_text())["positions"]

    ide.button("Save as test").dblclick()
    dialog = ide.page.get_by_role("dialog")
    expect(dialog).to_contain_text("The case passes.")
    assert len(list(tmp_path.glob("tests/*.case.yaml"))) == 1
    case = shlex.split(dialog.locator(".command").inner_text())[-1]
    done = run_python("lab.py", "run", case)
    assert done.returncode == 0, done.stdout + done.stderr

    # The new tape knows the prompt, so a change to it shows on the node.
    ide.button("Close").click()
    ide.page.get_by_label("Tape to play").select_option("tests/name-a-tea.tape.yaml")
    ide.select("llm_task")
    ide.field("System prompt").fill("Be chatty.")
    ide.chat.get_by_role("button", name="Name a tea").click()
    diff = ide.page.locator(".card-fault")
    expect(diff.locator("del")).to_have_text("brief")
    expect(diff.locator("ins")).to_have_text("chatty")
    expect(ide.card("llm_task")).to_have_attribute("data-fault", "drift")
    ide.button("Keep the recorded reply for this prompt").click()
    expect(ide.chat.locator('[data-status="success"] .answer')).to_have_text("Sencha.")


def test_a_live_run_streams_stops_and_resumes(open_ide, example, provider, cleanup):
    may_end = threading.Event()
    cleanup.callback(may_end.set)

    def slowly():
        yield chat_event("One moment ")
        may_end.wait(120)

    provider.answers(Response(200, SSE, slowly()), saying("Here it is."))
    ide = open_ide(example())
    ide.button("Live").click()
    expect(ide.button("Live")).to_have_attribute("aria-pressed", "true")
    expect(ide.page.locator(".mode-switch")).to_contain_text("Calls local")
    ide.say("Hello")
    expect(ide.chat.locator(".answer")).to_have_text("One moment")
    expect(ide.card("model")).to_have_attribute("data-state", "running")
    ide.page.reload()
    expect(ide.chat.locator(".answer")).to_have_text("One moment")
    ide.button("Stop").click()
    expect(ide.card("model")).to_have_attribute("data-state", "stopped")
    ide.button("Resume").click()
    expect(ide.chat.locator(".answer")).to_have_text("Here it is.")
    expect(ide.card("reply")).to_have_attribute("data-state", "completed")


def test_an_earlier_run_is_stepped_through_from_its_checkpoints(open_ide, connect, example):
    bundle = example("translator")
    connect(bundle).say("Good morning")
    ide = open_ide(bundle)
    ide.tab("Runs")
    ide.page.locator(".run-list").get_by_text("Good morning").click()
    lit = ide.page.locator(".card[data-state]")
    expect(lit).to_have_count(6)
    ide.button("Next step").click()
    expect(lit).to_have_count(1)
    expect(ide.inspector.get_by_label("Outputs")).to_contain_text("Good morning")
    ide.button("Next step").click()
    ide.button("Next step").click()
    expect(ide.page.get_by_label("Breadcrumbs")).to_contain_text("Into French")
    with ide.page.expect_download() as exported:
        ide.button("Export the trace").click()
    assert json.loads(exported.value.path().read_text())["answer"] == "Bonjour\nGuten Morgen"


def test_text_is_never_markup(open_ide, tmp_path):
    markup = "<img src=x onerror=alert(1)><b id=bold>hi</b>"
    node = {"id": "odd", "type": "Log", "label": markup, markup: 1}
    ide = open_ide(scripted_bundle(tmp_path / "a.agrc", "print(input); result = input", node))
    ide.say(markup)
    expect(ide.chat.locator(".said")).to_have_text(markup)
    expect(ide.chat.locator(".answer")).to_have_text(markup)
    ide.select("work")
    ide.tab("Inputs and outputs")
    expect(ide.inspector.get_by_label("Printed")).to_contain_text(markup)
    expect(ide.node("odd").locator("strong")).to_have_text(markup)
    expect(ide.node("odd").locator(".card-problem")).to_contain_text(markup)
    expect(ide.page.locator("#bold, img[src=x]")).to_have_count(0)


def test_a_plugin_gets_a_form_from_its_schema_and_events_start_runs(open_ide, tmp_path):
    bundle = scripted_bundle(tmp_path / "a.agrc", "f'got {input}'")
    (plugin := bundle / "plugins" / "bell").mkdir(parents=True)
    schema = {"properties": {"tune": {"enum": ["ding", "dong"]}, "rings": {"type": "integer"}}}
    entry = {"name": "Bell", "config_schema": schema}
    (plugin / "agenarc.json").write_text(json.dumps({"type": "event", "operators": [entry]}))
    (plugin / "plugin.py").write_text(
        "class Bell:\n"
        "    def configure(self, settings): self.settings = settings\n"
        "    async def start(self, callback):\n"
        "        for ring in range(self.settings['rings']):\n"
        "            await callback({'payload': f\"{self.settings['tune']} {ring}\"})\n"
        "    async def stop(self): open(__file__ + '.stopped', 'w').close()\n"
    )
    ide = open_ide(bundle)
    ide.drop("bell", 200, 60)
    ide.field("Tune").select_option(label="dong")
    ide.field("Rings").fill("2")
    ide.button("Start events").click()
    expect(ide.chat.locator(".answer")).to_have_text(["got dong 0", "got dong 1"])
    assert flow_in(bundle)["nodes"][3]["config"] == {"plugin": "bell", "tune": "dong", "rings": 2}
    ide.button("Stop events").click()
    expect(ide.button("Start events")).to_be_visible()
    assert (plugin / "plugin.py.stopped").exists()
