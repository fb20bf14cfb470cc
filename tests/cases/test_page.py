"""The HTML report, as a file and in a browser."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from agenarc._base.word_diffs import diff_of
from agenarc.reports import (
    CaseResult,
    Cell,
    CheckResult,
    Ending,
    Failure,
    LabResult,
    Line,
    SuiteResult,
    TakeResult,
    overall,
)
from agenarc.reports.causes import causes_of
from agenarc.reports.comparison import Comparison
from agenarc.reports.html import HtmlReport
from agenarc.reports.layout import SharedDrift
from tests.cases import test_reports
from tests.ide.driving import find_chromium, launch_chromium

reported = test_reports.reported
HOSTILE = '</script><!--<script><img src=x onerror="document.title=1">&amp; #a=b& {{7*7}}'


def take(said="right", asked="Hi", **fields):
    failures = [Failure('step 1: reply {"contains": "right"}', said)] * ("right" not in said)
    given = {
        "verdict": "failed" if failures else "passed",
        "failures": failures,
        "transcript": [Line("step", f"1. chat: {asked}"), Line("model", said)],
    }
    return TakeResult(id="", title="", evidence="", **given | fields)


def case(row_id, *takes, variant=None, **fields):
    name = f"quiz.case.yaml::{row_id}" + f"[{variant}]" * bool(variant)
    own = {"id": name, "title": name, "verdict": overall(takes), "variant": variant}
    own["takes"] = takes if len(takes) > 1 else []
    return CaseResult(**vars(takes[0]) | own | fields)


def locales():
    """2,000 rows, of which the 30 in Portuguese fail."""
    return [
        case(n, take("errado" if is_pt else "right", f"question {n}"), row={"locale": locale})
        for n in range(2000)
        for is_pt in [n % 60 == 7 and n < 1800]
        for locale in ["pt-BR" if is_pt else "en"]
    ]


def variants():
    said = {"small": ["It is right, sir", "It is wrong, sir"], "large": ["right", "right"]}
    return [
        case(row, *map(take, said[name] if row == "a" else said["large"]), variant=name, **more)
        for row in "ab"
        for name in said
        for more in [{"tags": ["billing"], "scores": {"tone": 0.25}, "simulated": row == "b"}]
    ]


def test_failures_are_grouped_by_what_was_expected_or_by_their_message():
    def failing(name, expected, actual="x", ending=Ending.FINISHED):
        return case(name, take("", failures=[Failure(expected, actual)], ending=ending))

    cases = [
        failing("a", 'step 1: reply {"contains": "Paris"}'),
        failing("b", 'step 2: reply {"contains": "Rome"}'),
        failing("c", 'step 1: reply {"not": {"contains": "sorry"}}'),
        failing("d", "at the end: calls 2"),
        failing("e", "step 1: success", "KeyError: 'a' in 7", Ending.TARGET_FAILED),
        failing("f", "step 3: success", "KeyError: 'b' in 12", Ending.TARGET_FAILED),
        failing("g", "step 1: success", "TimeoutError", Ending.TARGET_FAILED),
        case("h", take()),
    ]
    found = causes_of(cases, SharedDrift(cases))
    assert [(one.expected, "".join(name[-1] for name in one.ids)) for one in found] == [
        ('reply {"contains": …', "ab"),
        ("success", "ef"),
        ('reply {"not": {"contains": "sorry"}}', "c"),
        ("calls 2", "d"),
        ("success", "g"),
    ]


def test_without_scripts_it_gives_the_verdict_the_summary_and_the_first_failures():
    page = HtmlReport().render(SuiteResult(cases=locales()))
    static = re.sub(r"(?s)<(script|style).*?</\1>", "", page)
    assert "<title>AgenArc: failed</title>" in static
    assert "1970 passed, 30 failed" in static.replace(",970", "970")
    assert "All 30 rows with locale = pt-BR fail" in static
    assert static.count("<dd>errado</dd>") == 20


@pytest.fixture(scope="module")
def window():
    if not find_chromium():
        pytest.skip("needs Chromium: apt install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, launch_chromium(playwright) as chromium:
        yield chromium.new_page()


@pytest.fixture
def show(window, tmp_path):
    """Opens a report's file, or that of a result. The page may neither throw nor ask for more."""
    requested, errors = [], []
    watchers = {
        "request": lambda r: requested.append(r.url),
        "pageerror": lambda e: errors.append(e),
    }
    for event, watcher in watchers.items():
        window.on(event, watcher)

    def start(width=1200, **fields):
        if fields:
            text = HtmlReport().render(SuiteResult(**fields))
            (tmp_path / "r.html").write_text(text, "utf-8", "backslashreplace")
        window.set_viewport_size({"width": width, "height": 640})
        window.goto((tmp_path / "r.html").as_uri())
        return window

    yield start
    for event, watcher in watchers.items():
        window.remove_listener(event, watcher)
    assert (errors, {url.partition("#")[0] for url in requested}) == (
        [],
        {(tmp_path / "r.html").as_uri()},
    )


@pytest.mark.browser
def test_a_real_run_shows_its_drift_its_sweep_and_its_baseline(reported, show):
    page = show()
    shown = page.locator(".check:visible")
    expect(shown).to_have_count(4)
    assert test_reports.NASTY in page.locator("dd.model").all_text_contents()
    expect(page.locator("#baseline")).to_contain_text("1 broke")
    page.get_by_label("broke").check()
    expect(shown.locator(".failure del")).to_have_text("tea")
    expect(shown.locator(".failure ins")).to_have_text("cake")
    page.get_by_label("passed").check()
    shown.locator("summary").click()
    expect(shown.locator(".sweep td.recovered:visible")).to_have_count(4)
    page.get_by_label("Search").fill("onerror")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("all").check()
    expect(shown).to_have_count(1)
    page.locator("#baseline").get_by_role("link", name="passes.case.yaml").click()
    expect(page.locator(".check[open] strong")).to_have_text("passes.case.yaml")


@pytest.mark.browser
def test_columns_are_shown_and_searched_and_filters_survive_going_back(show):
    page = show(cases=locales())
    rows, count, search = (
        page.locator(".check"),
        page.locator("#count"),
        page.get_by_label("Search"),
    )
    expect(rows).to_have_count(50)
    for text in ("locale pt-BR", "input question 7", '{"contains": "right"}', "got errado"):
        expect(rows.first.locator("summary")).to_contain_text(text, use_inner_text=True)
    page.get_by_role("button", name="Show more").press("Enter")
    expect(rows.nth(50).locator("summary")).to_be_focused()
    for words, found in {"PT-br": "30", "question 199": "11", "expected": "", "failed": ""}.items():
        search.fill(words)
        expect(count).to_have_text(f"{found or 'Nothing matches: 0'} of 2,000 results")
    page.get_by_label("failed").check()
    search.fill("question 12")
    rows.last.locator("summary").click()
    page.wait_for_function("() => history.state.open.size === 2")
    page.goto("about:blank")
    page.go_back()
    expect(count).to_have_text("3 of 2,000 results")
    expect(page.locator(".check[open]")).to_have_count(2)
    page.get_by_role("link", name="Show them").click()
    expect(count).to_have_text("30 of 2,000 results")
    page.get_by_role("link", name="Scores").click()
    page.get_by_role("link", name="Remove: locale = pt-BR").click()
    expect(count).to_have_text("2,000 results")
    page.go_back()
    page.go_back()
    expect(search).to_have_value("question 12")
    expect(page.get_by_label("failed")).to_be_checked()
    expect(rows).to_have_count(3)


@pytest.mark.browser
def test_the_keyboard_leads_from_the_grid_to_a_take_and_its_first_difference(show):
    page = show(cases=variants())
    summary = page.locator("#summary")
    for text in ("87.5%", "95% interval", "pass^20.750", "Costunknown", "tone (mean)0.25"):
        expect(summary).to_contain_text(text)
    expect(page.locator("#flaky")).to_contain_text("quiz.case.yaml::a[small] 1/2")
    expect(page.locator(".check .tag", has_text="simulated")).to_have_count(2)
    expect(page.locator("#squares a")).to_have_text(list("✓✕✓✓✓✓✓✓"))
    page.locator("#grid").focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowUp", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".check")).to_have_count(1)
    expect(page.locator("dd.model")).to_have_text("It is right, sir")
    expect(page.locator("dd.model")).to_be_in_viewport()
    page.get_by_label("Compare with").select_option(label="small, take 2: failed")
    expect(page.locator(".first-difference mark")).to_have_text(["right", "wrong"])
    page.get_by_label("Compare with").select_option(label="large, take 1: passed")
    page.get_by_role("button", name="Take 2").press("Enter")
    expect(page.locator(".first-difference dd")).to_have_text(["It is wrong, sir", "right"])
    expect(page.get_by_role("button", name="Take 2")).to_be_focused()


@pytest.mark.browser
def test_two_transcripts_meet_again_at_each_step(show):
    def told(*lines):
        return take(
            transcript=[Line("step" if text.isdigit() else "model", text) for text in lines]
        )

    takes = told("1", "a", "2", "c"), told("1", "a", "b", "2", "c"), told("1", "a", "2", "c")
    page = show(cases=[case("a", *takes)])
    page.locator(".check summary").click()
    page.get_by_label("Compare with").select_option(label="take 2: passed")
    halves = ["", "modelb", "step2", "step2", "modelc", "modelc"]
    expect(page.locator(".pair > dl")).to_have_text(halves)
    page.get_by_label("Compare with").select_option(label="take 3: passed")
    expect(page.get_by_text("The transcripts are the same")).to_be_visible()


@pytest.mark.browser
def test_any_text_stays_text_and_fits_a_phone(show):
    text, diff = HOSTILE + "w" * 80 + "\ud83d", diff_of("system", "Be brief", "Be warm")
    drift = Failure("its tape", f"drift:\n  {diff}", diffs=(diff,), is_drift=True)
    marks = "Use [-a-z-] or {+1,+2+}"
    more = {"row": {text: text}, "tags": [text], "scores": {text: 1}, "notes": [text]}
    sweep = [Cell("call-1", "timeout", "left the tape", "It asked again. " + text, "agenarc lab")]
    cases = [
        case(text, take(text, text), take(marks), variant=text, sweep=sweep, **more),
        case("b", take(failures=[drift], verdict="failed"), variant="plain"),
    ]
    page = show(320, cases=cases, baseline=Comparison.of([], cases))
    expect(page.locator(".figures .score")).to_be_in_viewport(ratio=1)
    page.locator("#squares a").nth(1).click()
    expect(page.locator(".failure dd").last).to_have_text(marks)
    expect(page.locator(".check :is(del, ins)")).to_have_count(0)
    expect(page.locator(".reasons").get_by_text("It asked again.")).to_be_visible()
    page.get_by_label("Compare with").select_option(index=1)
    expect(page.locator(".first-difference dd").last).to_contain_text(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.locator("#baseline a").last.click()
    expect(page.locator(".failure :is(del, ins)")).to_have_text(["brief", "warm"])
    assert (page.title(), page.locator("img").count()) == ("AgenArc: failed", 0)


@pytest.mark.browser
def test_a_labs_checks_show_their_evidence_and_failures(show):
    def check(name, verdict, evidence, *failures):
        return CheckResult(
            id=name, title=name, verdict=verdict, evidence=evidence, failures=failures
        )

    checks = [
        check("starts", "passed", "It answered 200"),
        check("stores", "failed", "", Failure("a row", "none", "No commit", "Traceback: here")),
        check("scales", "skipped", "needs Redis"),
    ]
    page = show(labs=[LabResult(id="c1", title="Routes", possible_xp=50, checks=checks)])
    expect(page.locator("#labs")).to_contain_text("1 passed, 1 failed, 1 skipped")
    for text in ("It answered 200", "No commit", "Traceback: here", "needs Redis"):
        expect(page.locator("#list").get_by_text(text)).to_be_visible()
