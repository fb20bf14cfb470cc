import shutil

import pytest

from tests.cases import test_reports
from tests.cases.test_reports import NASTY

reported = test_reports.reported


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs: apt-get install chromium")
def test_the_page_in_a_browser(suite, reported):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (suite.folder / "r.html").as_uri())
        shown = page.locator(".check:visible")
        expect(shown).to_have_count(4)
        assert (page.title(), page.locator("img").count(), requests) == (
            "AgenArc: failed",
            0,
            [address],
        )
        assert NASTY in page.locator("dd.model").all_text_contents()
        expect(page.locator("#baseline")).to_contain_text("1 broke")
        page.get_by_label("broke").check()
        expect(shown).to_have_count(1)
        expect(shown.locator(".failure del")).to_have_text("tea")
        expect(shown.locator(".failure ins")).to_have_text("cake")
        page.get_by_label("passed").check()
        shown.locator("summary").click()
        expect(shown.locator(".sweep td.recovered:visible")).to_have_count(4)
        page.get_by_label("Search").fill("onerror")
        expect(page.get_by_text("Nothing matches")).to_be_visible()
        page.get_by_label("all").check()
        expect(shown).to_have_count(1)
