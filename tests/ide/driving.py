"""A real IDE server in a thread, and a user's hands on its page."""

import asyncio
import json
import shutil
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import httpx2

from agenarc.visualization import serve_ide


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def serving(bundle, built_page, **options):
    started = Future()

    async def serve():
        stop = asyncio.Event()
        try:
            async with serve_ide(bundle, built_page, **options) as url:
                started.set_result((url, asyncio.get_running_loop(), stop))
                await stop.wait()
        except Exception as error:
            started.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    url, loop, stop = started.result(60)
    try:
        yield url
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(60)


class Refused(Exception):
    pass


class Asked(Exception):
    """The server has done nothing, and wants the user asked."""


class Client:
    """Speaks to the server as the page does."""

    def __init__(self, url):
        self.url = url
        # Plain HTTP on loopback, and loading certificates is slow.
        self.http = httpx2.Client(base_url=url, trust_env=False, timeout=60, verify=False)
        self.received = []

    def __call__(self, method, **parameters):
        response = self.http.post(f"api/{method}", content=json.dumps(parameters))
        self.received.append(response.text)
        if response.status_code in (400, 409):
            raise Refused(response.text)
        if response.status_code == 428:
            raise Asked(response.json()["title"])
        return response.raise_for_status().json()

    @contextmanager
    def updates(self):
        def each(lines):
            for line in filter(None, lines):
                self.received.append(line)
                yield from json.loads(line.removeprefix("data: "))

        with self.http.stream("GET", "updates") as response:
            yield each(response.iter_lines())

    @property
    def session(self):
        with self.updates() as updates:
            return next(updates)["session"]

    def run_by(self, method, **parameters):
        """Makes a call that starts a run, and gives the run once it has ended."""
        with self.updates() as updates:
            self(method, **parameters)
            runs = (update["run"] for update in updates if update["kind"] == "run")
            next(run for run in runs if run["status"] == "running")
            return next(run for run in runs if run["status"] != "running")

    def say(self, text, **more):
        return self.run_by("send", text=text, **more)

    def cases(self):
        return {case["id"]: case for file in self("tests")["files"] for case in file["cases"]}

    def test(self, task="run", ids=None, **more):
        """Does a task of the Tests panel, and gives the verdict on each case that has one."""
        with self.updates() as updates:
            self("start_tests", task=task, ids=ids, **more)
            news = (self("tests") for update in updates if update["kind"] == "tests")
            self.outcome = next(tests for tests in news if not tests["busy"])["outcome"]
        cases = self.cases().items()
        return {name: case["replay"]["verdict"] for name, case in cases if case["replay"]}


class Ide:
    def __init__(self, page):
        self.page = page
        self.inspector = page.get_by_role("complementary", name="Inspector")
        self.chat = page.get_by_role("region", name="Chat")
        self.dialog = page.get_by_role("dialog")
        self.nodes = page.locator(".react-flow__node")
        self.wires = page.locator(".wire")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def field(self, label):
        return self.inspector.get_by_label(label, exact=True)

    def node(self, node_id):
        return self.page.locator(f'.react-flow__node[data-id="{node_id}"]')

    def card(self, node_id):
        return self.node(node_id).locator(".card")

    def select(self, node_id):
        self.node(node_id).locator(".names").click()

    def rename(self, node_id):
        self.field("Id").fill(node_id)
        self.page.keyboard.press("Enter")

    def drop(self, kind, x, y):
        entry = self.page.locator(".palette").get_by_role("button", name=kind, exact=True)
        entry.drag_to(self.page.locator(".stage"), target_position={"x": x, "y": y})

    def drag(self, source, target):
        source.hover()
        self.page.mouse.down()
        box = target.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        self.page.mouse.up()

    def handle(self, side, end):
        node, _, port = end.partition(".")
        handle = f"port:{port}" if port else "control"
        return self.node(node).locator(f'.{side}[data-handleid="{handle}"]')

    def wire(self, source, target):
        """Each end is NODE.PORT, or NODE for a control edge."""
        self.drag(self.handle("source", source), self.handle("target", target))

    def save(self):
        self.page.locator(".save").click()
        self.page.locator(".save:disabled").wait_for()

    def say(self, text):
        self.button("Send").wait_for()
        self.chat.get_by_label("Message").fill(text)
        self.button("Send").click()

    def open_file(self, name):
        self.tab("Files")
        self.page.locator(".file-tree").get_by_text(name, exact=True).click()
        return self.page.locator(".code.file .cm-content")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flow_in(bundle):
    return json.loads((bundle / "flow.json").read_text("utf-8-sig"))


def scripted_bundle(folder, script, *more_nodes, **config):
    """Trigger, Script_Node, Log."""
    nodes = [
        {"id": "start", "type": "Trigger", "label": "In"},
        {
            "id": "work",
            "type": "Script_Node",
            "label": "Work",
            "config": {"script": script, **config},
        },
        {"id": "reply", "type": "Log", "label": "Out"},
        *more_nodes,
    ]
    edges = [
        {"source": "start", "sourcePort": "payload", "target": "work", "targetPort": "input"},
        {"source": "work", "sourcePort": "result", "target": "reply", "targetPort": "message"},
    ]
    folder.mkdir(exist_ok=True)
    flow = {"version": "1.0.0", "nodes": nodes, "edges": edges}
    (folder / "flow.json").write_text(json.dumps(flow, indent=2), "utf-8")
    return folder
