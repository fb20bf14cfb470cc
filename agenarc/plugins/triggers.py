"""The built-in event sources."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from agenarc._base.extras import from_extra
from agenarc.plugins.event_plugin import EventCallback, EventPlugin

DEFAULT_WEBHOOK_PATH = "/webhook"

_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# The clock is read again this often, since it runs on while a laptop sleeps and timers do not.
_LONGEST_SLEEP = 30


class _TriggerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


class WebhookSettings(_TriggerSettings):
    path: str = Field(default=DEFAULT_WEBHOOK_PATH, description="Where events are posted.")

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        path = "/" + path.strip("/")
        if path.split("/")[1] in ("health", "events") or set(path) & set("?# "):
            raise ValueError("should be a plain path, outside /health and /events.")
        return path


class ScheduleSettings(_TriggerSettings):
    every: float | None = Field(default=None, ge=0.01, description="Seconds between events.")
    cron: str | None = Field(default=None, description="A cron expression, such as 0 9 * * 1-5.")
    timezone: str = Field(default="UTC", description="For cron, such as Asia/Shanghai.")
    payload: Any = Field(default=None, description="What the Trigger gives.")

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("give either every (in seconds) or cron.")
        if next(self.times(time.time()), None) is None:
            raise ValueError(f"cron: the time '{self.cron}' never comes.")
        return self

    def times(self, after: float) -> Iterator[float]:
        while self.every:
            yield (after := after + self.every)
        with from_extra("flows", "A cron schedule"):
            from cronsim import CronSim, CronSimError

        try:
            zone = UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            problem = f"timezone: '{self.timezone}' is not a name like Europe/Rome."
            raise ValueError(problem) from None
        try:
            cron = self.cron or ""
            fields = _CRON_NAMES.get(cron.strip().lower(), cron)
            moments = CronSim(fields, datetime.fromtimestamp(after, zone))
        except CronSimError as error:
            raise ValueError(f"cron: {error} in '{self.cron}'.") from None
        yield from (moment.timestamp() for moment in moments)


TRIGGER_SETTINGS: dict[str, type[BaseModel]] = {
    "webhook": WebhookSettings,
    "schedule": ScheduleSettings,
}


class Webhook(EventPlugin):
    """Starts a run for each HTTP POST to `agenarc serve`."""

    def configure(self, config: dict[str, Any]) -> None:
        self.path = WebhookSettings.model_validate(config).path

    async def start(self, callback: EventCallback) -> None:
        """Does nothing: the service has the socket, and asks each running Webhook for its path."""


class Schedule(EventPlugin):
    """Starts a run at an interval, or at the times of a cron expression."""

    def configure(self, config: dict[str, Any]) -> None:
        self._settings = ScheduleSettings.model_validate(config)

    async def start(self, callback: EventCallback) -> None:
        self._ticking = asyncio.create_task(self._tick(callback))

    async def stop(self) -> None:
        self._ticking.cancel()
        await asyncio.wait([self._ticking])

    async def _tick(self, callback: EventCallback) -> None:
        settings, due = self._settings, time.time()
        while due := next(settings.times(due), 0):
            while (left := due - time.time()) > 0:
                await asyncio.sleep(min(left, _LONGEST_SLEEP))
            event: dict[str, Any] = {"source": "schedule", "timestamp": int(due)}
            if settings.payload is not None:
                event["payload"] = settings.payload
            with suppress(Exception):  # It has been reported, and the next time must still come.
                await callback(event)
            # Times that have passed meanwhile are not made up for.
            if next(settings.times(due), due) < time.time():
                due = time.time()
