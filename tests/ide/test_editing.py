"""Drawing flows and editing files, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from agenarc.protocol.archive import zip_files
from agenarc.runtime import check_flow
from tests.ide.driving import flow_in, scripted_bundle, snapshot
from tests.support import ROOT

pytestmark = pytest.mark.browser

BUNDLES = sorted([*ROOT.glob("examples/**/*.agrc"), *ROOT.glob("tests/engine/conformance/*.agrc")])


def test_editing_a_label_changes_nothing_else_in_any_bundle(open_ide, tmp_path):
    assert len(BUNDLES) >= 18
    for number, original in enumerate(BUNDLES):
        bundle = shutil.copytree(original, tmp_path / str(number) / original.name)
        before, first = snapshot(bundle), flow_in(bundle)["nodes"][0]
        ide = open_ide(bundle)
        ide.select(first["id"])
        assert snapshot(bundle) == before
        ide.field("Label").fill("Renamed")
        ide.save()
        old = before[bundle / "flow.json"].decode()
        label = re.escape(json.dumps(first["label"], ensure_ascii=False))
        new, found = re.subn(f'("label": ?){label}', r'\1"Renamed"', old, count=1)
        assert found
        assert snapshot(bundle) == before | {bundle / "flow.json": new.encode()}, original


def test_a_file_as_people_write_it_keeps_its_spelling_through_edits(open_ide, tmp_path):
    text = (
        '\ufeff{\r\n\t"version":"1.0.0", "x-owner": {"id": 12345678901234567890123, "2": 1.0},\r\n'
        '\t"nodes": [\r\n'
        '\t\t{"id": "constructor", "type": "Trigger", "label": "caf\\u00e9", "x": 1e3},\r\n'
        '\t\t{"id": "__proto__", "type": "Log", "label": "出口", "n": 98765432109876543210}\r\n'
        '\t],\r\n\t"edges": [{"source": "constructor", "target": "__proto__"}]\r\n}'
    )
    flow = tmp_path / "flow.json"
    flow.write_bytes(text.encode())
    ide = open_ide(tmp_path)
    ide.select("__proto__")
    ide.inspector.get_by_text("Advanced").click()
    ide.field("Timeout").fill("2.50")
    ide.save()
    assert flow.read_bytes().decode() == text.replace("210}", '210, "config": {"timeout": 2.50}}')
    ide.field("Timeout").fill("")
    ide.save()
    assert flow.read_bytes().decode() == text
    ide.select("__proto__")
    ide.page.keyboard.press("Control+d")
    ide.save()
    assert [node.get("n") for node in flow_in(tmp_path)["nodes"][1:]] == [98765432109876543210] * 2


def test_the_keyboard_copies_deletes_and_undoes_and_positions_are_remembered(open_ide, example):
    bundle = example()
    original = (bundle / "flow.json").read_text()
    (layout := bundle / "flow.layout.json").write_text('{"x-note": 1.50}')
    ide = open_ide(bundle)
    press = ide.page.keyboard.press
    ide.select("model")
    press("Delete")
    expect(ide.wires).to_have_count(2)
    press("Control+z")
    expect(ide.wires).to_have_count(5)
    expect(ide.button("Saved")).to_be_visible()
    press("Control+Shift+z")
    expect(ide.nodes).to_have_count(4)
    press("Control+z")

    press("Control+a")
    press("Control+c")
    press("Control+v")
    expect(ide.nodes).to_have_count(10)
    ide.save()
    edges = [(edge["source"], edge["target"]) for edge in flow_in(bundle)["edges"]]
    assert edges[5:] == [(f"{source}_2", f"{target}_2") for source, target in edges[:5]]
    press("Delete")
    ide.save()
    assert (bundle / "flow.json").read_text() == original

    placed = ide.node("ask").get_attribute("style")
    ide.drag(ide.node("ask").locator(".names"), ide.page.locator(".tools"))
    press("Control+s")
    expect(ide.button("Saved")).to_be_visible()
    x, y = json.loads(layout.read_text())["positions"]["ask"]
    assert '"version": 1,\n  "x-note": 1.50,' in layout.read_text()
    assert f"translate({x}px, {y}px)" not in placed
    ide.page.reload()
    expect(ide.node("ask")).to_have_css("transform", f"matrix(1, 0, 0, 1, {x}, {y})")
    assert (bundle / "flow.json").read_text() == original


def test_a_router_is_set_up_in_its_editor_and_the_path_taken_shows(open_ide, tmp_path):
    bundle = scripted_bundle(tmp_path / "desk.agrc", "'billing'")
    ide = open_ide(bundle)
    ide.wires.first.click(force=True)
    ide.page.keyboard.press("Delete")
    ide.drop("Router", 480, 60)
    ide.button("Add a branch").click()
    ide.field("Operator").select_option(label="contains")
    ide.field("Value").fill("refund")
    ide.field("Kind of condition").select_option("or")
    ide.button("Add a test").click()
    ide.field("Value").last.fill("{")
    ide.field("Operator").last.select_option(label="matches pattern")
    ide.field("Value").last.fill("(bill")
    expect(ide.node("router").locator(".card-problem")).to_contain_text("never matches")
    ide.field("Value").last.fill("bill")
    expect(ide.node("router").locator(".card-problem")).to_have_count(0)
    ide.wire("start.payload", "router.input")
    ide.wire("router.branch_1", "work.input")
    ide.wire("start", "router")
    ide.field("Port").fill("money")
    ide.field("Id").fill("sort")
    ide.page.keyboard.press("Enter")
    ide.save()

    flow = flow_in(bundle)
    tests = [("contains", "refund"), ("matchRegex", "bill")]
    either = [{"ref": "input", "operator": name, "value": value} for name, value in tests]
    assert flow["nodes"][3]["config"] == {"conditions": [{"output": "money", "or": either}]}
    assert flow["edges"][2:] == [
        {"source": "sort", "sourcePort": "money", "target": "work", "targetPort": "input"},
        {"source": "start", "target": "sort"},
    ]
    assert check_flow(bundle) == []
    taken = ide.page.locator('.wire[data-taken="true"]')
    ide.say("my bill")
    expect(taken).to_have_count(4)
    ide.say("hello")
    expect(ide.card("work")).to_have_attribute("data-state", "gated")
    expect(taken).to_have_count(2)


def test_a_child_and_its_prompt_are_edited_from_the_parent(open_ide, example):
    bundle = example("translator")
    ide = open_ide(bundle)
    ide.node("german").locator(".names").dblclick()
    expect(ide.page.get_by_label("Breadcrumbs")).to_contain_text("Into German")
    ide.say("Good morning")
    ide.page.locator(".card", has_text="LLM_Task").locator(".names").click()
    ide.tab("Inputs and outputs")
    expect(ide.inspector.get_by_label("Outputs")).to_contain_text("Guten Morgen")

    ide.tab("Settings")
    ide.button("Open prompts/system.pt").click()
    editor, preview = ide.page.locator(".code.file .cm-content"), ide.page.get_by_label("Preview")
    editor.fill("Use {{language}}.{% if formal %} Be formal.")
    expect(preview).to_contain_text("endif")
    editor.fill("Use {{language}}.{% if formal %} Be formal.{% endif %}")
    expect(editor.locator(".tok-keyword").first).to_have_text("{% if formal %}")
    preview.get_by_label("language").fill("Welsh")
    preview.get_by_label("formal").fill("true")
    expect(preview.locator("pre")).to_have_text("Use Welsh. Be formal.")
    ide.save()
    assert (bundle / "sub/translate.agrc/prompts/system.pt").read_text().endswith("{% endif %}")


def test_changes_on_disk_are_followed_and_never_written_over(open_ide, example):
    flow = example() / "flow.json"
    ide = open_ide(flow.parent)
    flow.write_text(theirs := flow.read_text().replace("Message in", "Theirs"))
    expect(ide.node("start")).to_contain_text("Theirs")
    ide.select("start")
    ide.field("Label").fill("Mine")
    flow.write_text(newer := theirs.replace("Message out", "Newer"))
    ide.button("Save").click()
    expect(ide.page.get_by_role("dialog")).to_contain_text("changed on disk")
    assert flow.read_text() == newer
    ide.button("Load the disk's version").click()
    expect(ide.node("reply")).to_contain_text("Newer")

    def expect_on_return(text):
        ide.page.evaluate("dispatchEvent(new Event('focus'))")
        expect(ide.page.locator(".stage")).to_contain_text(text)

    flow.unlink()
    expect_on_return("no longer on the disk")
    flow.write_text(newer.replace('"Newer"', '"Newer", "x": NaN'))
    expect_on_return("has no NaN")
    flow.write_text(newer.replace('"nodes"', "nodes"))
    expect_on_return("not valid JSON")
    ide.button("Edit it as text").click()
    editor = ide.page.locator(".code.file .cm-content")
    editor.click()
    flow.write_text("Theirs again")
    expect_on_return("Theirs again")
    editor.fill(newer)
    ide.button("Back to the flow").click()
    expect(ide.nodes).to_have_count(5)

    ide.tab("Files")
    ide.button("New file").click()
    ide.page.get_by_label("Path in the bundle").fill("./notes//a.txt")
    ide.button("Create").click()
    expect(ide.page.locator('.file-row[aria-current="true"]')).to_have_text("a.txt")

    flow.write_text(newer, "utf-16")
    ide.page.reload()
    expect(ide.page.get_by_role("alert")).to_contain_text(re.compile("not UTF-8.*reload this page"))


def test_a_zip_opens_read_only_and_runs(open_ide, example, tmp_path):
    folder = example()
    files = {path.relative_to(folder).as_posix(): path for path in snapshot(folder)}
    (zipped := tmp_path / "my_first_agent.packed.agrc").write_bytes(zip_files(files))
    ide = open_ide(zipped)
    ide.select("model")
    expect(ide.field("Label")).to_be_disabled()
    ide.page.keyboard.press("Delete")
    ide.say("Hello!")
    expect(ide.chat.locator(".answer")).to_have_text("Hello! How can I help?")
    expect(ide.nodes).to_have_count(5)
    expect(ide.button("Save as test")).to_be_disabled()
