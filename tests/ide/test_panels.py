"""The Tests panel, users and approvals, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.ide.driving import flow_in, scripted_bundle

pytestmark = pytest.mark.browser

MARKUP = "<b id=bold>Hello</b>"


def test_verdicts_are_for_the_files_as_shown_and_findings_are_in_words(open_ide, example, provider):
    bundle = example()
    ide = open_ide(bundle)
    ide.say(MARKUP)
    expect(ide.chat.locator('[data-status="success"]')).to_be_visible()
    ide.select("ask")
    ide.rename("question")
    ide.button("Save as test").click()
    expect(ide.dialog).to_contain_text("The case passes.")
    assert flow_in(bundle)["nodes"][1]["id"] == "question"
    ide.button("Close").click()

    badge, details = ide.page.locator(".tests-button"), ide.page.get_by_label("Test", exact=True)
    expect(badge).to_contain_text("1 passing")
    ide.open_file("system.pt").fill(f"Say {MARKUP}")
    expect(badge).to_contain_text("1 out of date")
    badge.click()
    ide.button("Run all").click()
    expect(details.locator("ins").first).to_contain_text("Say")
    ide.button("Record").last.click()
    expect(ide.dialog).to_contain_text("This calls your provider (local) for 1 case")
    ide.button("Cancel").click()
    ide.button("Accept all").click()
    expect(details.locator(".verdict")).to_contain_text("Passes")

    ide.button("Sweep").click()
    expect(details).to_contain_text("At model call 1, the reply breaks off half-way.")
    ide.button("Audit").click()
    expect(details.locator("details", has_text="The case notices")).to_contain_text("Caught by")
    expect(details.locator(".transcript")).to_contain_text(MARKUP)
    expect(ide.page.locator("#bold")).to_have_count(0)
    assert provider.requests == []


def test_each_user_has_a_conversation_and_requests_are_decided(open_ide, example, provider):
    ide = open_ide(example("support_bot"))
    speaker = ide.chat.get_by_label("Talking as")

    def ask_as_ann():
        speaker.select_option(label="Another user…")
        ide.page.get_by_label("User's id").fill("ann")
        ide.button("Talk").click()
        ide.say("Order 7 arrived damp.")
        expect(ide.chat.locator(".approval")).to_contain_text("Refund ann's order?")

    ask_as_ann()
    expect(ide.card("tools")).to_have_attribute("data-state", "waiting")
    expect(ide.page.locator(".step", has_text="Ask a colleague").last).to_contain_text("[0]")
    speaker.select_option(label="No user")
    expect(ide.chat.locator(".turn")).to_have_count(0)
    speaker.select_option(label="ann (waiting)")
    ide.button("Edit").click()
    ide.chat.get_by_label("Edited request").fill('{"order": 7, "euros": 28.5')
    expect(ide.button("Allow as edited")).to_be_disabled()
    ide.chat.get_by_label("Edited request").fill('{"order": 7, "euros": 28.5}')
    ide.button("Allow as edited").click()
    expect(ide.chat.locator(".answer")).to_contain_text("I have refunded 28.50")

    ide.button("New conversation").click()
    expect(ide.chat.locator(".turn")).to_have_count(0)
    ask_as_ann()
    ide.button("Live").click()
    expect(ide.chat.locator(".turn")).to_have_count(0)
    ide.say("Hello")
    expect(ide.chat.locator(".answer")).to_have_text("Re: Hello")
    ide.button("Tape").click()
    expect(ide.dialog).to_contain_text("has not been saved as a test")
    ide.button("Cancel").click()

    ide.tab("Runs")
    runs = ide.page.locator(".run-list .run")
    expect(runs.locator("b")).to_have_text(["Live", "Tape", "Tape"])
    runs.nth(1).get_by_role("button").click()
    ide.button("Decide").click()
    ide.button("Allow").click()
    ide.button("Leave it").click()
    expect(ide.chat.locator(".answer")).to_contain_text("I have refunded 28.50")
    assert len(provider.requests) == 1


def test_a_request_that_expires_on_the_page_can_only_go_on_as_denied(open_ide, tmp_path):
    ask = {"id": "ask", "type": "Approval", "label": "Sure?", "config": {"timeout": 3}}
    flow = flow_in(scripted_bundle(tmp_path, "input", ask))
    flow["edges"][0] |= {"source": "ask", "sourcePort": "decision"}
    flow["edges"].append({"source": "start", "target": "ask"})
    (tmp_path / "flow.json").write_text(json.dumps(flow))
    ide = open_ide(tmp_path)
    ide.say("Go")
    expect(late := ide.button("Nobody decided in time. Go on as denied")).to_be_visible()
    expect(ide.button("Allow")).to_have_count(0)
    late.click()
    expect(ide.chat.locator(".answer")).to_have_text("expired")
