"""Writing the HTML report, and opening it in Chromium, for 100 and 10,000 results.

    python benchmarks/report.py

Opening lasts from the start of the navigation to the first frame that shows the results.
"""

import random
import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright
from tabulate import tabulate
from timing import verdict

from agenarc.reports import CaseResult, Failure, Line, SuiteResult, TakeResult, overall
from agenarc.reports.html import HtmlReport

ROUNDS = 3
LIMIT_SECONDS = 2
RUNS = {  # results, takes of each, and steps in a take
    "100": (100, 1, 1),
    "10,000": (10_000, 1, 1),
    "10,000, of 4 takes each": (10_000, 4, 1),
    "10,000, of 6 steps each": (10_000, 1, 6),
}
AFTER_A_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
OPENED = f"async () => {{ await {AFTER_A_FRAME}; return performance.now(); }}"
SEARCHED = f"""async () => {{
    const [start, box] = [performance.now(), document.querySelector("[type=search]")];
    box.value = "no such words";
    box.dispatchEvent(new Event("input", {{bubbles: true}}));
    await {AFTER_A_FRAME};
    return performance.now() - start;
}}"""


def take_of(dice: random.Random, steps: int) -> TakeResult:
    """Makes a take whose every line but the prompt is its own. One take in five fails."""
    lines = [Line("system", "You answer for a shop. " * 40)]
    for step in range(1, steps + 1):
        asked, found, said = (dice.randbytes(size).hex(" ", 3) for size in (40, 150, 150))
        lines += [Line("step", f"{step}. chat: {asked}"), Line("user", asked)]
        lines += [Line("tool call", f"lookup({asked[:20]})"), Line("tool result", found)]
        lines += [Line("model", said), Line("reply", said)]
    failures = [Failure(f'step 1: reply {{"contains": "{asked[:6]}"}}', said)]
    failures *= dice.random() < 0.2
    return TakeResult(
        id="",
        title="",
        verdict="failed" if failures else "passed",
        evidence="1 expectation held",
        failures=failures,
        transcript=lines,
    )


def run_of(results: int, takes: int, steps: int) -> SuiteResult:
    dice, cases = random.Random(0), []
    for number in range(results):
        own = [take_of(dice, steps) for _ in range(takes)]
        name = f"shop.case.yaml::{number}"
        row = {"id": str(number), "locale": dice.choice(["en", "de", "pt-BR"])}
        fields = {"id": name, "title": name, "verdict": overall(own), "row": row}
        cases.append(CaseResult(**vars(own[0]) | fields, takes=own if takes > 1 else []))
    return SuiteResult(cases=cases)


def seconds_in_browser(browser: Browser, file: Path) -> tuple[float, float]:
    """Gives the time to open the page in a new tab, and that of the first search."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(file.as_uri())
        opened = page.evaluate(OPENED)
        if not page.locator(".check").count():
            raise SystemExit("The page shows no results.")
        return opened / 1000, page.evaluate(SEARCHED) / 1000


def main() -> None:
    table = []
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        file = Path(folder, "report.html")
        for name, shape in RUNS.items():
            run, start = run_of(*shape), time.process_time()
            file.write_text(HtmlReport().render(run), "utf-8")
            written = time.process_time() - start
            rounds = [seconds_in_browser(browser, file) for _ in range(ROUNDS)]
            opened, searched = map(statistics.median, zip(*rounds, strict=True))
            figures = file.stat().st_size / 1e6, written, opened, searched
            table.append([name, *figures, verdict(opened < LIMIT_SECONDS)])
    headers = ["Results", "MB", "Write, CPU s", "Open, s", "Search, s", f"Under {LIMIT_SECONDS} s"]
    print(tabulate(table, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
