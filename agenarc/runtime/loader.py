"""Opens a bundle and the bundles of its SubGraphs, and validates them all."""

import gc
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from agenarc import protocol
from agenarc._base.documents import collection_paused
from agenarc.engine import Operator, Plan, Planner, StoredRun
from agenarc.errors import FileError
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.plugins import PluginNode
from agenarc.protocol import Bundle, InvalidBundle, Location, Opener, Problem, ProblemLog
from agenarc.vfs import BundleFiles, Pins

MAX_SUBGRAPH_DEPTH = 20

OperatorsFor = Callable[[Bundle], Mapping[str, Operator]]
"""Gives the node types that one bundle may use. It is asked again for each child."""


def builtin_operators(bundle: Bundle) -> Mapping[str, Operator]:
    """The built-in node types, and a Plugin node that finds this bundle's plugins."""
    return ChainMap({"Plugin": PluginNode(bundle)}, BUILTIN_OPERATORS)  # type: ignore[arg-type]


@contextmanager
def open_flow(
    path: str | os.PathLike[str],
    operators: OperatorsFor = builtin_operators,
    *,
    pins: Pins | None = None,
    drafts: dict[Path, str] | None = None,
) -> Iterator[Plan]:
    """Opens a folder, zip or bare flow as a plan. Raises InvalidBundle with all that is wrong.

    No code of the bundle's is run. Without `pins`, prompts and scripts are read at each use.
    """
    with ExitStack() as cleanup:
        loader = _Loader(Opener(cleanup, [], drafts), operators, pins)
        with collection_paused():
            plan = loader.load(Location.of(path))
            if gc.get_count()[0] > gc.get_threshold()[0]:
                gc.collect(1)  # takes the plan to the oldest generation, which Python does in two
        if plan is None or protocol.errors_in(loader.problems):
            raise InvalidBundle(loader.problems)
        plan.warnings = loader.problems
        yield plan


def open_flow_of(stored: StoredRun) -> AbstractContextManager[Plan]:
    """Opens the bundle as a stored run began with it, even if that has rewritten its flow."""
    files = stored.settings.get("flow_files", {})
    return open_flow(stored.bundle, drafts={Path(name): text for name, text in files.items()})


def refusals_of_draft(bundle: Bundle, file: Path, text: str) -> list[str]:
    """Lists the errors that the bundle would have with `text` as its flow or its manifest."""
    with open_draft(bundle.location, file, text) as (_, problems):
        return protocol.errors_in(problems)


def check_flow(path: str | os.PathLike[str]) -> list[Problem]:
    """Lists a bundle's errors and warnings, without running any of its code."""
    try:
        with open_flow(path) as plan:
            return plan.warnings
    except InvalidBundle as invalid:
        return invalid.problems


@contextmanager
def open_draft(
    location: Location, flow_file: Path, text: str
) -> Iterator[tuple[Plan | None, list[Problem]]]:
    """Plans as much as it can with `text` as the flow. The plan is for an editor, not to be run."""
    with ExitStack() as cleanup:
        loader = _Loader(Opener(cleanup, [], {flow_file: text}), builtin_operators, None)
        yield loader.load(location), loader.problems


class _Loader:
    def __init__(self, opener: Opener, operators: OperatorsFor, pins: Pins | None) -> None:
        self.problems = opener.problems
        self._opener = opener
        self._operators = operators
        self._pins = pins
        self._loaded: dict[str, Plan | None] = {}
        self._ancestors: list[Location] = []

    def load(self, location: Location) -> Plan | None:
        if location.identity not in self._loaded:
            self._ancestors.append(location)
            self._loaded[location.identity] = self._plan(location)
            self._ancestors.pop()
        return self._loaded[location.identity]

    def _plan(self, location: Location) -> Plan | None:
        try:
            bundle = self._opener.open(location)
        except FileError as error:
            self.problems.append(Problem.of(error))
            return None
        files, report = BundleFiles(bundle, self._pins), ProblemLog(bundle.flow_file, self.problems)
        load_child = partial(self._load_child, bundle, report)
        return Planner(files, self._operators(bundle), report, load_child).plan()

    def _load_child(
        self, parent: Bundle, report: ProblemLog, reference: str, node: str
    ) -> Plan | None:
        try:
            location = _find_child(parent, reference, report)
        except FileError as error:
            report.error(str(error), node)
            return None
        if any(location.identity == ancestor.identity for ancestor in self._ancestors):
            chain = " -> ".join(place.name for place in (*self._ancestors, location))
            report.error(f"SubGraph cycle: {chain}. A bundle cannot contain itself.", node)
        elif len(self._ancestors) > MAX_SUBGRAPH_DEPTH:
            report.error(f"SubGraphs are nested more than {MAX_SUBGRAPH_DEPTH} deep.", node)
        else:
            return self.load(location)
        return None


def _find_child(parent: Bundle, reference: str, report: ProblemLog) -> Location:
    """Finds a SubGraph's bundle: in the parent, in its sub/, or from the working directory."""
    path = Path(reference.replace("\\", "/").removeprefix("agrc://"))
    root = parent.root or parent.location.path.parent
    candidates = [path, "sub" / path]
    if parent.zipped:
        candidates.append(Path("sub", path.name))  # Where packing has always put a child.
    for candidate in candidates:
        points_outside = candidate.is_absolute() or ".." in candidate.parts
        if not os.path.lexists(root / candidate) or (points_outside and parent.zipped):
            continue
        if points_outside or parent.root is None:
            return Location.of(root / candidate)
        real = protocol.inside(root, str(candidate))
        if real is None:
            raise FileError(reference, "this link leaves the bundle; name the child's real path.")
        relative = real.relative_to(root)
        name, identity = Path(parent.location.name, relative), parent.location.identity / relative
        return Location(real, str(name), str(identity), parent.zipped)
    if os.path.lexists(path):
        return Location.of(path)
    children = [f"sub/{child.name}" for child in root.glob("sub/*")]
    raise FileError(reference, f"no such bundle.{report.suggest(f'sub/{path.name}', children)}")
