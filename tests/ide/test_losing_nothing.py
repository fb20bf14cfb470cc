"""Renames, undo, restarts and questions, in a real browser."""

import json
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.ide.driving import Ide, flow_in, scripted_bundle, serving, snapshot

pytestmark = pytest.mark.browser


def test_a_rename_changes_every_file_in_one_step_and_asks_before_undoing_more(open_ide, example):
    bundle = example()
    (prompt := bundle / "prompts/system.pt").write_text("Answer {{nodes.start.payload}}")
    (bundle / "notes.py").write_text("name = 'start'")
    before = snapshot(bundle)
    ide = open_ide(bundle)
    ide.select("start")
    ide.rename("my start")
    expect(ide.page.get_by_role("alert")).to_contain_text("will not do")
    ide.rename("entry")
    expect(ide.dialog.get_by_label("Changed with it")).to_contain_text("nodes.entry.payload")
    expect(ide.dialog.get_by_label("Left for you to check")).to_contain_text("notes.py, line 1")
    ide.button("Rename").click()
    ide.save()
    assert prompt.read_text() == "Answer {{nodes.entry.payload}}"
    assert flow_in(bundle)["edges"][0]["source"] == "entry"

    ide.open_file("system.pt").fill("Later: {{nodes.entry.payload}}")
    ide.button("Back to the flow").click()
    ide.button("Undo").click()
    expect(ide.dialog).to_contain_text("prompts/system.pt")
    ide.button("Undo them all").click()
    ide.save()
    assert before.items() <= snapshot(bundle).items()

    ide.page.locator(".file-row", has_text="system.pt").hover()
    ide.button("Rename system.pt").click()
    ide.page.get_by_label("Path in the bundle").fill("prompts/rules.pt")
    ide.page.keyboard.press("Enter")
    ide.page.get_by_role("dialog", name="to prompts/rules.pt").get_by_text(
        "Rename", exact=True
    ).click()
    expect(ide.page.locator(".stage h2").first).to_have_text("prompts/rules.pt")
    assert flow_in(bundle)["nodes"][2]["config"]["system_prompt"] == "agrc://prompts/rules.pt"
    ide.page.locator(".code.file .cm-content").press("Control+z")
    expect(ide.page.locator(".stage h2").first).to_have_text("prompts/system.pt")
    ide.button("Saved").wait_for()
    assert before.items() <= snapshot(bundle).items()


def test_no_text_and_no_history_is_lost(open_ide, example):
    bundle = example()
    (prompt := bundle / "prompts/system.pt").write_text("Old")
    ide = open_ide(bundle)
    editor = ide.open_file("system.pt")
    editor.fill("Mine")
    ide.button("Back to the flow").click()

    ide.select("model")
    ide.field("Response schema").fill(unfinished := '{"type": "object",}')
    ide.select("ask")
    ide.page.get_by_role("tab", name="Files").press("Backspace")
    expect(ide.node("model").locator(".card-problem")).to_contain_text("not valid JSON")
    ide.select("model")
    expect(ide.field("Response schema")).to_have_text(unfinished)
    expect(ide.inspector).to_contain_text("Not JSON yet")
    expect(ide.nodes).to_have_count(5)
    expect(ide.button("Send")).to_be_disabled()

    ide.open_file("system.pt")
    prompt.write_text("Old, and theirs")
    editor.press("Control+z")
    expect(editor).to_have_text("Old, and theirs")
    editor.press("Control+Shift+z")
    expect(editor).to_have_text("Mine")
    ide.button("Save").click()
    expect(ide.dialog).to_contain_text("changed on disk")
    assert prompt.read_text() == "Old, and theirs"
    ide.button("Replace it with mine").click()
    ide.button("Saved").wait_for()
    assert prompt.read_text() == "Mine"


def test_a_conversation_goes_on_after_its_builder_is_renamed(open_ide, example, provider):
    flow = flow_in(bundle := example())
    flow["nodes"] = [node for node in flow["nodes"] if node["id"] != "remember"]
    flow["edges"] = [e for e in flow["edges"] if "remember" not in (e["source"], e["target"])]
    flow["nodes"][1]["config"] = {}
    (bundle / "flow.json").write_text(json.dumps(flow))
    ide = open_ide(bundle)
    ide.button("Live").click()
    expect(ide.button("Live")).to_have_attribute("aria-pressed", "true")
    ide.say("Before")
    expect(ide.chat.locator(".answer")).to_have_count(1)
    ide.select("ask")
    ide.rename("question")
    ide.say("After")
    expect(ide.chat.locator(".answer")).to_have_count(2)
    assert flow_in(bundle)["nodes"][1]["id"] == "question"
    assert "Before" in provider.requests[-1].content.decode()


def test_no_builder_joins_a_conversation_through_a_rename_or_a_copy(open_ide, tmp_path):
    first = {"id": "prompt_builder", "type": "Prompt_Builder", "label": "Customer"}
    second = first | {"id": "answer", "config": {"history": "prompt_builder"}}
    (tmp_path / "flow.json").write_text(json.dumps({"nodes": [first, second], "edges": []}))
    ide = open_ide(tmp_path)
    ide.page.keyboard.press("Control+a")
    ide.page.keyboard.press("Control+d")
    ide.node("prompt_builder").locator(".names").dispatch_event("click")
    ide.rename("customer")
    ide.button("Rename").click()
    expect(ide.node("customer")).to_be_visible()
    ide.drop("Prompt_Builder", 60, 40)
    expect(ide.field("Id")).to_have_value("prompt_builder_3")
    ide.rename("critic")
    ide.save()
    nodes = flow_in(tmp_path)["nodes"]
    assert {node["id"]: node.get("config", {}).get("history") for node in nodes} == {
        "customer": "prompt_builder",
        "answer": "prompt_builder",
        "prompt_builder_2": None,
        "answer_2": "prompt_builder_2",
        "critic": None,
    }


def test_an_edit_outlives_what_happens_to_its_file_and_holds_up_no_other(open_ide, example):
    bundle, key = example(), "sk-A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
    files = [bundle / name for name in ("blocked.txt", "gone.txt", "binary.txt")]
    for file in files:
        file.write_text("Old")
    ide = open_ide(bundle)
    for file in files:
        ide.open_file(file.name)
        ide.page.get_by_label(file.name, exact=True).fill("{{nodes.start.payload}} " + key)
    ide.button("Back to the flow").click()
    ide.select("start")
    ide.rename("entry")
    ide.button("Rename").click()
    expect(ide.node("entry")).to_be_visible()

    blocked, gone, binary = files
    blocked.unlink()
    blocked.mkdir()
    gone.unlink()
    binary.write_bytes(b"\xff\xfe")
    ide.button("Save").click()
    expect(ide.dialog).to_contain_text("gone.txt")
    ide.button("Load the disk's version").click()
    expect(ide.dialog).to_contain_text("binary.txt")
    ide.button("Replace it with mine").click()
    expect(ide.page.get_by_role("alert")).to_contain_text("blocked.txt: is not a file")
    assert binary.read_text() == "{{nodes.entry.payload}} " + key
    assert flow_in(bundle)["nodes"][0]["id"] == "entry"

    editor = ide.open_file("gone.txt")
    expect(editor).to_have_text("")
    editor.press("Control+z")
    expect(editor).to_contain_text("{{nodes.entry.payload}}")


def test_removing_a_branch_removes_its_edge(open_ide, tmp_path):
    branches = {"conditions": [{"value": 1, "output": "one"}], "default": "other"}
    router = {"id": "route", "type": "Router", "label": "Route", "config": branches}
    flow = flow_in(scripted_bundle(tmp_path, "input", router))
    kept = [*flow["edges"], {"source": "route", "sourcePort": "other", "target": "work"}]
    flow["edges"] = [*kept, {"source": "route", "sourcePort": "one", "target": "reply"}]
    (tmp_path / "flow.json").write_text(json.dumps(flow))
    ide = open_ide(tmp_path)
    ide.select("route")
    ide.button("Remove the condition").click()
    ide.save()
    assert flow_in(tmp_path)["edges"] == kept


def test_an_unsaved_edit_outlives_its_server(window, built_page, tmp_path, home):
    bundle, ide = scripted_bundle(tmp_path / "a.agrc", "input"), Ide(window)
    with serving(bundle, built_page) as url:
        window.goto(url)
        ide.select("work")
        ide.field("Label").fill("Mine")
    with serving(bundle, built_page, port=urlsplit(url).port) as url:
        window.goto(url)
        ide.button("Restore them").click()
        expect(ide.node("work")).to_contain_text("Mine")
    with ExitStack() as cleanup:
        window.get_by_label("The new address").fill(
            cleanup.enter_context(serving(bundle, built_page))
        )
        with window.expect_popup() as opened:
            ide.button("Open it").click()
        cleanup.callback(opened.value.close)
        cleanup.callback(window.goto, "about:blank")
        moved = Ide(opened.value)
        moved.button("Restore them").click()
        moved.save()
    assert flow_in(bundle)["nodes"][1]["label"] == "Mine"
