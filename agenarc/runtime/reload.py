"""Takes up edits to a bundle between runs. A broken edit leaves the last good version in use."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, aclosing
from functools import partial
from pathlib import Path

from agenarc._base.extras import from_extra
from agenarc._base.saves import Stamp, stamp
from agenarc.engine import Plan
from agenarc.errors import AgenArcError, MissingExtra
from agenarc.plugins import CODE_SUFFIXES, PLUGIN_FILE, plugins_of
from agenarc.protocol import FLOW_FILE, MANIFEST_FILE
from agenarc.runtime.loader import open_flow
from agenarc.runtime.runtime import Runtime
from agenarc.vfs import Pins

QUIET_SECONDS = 0.5

Trial = Callable[[Plan], Awaitable[None]]

# Files that never stop changing must not keep every run waiting.
_MOST_QUIET_PERIODS = 6
_WATCH_TIMEOUT_MS = 500
_DESCRIPTIONS = (FLOW_FILE, MANIFEST_FILE, PLUGIN_FILE)


class LiveFlow(AbstractContextManager["LiveFlow"]):
    """A bundle that stays open for many runs. `tell` hears of each reload and each broken edit.

    Unless it is `always_pinned`, one without `hot_reload` reads its prompts at each use.
    """

    def __init__(self, path: Path, tell: Callable[[str], None], always_pinned: bool = True) -> None:
        self._path = path.absolute()
        self._tell = tell
        self._opened = ExitStack()
        self.plan = self._opened.enter_context(open_flow(path, pins=Pins()))
        if not always_pinned and not self.is_hot:
            self._opened.close()
            self.plan = self._opened.enter_context(open_flow(path))
        self._descriptions = _descriptions_of(self.plan)
        self.problem: str | None = None
        """Why the bundle on disk is not the one in use."""
        self._stamps = self._stamp_files()
        self._stirred = False
        self._is_watched = False

    def __exit__(self, *exc_info: object) -> None:
        self._opened.close()

    @property
    def is_hot(self) -> bool:
        return self.plan.bundle.manifest.hot_reload

    async def watch(self, on_change: Callable[[], None]) -> None:
        """Calls `on_change` whenever a `refresh` may have work to do, until it is cancelled."""
        self._is_watched = True
        while True:
            folders = self._folders()
            try:
                with from_extra("flows", "Watching files"):
                    from watchfiles import awatch
                changes = awatch(
                    *folders,
                    rust_timeout=_WATCH_TIMEOUT_MS,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                    recursive=not self.plan.bundle.zipped,
                )
                async with aclosing(changes):
                    is_first = True  # An edit may have come before the watch began.
                    async for changed in changes:
                        self._stirred |= any(self._may_mend(Path(path)) for _, path in changed)
                        if changed or is_first:
                            on_change()
                        is_first = False
                        if self._folders() != folders:
                            break
            except (OSError, RuntimeError, MissingExtra) as error:
                self._tell(f"warning: edits are now noticed only as a run begins: {error}")
                self._is_watched = False
                return

    def _may_mend(self, path: Path) -> bool:
        """Whether a change to this file may mend a broken edit, though the plan never read it."""
        is_source = path.suffix in (".pt", *CODE_SUFFIXES) or path.name in _DESCRIPTIONS
        return self.problem is not None and (is_source or path.name in self.problem)

    def is_due(self) -> bool:
        """Whether a `refresh` would load the bundle again."""
        return self.plan.is_outdated or self._may_have_changed()

    def _may_have_changed(self) -> bool:
        may_be_mended = self.problem and (self._stirred or not self._is_watched)
        return self.is_hot and bool(may_be_mended or self.is_edited())

    async def refresh(self, runtime: Runtime, trial: Trial | None = None) -> None:
        """Takes up any edit. Call it between runs. `trial` may refuse the new plan by raising."""
        was_asked, self.plan.is_outdated = self.plan.is_outdated, False
        if self._may_have_changed():
            await self._wait_for_quiet()
        elif not was_asked:
            return
        self._stirred = False
        before = self._stamps = self._stamp_files()
        try:
            await self._reload(runtime, trial)
        except AgenArcError as error:
            problem = runtime.secrets.text(str(error))
            if problem != self.problem:
                self._tell(f"error: not reloaded, so the last good version goes on: {problem}")
            self.problem = problem
        else:
            self.problem = None
            self._tell(f"Reloaded {self._path.name}.")
            # A file that changed while it was being read must still count as edited.
            after = self._stamp_files()
            self._stamps = {path: before.get(path, now) for path, now in after.items()}

    async def _reload(self, runtime: Runtime, trial: Trial | None) -> None:
        with ExitStack() as opened:
            pins = self.plan.files.pins and Pins()
            plan = opened.enter_context(open_flow(self._path, pins=pins))
            if plan.has_plugins or self.plan.has_plugins:
                accept = trial and partial(trial, plan)
                await runtime.plugins.load(plan, sources=bool(trial), start=True, trial=accept)
                await runtime.plugins.retire(self.plan, plan)
            self._opened.close()
            self._opened, self.plan = opened.pop_all(), plan
            self._descriptions = _descriptions_of(plan)

    def is_edited(self) -> bool:
        """Whether a file that the plan was made from has changed since."""
        pins, now = self.plan.files.pins, self._stamp_files()
        if pins:
            self._stamps |= {path: own for path, own in pins.rewritten.items() if path in now}
            pins.rewritten.clear()
        return now != self._stamps

    async def _wait_for_quiet(self) -> None:
        for _ in range(_MOST_QUIET_PERIODS):
            stamps = self._stamp_files()
            await asyncio.sleep(QUIET_SECONDS)
            if self._stamp_files() == stamps:
                return

    def _stamp_files(self) -> dict[Path, Stamp]:
        """Stamps the files that the plan was made from, and so none of the flow's own output."""
        pins = self.plan.files.pins
        files = [*(pins.texts if pins else ()), *self._descriptions]
        if self.plan.has_plugins:
            files += [path for plugin in plugins_of(self.plan) for path in plugin.code_files()]
        return {path: stamp(path) for path in files}

    def _folders(self) -> set[Path]:
        places = {self._path.resolve()}
        places |= {member.bundle.location.path for member in self.plan.family()}
        places |= {plugin.folder for plugin in plugins_of(self.plan) if not plugin.module}
        return {place if place.is_dir() else place.parent for place in places if place.exists()}


def _descriptions_of(plan: Plan) -> list[Path]:
    """Lists the manifests and flows of a plan and its children, or the files that hold them."""
    files = []
    for member in plan.family():
        bundle = member.bundle
        if bundle.root and not bundle.zipped:
            files += [bundle.root / MANIFEST_FILE, bundle.root / bundle.manifest.entry]
        else:
            files.append(bundle.location.path)
    return files
