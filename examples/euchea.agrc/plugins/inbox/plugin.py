import asyncio
import json
import sys
from pathlib import Path

from watchfiles import awatch

from agenarc.documents import read_text, write_atomically
from agenarc.errors import AgenArcError
from agenarc.plugins.event_plugin import EventPlugin

BUNDLE = Path(__file__).parents[2]


class Inbox(EventPlugin):
    """Sends each .txt or .md file that is saved in a folder, once for each time it is saved."""

    def configure(self, config):
        self.folder = BUNDLE / Path(config.get("folder", "problems")).expanduser()
        self.record = self.folder / ".sent.json"

    async def start(self, callback):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.sent = json.loads(read_text(self.record)) if self.record.exists() else {}
        self.stopping = asyncio.Event()
        self.watching = asyncio.create_task(self.watch(callback))
        print(f"Save a problem as a .txt or .md file in {self.folder}", file=sys.stderr)

    async def stop(self):
        self.stopping.set()
        await self.watching

    async def watch(self, callback):
        # The timeout finds what was saved while the service was not running.
        options = {"step": 200, "rust_timeout": 1000, "yield_on_timeout": True}
        async for _ in awatch(self.folder, stop_event=self.stopping, **options):
            for path in sorted(self.folder.glob("[!.]*")):
                if path.suffix.lower() in (".txt", ".md"):
                    try:
                        await self.send(path, callback)
                    except (AgenArcError, OSError) as error:
                        print(f"error: {error}", file=sys.stderr)

    async def send(self, path, callback):
        status = path.stat()
        version = [status.st_mtime_ns, status.st_size]
        if self.sent.get(path.name) == version:
            return
        self.sent[path.name] = version
        if problem := read_text(path).strip():
            # Once this returns, the event is stored and survives a crash.
            await callback({"source": "inbox", "message": problem, "problem_name": path.stem})
        write_atomically(self.record, json.dumps(self.sent))
