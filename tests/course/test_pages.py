import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from agenarc.errors import FileError
from agenarc.lab.catalog import bundled_labs, load_lab
from agenarc.lab.course.pages import assertions_of, build_pages, read_lesson
from tests.support import ROOT

CHINESE = re.compile("[\u4e00-\u9fff]")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    build_pages(bundled_labs(), folder, "agenarc lab")
    return folder


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Run `sudo apt-get install chromium`")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, problems = browser.new_page(locale="en", offline=True), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith("file:") or problems.append(r.url))
        yield page
        browser.close()
    assert problems == []


def verdict(page, slot):
    return page.locator(f"[data-slot={slot}] p:visible").inner_text()


@pytest.mark.browser
def test_the_bench_explains_a_wrong_block_by_mouse_and_keyboard(page, pages):
    page.set_viewport_size({"width": 1280, "height": 1600})  # a scroll would move a drag's start
    page.goto((pages / "c1.html").as_uri())
    assert "Empty. The call raises TypeError" in verdict(page, "storage")
    page.click("[data-block=bus]")
    page.click("[data-slot=storage] button")
    assert "Not here. A bus stores nothing" in verdict(page, "storage")
    expect(page.locator("#result")).to_contain_text("storage or InMemoryMessageBus()")
    page.drag_and_drop("[data-block=bus]", "[data-slot=message_bus] button")
    assert "Fits." in verdict(page, "message_bus")
    page.dblclick("[data-block=local]")
    page.dblclick("[data-slot=workspace_manager] button")
    assert "Fits." in verdict(page, "workspace_manager")
    page.keyboard.press("Delete")

    page.focus("[data-block=bus]")
    for key in ("Tab", "Tab", "Enter", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    assert "Fits. This is storage" in verdict(page, "storage")
    for block, slot in (("local", "workspace_manager"), ("tape", "extra_credentials")):
        expect(page.locator("#wired")).to_be_hidden()
        page.press(f"[data-block={block}]", "Enter")
        page.press(f"[data-slot={slot}] button", "Enter")
    expect(page.locator("#wired")).to_be_visible()
    page.keyboard.press("Delete")
    assert "Empty." in verdict(page, "extra_credentials")
    expect(page.locator("#wired")).to_be_hidden()


@pytest.mark.browser
def test_only_the_code_of_a_real_run_unlocks_its_page_and_progress_is_kept(page, pages, learner):
    code = learner.pass_code("g2")
    assert not any(code[3:] in path.read_text() for path in pages.iterdir())
    for lab, wrong in (("g1", code), ("g2", ""), ("g2", "G2-AAAA-AAAA")):
        page.goto("about:blank")
        page.goto((pages / f"{lab}.html").as_uri() + f"#{lab}={wrong}")
        page.fill("#code", wrong)
        page.press("#code", "Enter")
        expect(page.locator("#refused")).to_be_visible()
        expect(page.locator("#reward")).to_be_hidden()
        expect(page.locator("#xp")).to_have_text("0")
    page.fill("#notes", "<b>my answer</b>")
    page.fill("#code", f" Pass code: {code.lower()} ")
    page.click("#unlock button")
    expect(page.locator("#reward")).to_contain_text("+160 XP")
    expect(page.locator("#refused")).to_be_hidden()
    page.reload()
    page.click("#unlock button")
    expect(page.locator("#reward")).to_be_visible()
    expect(page.locator("#refused")).to_be_hidden()
    expect(page.locator("#notes")).to_have_value("<b>my answer</b>")
    for _ in range(2):  # to the index, and from there to itself
        page.click(".brand")
        expect(page).to_have_url((pages / "index.html").as_uri())
    expect(page.locator("#xp")).to_have_text("160")
    expect(page.locator(".passed .id")).to_have_text("G2")

    page.evaluate("localStorage.clear()")  # as where each file has a storage of its own
    page.click("[data-progress=c1] a")
    expect(page.locator("h1")).to_contain_text("Assemble")
    expect(page.locator("#xp")).to_have_text("160")


@pytest.mark.browser
def test_every_page_fits_a_phone_in_both_languages(page, pages):
    page.set_viewport_size({"width": 320, "height": 700})
    for is_chinese in (False, True):
        for path in sorted(pages.iterdir()):
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 320, path.name
            assert bool(CHINESE.search(page.inner_text("main"))) == is_chinese, path.name
        page.click("#language")


@pytest.mark.browser
def test_the_language_carries_over_to_a_page_whose_storage_is_empty(page, pages):
    page.goto((pages / "c3.html").as_uri())
    page.click("#language")
    page.evaluate("localStorage.clear()")
    page.goto((pages / "c4.html").as_uri())
    expect(page.locator("html")).to_have_attribute("lang", "zh")


@pytest.mark.parametrize("lab", bundled_labs(), ids=lambda lab: lab.id)
def test_the_solution_is_folded_and_comes_after_the_exercise(pages, lab):
    before, _, after = (pages / f"{lab.id}.html").read_text("utf-8").partition('id="exercise"')
    assert 'class="file"' not in before
    assert set(re.findall(r'<details class="file"(.*?)>', after)) == {""}


@pytest.mark.browser
def test_a_page_follows_its_lab_and_text_stays_text(page, tmp_path):
    folder = shutil.copytree(ROOT / "labs/c3", tmp_path / "lab")
    markup = "</script><img src=x onerror=fail()> {{ 1 + 1 }}"
    with (folder / "checks.py").open("a") as checks:
        checks.write(f"\n\ndef test_new():\n    '''Shows {markup}'''\n")
    with (folder / "assembly.py").open("a") as assembly:
        assembly.write(f"# {markup}\n")
    build_pages([load_lab(folder)], tmp_path, "agenarc lab")
    page.goto((tmp_path / "c3.html").as_uri())
    expect(page.locator("#assertions > li").last).to_contain_text(f"Shows {markup}")
    expect(page.locator(".file")).to_contain_text(f"# {markup}")
    expect(page.locator("img")).to_have_count(0)


def texts_in(value):
    if isinstance(value, dict) and "en" in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


@pytest.mark.parametrize("lab", bundled_labs(), ids=lambda lab: lab.id)
def test_a_bundled_lesson_is_whole_in_both_languages(lab):
    lesson = read_lesson(lab)
    claims = [assertion.claim.zh for assertion in assertions_of(lab, lesson)]
    chinese = [text["zh"] for text in texts_in(lesson.model_dump())]
    assert all(CHINESE.search(text or "") for text in [*chinese, *claims, lesson.zh.title])
    assert all([lesson.bench, lesson.reasons, lesson.apis, lesson.pitfalls, lab.about.pass_hash])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("takes: [cursor]", "takes: [cursr]", "Did you mean 'cursor'"),
        ("$third", "$fourth", "result must hold"),
        ("    busy:", "    gone:", "there is no test_gone"),
        ("pitfalls:", "pitfals:", "Did you mean 'pitfalls'"),
    ],
)
def test_a_mistake_in_a_lesson_is_named(tmp_path, old, new, cause):
    lesson = shutil.copytree(ROOT / "labs/c3", tmp_path / "lab") / "lesson.yaml"
    lesson.write_text(lesson.read_text().replace(old, new))
    with pytest.raises(FileError, match=cause):
        build_pages([load_lab(lesson.parent)], tmp_path, "agenarc lab")
