"""How the IDE opens and pans a 500-node flow, beside a 5-node one, in headless Chromium.

python -m benchmarks.ide
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from agenarc.visualization import find_page
from tests.ide.driving import Ide, launch_chromium, serving

ROUNDS = 5
BRANCHES = 20
FRAMES = 120

# Resolves with the time since navigation, once a frame with nodes and edges has been painted.
OPENED = """() => new Promise(function look(resolve) {
  if (!document.querySelector('.wire')) requestAnimationFrame(() => look(resolve));
  else requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
})"""

# Drags the canvas a little in every frame, and resolves with the times between frames.
PAN = """async (frames) => {
  const frame = () => new Promise(requestAnimationFrame);
  const view = document.querySelector('.react-flow__viewport'), start = view.style.transform;
  const mouse = (target, type, at) => target.dispatchEvent(new MouseEvent(type,
    {bubbles: true, view: window, buttons: 1, clientX: 1400 - at * 6, clientY: 400 - at}));
  mouse(document.querySelector('.react-flow__pane'), 'mousedown', 0);
  const times = [];
  for (let at = 1; at <= frames; at++) {
    mouse(window, 'mousemove', at);
    await frame();
    times.push(performance.now());
  }
  mouse(window, 'mouseup', frames);
  if (view.style.transform === start) throw new Error('The canvas did not move.');
  return times.slice(1).map((time, at) => time - times[at]);
}"""


def write_flow(folder: Path, size: int) -> Path:
    """A Trigger, and 20 branches of scripts in which every fifth also reads its neighbour."""
    nodes = [{"id": "n0", "type": "Trigger", "label": "Start"}]
    edges = []
    for number in range(1, size):
        node = {"id": f"n{number}", "type": "Script_Node", "label": f"Step {number}"}
        nodes.append(node | {"config": {"script": "input"}})
        feeds = {"input": max(number - BRANCHES, 0)}
        if number % 5 == 0 and number > BRANCHES:
            feeds["other"] = number - BRANCHES - 1
        for port, source in feeds.items():
            ends = {"source": f"n{source}", "target": f"n{number}"}
            edges.append(
                ends | {"sourcePort": "result" if source else "payload", "targetPort": port}
            )
    folder.mkdir()
    flow = {"version": "1.0.0", "nodes": nodes, "edges": edges}
    (folder / "flow.json").write_text(json.dumps(flow, indent=2))
    return folder


def measure(browser, url: str) -> dict[str, float]:
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.goto(url, wait_until="commit")
    figures, ide = {"open": page.evaluate(OPENED)}, Ide(page)
    for view in ("close up", "whole flow"):
        page.wait_for_timeout(500)
        frames = page.evaluate(PAN, FRAMES)
        figures[f"{view}, mean frame"] = statistics.mean(frames)
        figures[f"{view}, 95th percentile"] = statistics.quantiles(frames, n=20)[-1]
        ide.button("Show the whole flow").click()
    page.close()
    return figures


def main() -> None:
    built = find_page(lambda text: print(text, file=sys.stderr))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        small, large = (write_flow(Path(folder, str(size)), size) for size in (5, 500))
        with serving(small, built) as small_url, serving(large, built) as large_url:
            rounds = [[measure(browser, u) for u in (small_url, large_url)] for _ in range(ROUNDS)]
    print(f"{'median of ' + str(ROUNDS) + ', ms':32}{'5 nodes':>10}{'500 nodes':>11}{'ratio':>8}")
    for name in rounds[0][0]:
        few, many = (statistics.median(each[side][name] for each in rounds) for side in (0, 1))
        print(f"{name:32}{few:10.1f}{many:11.1f}{many / few:8.1f}")


if __name__ == "__main__":
    main()
