import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from agenarc.visualization import find_page
from tests.ide.driving import Client, Ide, find_chromium, launch_chromium, serving
from tests.support import ROOT

PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def built_page():
    if not shutil.which("npm"):
        pytest.skip("needs Node.js 20: apt install nodejs npm")
    return find_page(print)


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def window():
    """Shared, since a new one costs more than most tests. Each server is another origin."""
    if not find_chromium():
        pytest.skip("needs Chromium: apt install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, launch_chromium(playwright) as chromium:
        page = chromium.new_page(viewport={"width": 1500, "height": 800})
        page.set_default_timeout(PATIENCE_MS)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture
def cleanup(home):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(cleanup, tmp_path_factory):
    """Starts a server for a bundle, and gives a client of it. It needs no Node."""
    page = tmp_path_factory.mktemp("page")
    (page / "index.html").write_text("the page")

    def start(bundle, **options):
        client = Client(cleanup.enter_context(serving(bundle, page, **options)))
        cleanup.callback(client.http.close)
        return client

    return start


@pytest.fixture
def open_ide(built_page, window, cleanup):
    """Opens a bundle in the browser. The page may neither throw nor ask any other address."""
    page, servers, urls, requested, errors = window, [], [], [], []
    watchers = {
        "request": lambda request: requested.append(request.url),
        "pageerror": lambda error: errors.append(error),
        "console": lambda note: "Security Policy" in note.text and errors.append(note.text),
    }
    for event, watcher in watchers.items():
        page.on(event, watcher)
        cleanup.callback(page.remove_listener, event, watcher)

    def start(bundle, **options):
        servers.append(cleanup.enter_context(ExitStack()))
        urls.append(servers[-1].enter_context(serving(bundle, built_page, **options)))
        page.goto(urls[-1])
        page.locator(".stage > *").first.wait_for()
        return Ide(page)

    yield start
    page.goto("about:blank")
    with ThreadPoolExecutor(20) as pool:  # A server takes a moment to notice that it should stop.
        list(pool.map(ExitStack.close, servers))
    assert errors == []
    assert [url for url in requested if not url.startswith((*urls, "blob:"))] == []


@pytest.fixture
def example(tmp_path):
    """A copy of an example bundle, with its tape beside it."""

    def copy(name="my_first_agent"):
        shutil.copy(ROOT / "examples" / f"{name}.tape.yaml", tmp_path)
        return shutil.copytree(ROOT / "examples" / f"{name}.agrc", tmp_path / f"{name}.agrc")

    return copy


@pytest.fixture
def provider(upstream, monkeypatch):
    """The loopback provider, set up as the user's only one."""
    upstream.key = "a-key-of-no-known-shape"
    monkeypatch.setenv("AGENARC_LOCAL_BASE_URL", f"{upstream.url}/v1")
    monkeypatch.setenv("AGENARC_LOCAL_MODEL", "small")
    monkeypatch.setenv("AGENARC_LOCAL_API_KEY", upstream.key)
    return upstream
