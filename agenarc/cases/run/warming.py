"""Imports libraries ahead of a worker's cases, wherever no case could tell the difference.

Three kinds of import qualify:

- Those that lead the user's module. Every case would begin with them.
- The module's other top-level ones, once a case has shown which variables were set by then, and
  that nothing was patched.
- Those of a few well-known libraries that change nothing outside themselves, once a case has
  used them.

The last two come before code of the user's that they would have followed. If a case sets a
variable that one of them has read, that import is withdrawn and the case is run again.
"""

import os
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple, NoReturn

from agenarc import tape
from agenarc._base.documents import collection_paused
from agenarc._base.process import variables
from agenarc._base.process.census import HARMLESS_PROGRAMS
from agenarc._base.top_imports import Import, TopImports, is_library
from agenarc._base.user_modules import UserModules
from agenarc.cases.run.grounds import Grounds
from agenarc.cases.run.jobs import ANY_WORK_FOLDER, Dependence, Job
from agenarc.cases.run.rehearsal import Compiled, rehearse, rehearse_service

_SELF_CONTAINED = {
    *("agenarc", "agents", "agentscope", "anthropic", "boto3", "botocore", "langchain"),
    *("langchain_anthropic", "langchain_core", "langchain_openai", "langgraph", "langsmith"),
    *("openai", "pydantic_ai", "tiktoken", "google.genai", "mcp", "numpy", "pandas", "scipy"),
    *("aiohttp", "anyio", "certifi", "h11", "httpcore", "httpcore2", "httpx", "httpx2", "idna"),
    *("requests", "sniffio", "truststore", "urllib3", "cryptography", "trustme", "psutil"),
    *("aiosqlite", "apscheduler", "asyncpg", "fastapi", "redis", "sqlalchemy", "starlette"),
    *("jinja2", "jmespath", "jsonschema", "pydantic", "pydantic_monty", "uvicorn", "yaml"),
    *("dotenv", "pydantic_settings", "rich", "tenacity", "typing_extensions"),
}
_REACHING_OUT = {
    *("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"),
    *("os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"),
}
_RUNS_SERVICES = "agenarc.service.session"


class WantedImport(NamedTuple):
    """An import that a case made, after its own code had made these changes to the variables."""

    statement: Import
    changes: variables.Changes
    is_certain: bool
    """Every case of the family makes it."""


class Setting(NamedTuple):
    """A value that a case's own code gave to a variable."""

    name: str
    value: str | None
    is_while_loading: bool


class ImportsMade(NamedTuple):
    """What a case imported for itself, and the `env` that it had."""

    imports: list[WantedImport]
    variables: dict[str, str]
    compiled: Compiled = Compiled()
    settings: tuple[Setting, ...] = ()
    is_before_pause: bool = False
    """The user's files may be saved before the next case."""


class _VariablesRead(NamedTuple):
    """The variables that an early import has read, with None for all, and how it found them."""

    wanted: WantedImport
    names: set[str | None]
    values: dict[str, str]


class Libraries:
    """What a worker has imported for its cases. `give_up` is told a module that has spoilt it."""

    def __init__(self, give_up: Callable[[str | None], NoReturn]) -> None:
        self.dependence = Dependence()
        self.changes: dict[str, str | None] = {}
        """What the imports have done to the variables, which each case must find done."""
        self.later: list[Import] = []
        """The top-level imports that must be seen in a case first."""
        self.tried: set[str] = set()
        self._give_up = give_up
        self._importing: str | None = None
        self._is_audited = False
        self._are_all_known = True
        """No library is here that might notice a rehearsal, as one that traces calls would."""
        self._rehearsed: set[str] = set()
        self._folders: list[str] = []
        self._readings: list[_VariablesRead] = []
        self._grounds: Grounds | None = None
        """What its imports rest on in the user's files. None if that may be any of their code."""

    def prepare(self, job: Job) -> None:
        """Imports what every case of this one's family begins with."""
        found = self._top_imports(job)
        self._grounds = Grounds(found, job, self._folders) if job.mode.notes_files else None
        self.later = found.later
        self._import(job, [WantedImport(statement, {}, True) for statement in found.leading])
        self._readings.clear()  # no code of the user's comes before these

    def misled_by(self, settings: Iterable[Setting]) -> str | None:
        """Names a module that might have come out otherwise, had these come before it."""
        for name, value, is_while_loading in settings:
            for wanted, names, values in self._readings:
                may_follow = is_while_loading or not wanted.is_certain
                if may_follow and names & {name, None} and values.get(name) != value:
                    return wanted.statement.module
        return None

    def learn(self, job: Job, lesson: ImportsMade | None) -> None:
        """Imports what an earlier case had to, for this one and those to come."""
        lesson = lesson or ImportsMade([], {})
        if lesson.is_before_pause and not job.is_pause:
            if not (self._grounds and self._grounds.hold(self._top_imports(job), job)):
                self._give_up(None)
            return
        is_alike = lesson.variables == job.variables(ANY_WORK_FOLDER)
        if is_alike or not any(wanted.changes for wanted in lesson.imports):
            self.later = []
            self._import(job, lesson.imports)
        else:
            self._import(job, [wanted for wanted in lesson.imports if not wanted.is_certain])
        if module := self.misled_by(one for one in lesson.settings if not one.is_while_loading):
            self._give_up(module)
        if not all(_is_unconditional(wanted) for wanted in lesson.imports):
            self._grounds = None
        lesson.compiled.compile_here()
        if self._are_all_known:
            rehearse(new := frozenset(sys.modules.keys() - self._rehearsed))
            if _RUNS_SERVICES in new and not job.unforkable:
                rehearse_service(job.scratch.parent)
                if threading.active_count() > 1:
                    self._give_up(_RUNS_SERVICES)
            self._rehearsed = set(sys.modules)

    def _top_imports(self, job: Job) -> TopImports:
        spec, found = job.case.spec, TopImports()
        if spec.target.reload and not job.only_teardown:
            if spec.setup:
                self._read(found, spec.setup.rpartition(":")[0], job)
                found.note_effect()  # the hook runs before the target is imported
            for module in filter(None, (*spec.target.imports_first, spec.target.module)):
                self._read(found, module, job)
        return found

    def _read(self, found: TopImports, module: str, job: Job) -> None:
        folder = UserModules(job.case.folder).search_folder(module)
        found.read(module, folder)
        if module not in job.case.spec.target.imports_first and str(folder) not in self._folders:
            self._folders.insert(0, str(folder))

    def _import(self, job: Job, imports: list[WantedImport]) -> None:
        if not imports:
            return
        self.dependence.variables = job.variables(ANY_WORK_FOLDER)
        with self._as_in_case(job):
            may_follow, unforkable = True, set(map(_top, job.unforkable))
            for wanted in imports:
                module = wanted.statement.module
                self.tried.add(module)
                if module in job.unforkable:
                    may_follow = False  # it may prepare the way for the next
                    self.later = []
                elif may_follow if wanted.is_certain else _top(module) not in unforkable:
                    self._import_one(job, wanted)

    def _import_one(self, job: Job, wanted: WantedImport) -> None:
        module, names = wanted.statement
        if module in sys.modules and all(name in vars(sys.modules[module]) for name in names):
            return

        self._are_all_known &= _is_self_contained(module) or _top(module) in sys.stdlib_module_names

        read: set[str | None] = set()

        def note_read(name: str | None) -> None:
            if name in wanted.changes and job.case.spec.setup:
                self._give_up(module)  # the hook may give it another value each time
            self.dependence.has_read_all |= name is None or name in wanted.changes
            self.dependence.read.add(name or "")
            read.add(name)

        modules, traces = set(sys.modules), _traces(job.work)
        with variables.changed(self.changes | dict(wanted.changes)):
            before, self._importing = variables.raw_variables(), module
            try:
                with variables.watched(note_read):
                    imported = __import__(module, fromlist=names)
                    for name in names:
                        getattr(imported, name)
            except BaseException:
                self._give_up(module)
            self._importing, made = None, variables.changes_since(before)
            if read:
                self._readings.append(_VariablesRead(wanted, read, dict(os.environ)))
        self.changes |= made
        specs = (
            getattr(sys.modules[name], "__spec__", None) for name in set(sys.modules) - modules
        )
        is_users = any(spec and spec.has_location and not is_library(spec) for spec in specs)
        if is_users or _traces(job.work) != traces or (made and not wanted.is_certain):
            self._give_up(module)

    @contextmanager
    def _as_in_case(self, job: Job) -> Iterator[None]:
        if not self._is_audited:
            self._is_audited = True
            sys.addaudithook(self._audit)
        with ExitStack() as stack, collection_paused():
            if self._grounds:
                stack.enter_context(self._grounds.noting_files(job))
            stack.enter_context(variables.changed(job.variables()))
            if not job.mode.record:
                stack.enter_context(tape.placeholder_keys.held())
            for path in job.dotfiles:
                stack.callback(Path(shutil.copy(path, job.work)).unlink)
            os.chdir(job.work)
            stack.callback(os.chdir, job.scratch.parent)
            sys.path[:0] = added = [name for name in self._folders if name not in sys.path]
            for folder in added:
                stack.callback(_leave_search_path, folder)
            yield

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Stops an import before it does what only a case, on its tape, may do."""
        if self._importing and event in _REACHING_OUT:
            starts = event in ("subprocess.Popen", "os.posix_spawn")
            if not (starts and Path(os.fsdecode(arguments[0])).name in HARMLESS_PROGRAMS):
                self._give_up(self._importing)


class ImportLog:
    """Notes, in a case's process, the imports that its worker could make ahead of the next."""

    def __init__(self, libraries: Libraries) -> None:
        self._libraries = libraries
        self._awaited = {statement.module for statement in libraries.later}
        self._present = self._awaited & sys.modules.keys()
        self._changes_at: dict[str, variables.Changes] = {}
        self._self_contained: list[str] = []
        self._variables: dict[Any, Any] | None = None
        self._attributes: list[tuple[ModuleType, dict[str, Any]]] = []
        self._settings: list[Setting] = []
        self._is_loading = True
        sys.meta_path.insert(0, self)

    @property
    def misled_module(self) -> str | None:
        """A module that the case should have imported for itself, given the variables it set."""
        settings = self._settings
        last = {one.name: one for one in settings if one.is_while_loading}
        return self._libraries.misled_by(
            [*last.values(), *(one for one in settings if not one.is_while_loading)]
        )

    def _note_setting(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("os.putenv", "os.unsetenv"):
            return
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_globals is vars(os) and frame.f_code.co_name.endswith("item__"):
                setter = _importer(frame)
                if _top(setter) == "dotenv" or not _is_self_contained(setter):
                    name, value = [*map(os.fsdecode, arguments), None][:2]
                    self._settings.append(Setting(str(name), value, self._is_loading))
                return

    def users_code_begins(self) -> None:
        self._variables = variables.raw_variables()
        sys.addaudithook(self._note_setting)
        if self._awaited - self._present:
            modules = [one for one in list(sys.modules.values()) if type(one) is ModuleType]
            self._attributes = [(module, dict(vars(module))) for module in modules]

    def target_is_loaded(self) -> None:
        self._awaited, self._is_loading = set(), False

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._awaited and self._variables is not None:
            if self._has_patched() or any(Path().glob(".env*")):
                self._awaited = set()
            else:
                self._changes_at.setdefault(name, variables.changes_since(self._variables))
        is_standard = _top(name) in sys.stdlib_module_names
        if _is_self_contained(_importer(sys._getframe(1)) if is_standard else name):
            self._self_contained.append(name)

    def lesson(self, job: Job) -> ImportsMade | None:
        imports = []
        for statement in self._libraries.later:
            if statement.module in self._present:
                imports.append(WantedImport(statement, {}, True))
            elif statement.module in self._changes_at and _is_loaded_library(statement.module):
                imports.append(WantedImport(statement, self._changes_at[statement.module], True))
            else:
                break
        # A recording must never be run again.
        for name in dict.fromkeys(() if job.mode.record else self._self_contained):
            if name not in self._libraries.tried and _is_loaded_library(name):
                imports.append(WantedImport(Import(name), {}, False))
        if not (imports or self._libraries.later):
            return None
        compiled = Compiled.by_now(_is_self_contained)
        return ImportsMade(imports, job.variables(ANY_WORK_FOLDER), compiled, tuple(self._settings))

    def _has_patched(self) -> bool:
        """Whether a public name of a library has been given another value."""
        for module, before in self._attributes:
            now, top = vars(module), _top(module.__name__)
            for name in [name for name, value in before.items() if now.get(name) is not value]:
                is_a_cache = top in sys.stdlib_module_names and not callable(before[name])
                if not (name.startswith("_") or is_a_cache or top == "agenarc"):
                    return True
        return False


def _top(module: str) -> str:
    return module.partition(".")[0]


def _is_self_contained(module: str) -> bool:
    return _top(module) in _SELF_CONTAINED or ".".join(module.split(".")[:2]) in _SELF_CONTAINED


def _is_unconditional(wanted: WantedImport) -> bool:
    """Whether an import comes out the same, whatever the user's code before it is changed to."""
    module = wanted.statement.module
    is_known = _is_self_contained(module) or _top(module) in sys.stdlib_module_names
    return is_known and not wanted.changes


def _is_loaded_library(module: str) -> bool:
    spec = getattr(sys.modules.get(module), "__spec__", None)
    return spec is not None and is_library(spec)


def _importer(frame: FrameType | None) -> str:
    """Names the nearest calling module that is neither the standard library's nor an importer."""
    while frame:
        name = str(frame.f_globals.get("__name__"))
        is_importer = frame.f_code.co_name in ("find_spec", "import_statement", "import_module")
        if not is_importer and _top(name) not in sys.stdlib_module_names:
            return name
        frame = frame.f_back
    return ""


def _traces(work: Path) -> object:
    """Sums up what forks could not each have for themselves: threads, open files, made files."""
    descriptors: list[str] = []
    with suppress(OSError):
        descriptors = os.listdir("/dev/fd")  # noqa: PTH208
    return threading.active_count(), len(descriptors), set(work.iterdir())


def _leave_search_path(folder: str) -> None:
    with suppress(ValueError):
        sys.path.remove(folder)
