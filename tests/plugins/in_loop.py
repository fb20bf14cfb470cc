"""A whole service on the test's own event loop, which spares it a process."""

import asyncio
from contextlib import asynccontextmanager

import httpx2

from agenarc._base.secrets import Secrets
from agenarc.runtime import LiveFlow, ServeOptions, open_service


class _Silent:
    def __call__(self, event):
        pass

    def finish(self, result):
        pass


class Client:
    def __init__(self, http, service, state):
        self.http, self.service, self._state = http, service, state

    async def say(self, user, message, wait=60, **headers):
        body, query = {"user_id": user, "message": message}, {"wait": wait}
        return (await self.http.post("/webhook", json=body, params=query, headers=headers)).json()

    async def outcome(self, event_id, wait=60):
        return (await self.http.get(f"/events/{event_id}", params={"wait": wait})).json()

    def id_of(self, nth):
        """The id of the service's `nth` event, from 1."""
        return self.service.store.ticket_of(nth)

    async def is_at(self, event_id, status):
        return (await self.outcome(event_id, wait=0))["status"] == status

    async def health(self):
        return (await self.http.get("/health")).json()

    @property
    def as_approver(self):
        return {"authorization": f"Bearer {(self._state / 'approver.token').read_text().strip()}"}

    async def approvals(self):
        return (await self.http.get("/approvals", headers=self.as_approver)).json()["approvals"]

    async def decide(self, asked, **body):
        path = f"/approvals/{asked['id']}?wait=60"
        return await self.http.post(path, json=body, headers=self.as_approver)


@asynccontextmanager
async def served(bundle, state, tape=None, **options):
    """Gives a client. Leaving the block cuts the service's runs short, as a kill would."""
    usual = {"host": "127.0.0.1", "port": 0, "token": None, "queue_size": 1000, "reset": False}
    settings = ServeOptions(**usual | options, max_body_bytes=2**20, state=state, concurrency=32)
    with LiveFlow(bundle, print) as flow:
        opening = open_service(flow, settings, tape, Secrets(), lambda plan: _Silent(), print)
        async with opening as (service, url):
            work = asyncio.create_task(service.work())
            try:
                async with httpx2.AsyncClient(base_url=url, timeout=90, trust_env=False) as http:
                    yield Client(http, service, state)
            finally:
                work.cancel()
                await asyncio.wait([work])
            assert work.cancelled(), work.exception()


async def soon(condition):
    """Awaits `condition()` until it gives something true."""
    async with asyncio.timeout(60):
        while not (value := await condition()):
            await asyncio.sleep(0.01)
    return value
