"""The check `check`: functions of the user's, each of which is given a `Run`."""

import asyncio
import inspect
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from os.path import relpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from agenarc._base.documents import StrictModel
from agenarc._base.user_modules import CannotImport, last_own_frame
from agenarc.cases.blind_spots import CannotCheck, CheckCrashed
from agenarc.cases.checks import Context, MatcherCheck
from agenarc.cases.checks.asserts import failed_assert, keep_operands
from agenarc.cases.checks.evidence import Run, Witness
from agenarc.cases.checks.returned import read_returned
from agenarc.cases.function_names import why_misspelt
from agenarc.cases.matcher_mistakes import NumberMatcher
from agenarc.cases.targets import Scene
from agenarc.errors import describe_error, did_you_mean
from agenarc.reports import Failure

Bar = Annotated[NumberMatcher, BeforeValidator(lambda b: b if isinstance(b, dict) else {"min": b})]
_NoteError = Callable[[object], None]


class ScoredFunction(StrictModel):
    """A function, with what its scores must come to."""

    function: str
    """MODULE:FUNCTION, sync or async. It takes a `Run`."""
    scores: dict[str, Bar] = Field(default_factory=dict)
    """A matcher for each of these scores. A plain number is a minimum."""


_One = Annotated[
    Annotated[str, Tag("(text)")] | Annotated[ScoredFunction, Tag("(function)")],
    Discriminator(lambda one: "(function)" if isinstance(one, dict | ScoredFunction) else "(text)"),
]


class Functions(MatcherCheck):
    """Functions, as MODULE:FUNCTION. Each takes a `Run`, and fails by an `assert` or with False."""

    needs = frozenset({"files"})
    root: Annotated[
        Annotated[_One, Tag("(one)")] | Annotated[list[_One], Field(min_length=1), Tag("(list)")],
        Discriminator(lambda written: "(list)" if isinstance(written, list) else "(one)"),
    ]

    @property
    def _entries(self) -> list[ScoredFunction]:
        listed = self.root if isinstance(self.root, list) else [self.root]
        return [ScoredFunction(function=one) if isinstance(one, str) else one for one in listed]

    def mistakes(self, folder: Path) -> Iterable[str]:
        return filter(None, (why_misspelt(one.function, folder) for one in self._entries))

    def load(self, scene: Scene) -> None:
        for name in (one.function for one in self._entries):
            function = scene.function(name)
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise CannotImport(f"check: {name} has a `yield`, so its body would never run.")
            try:
                inspect.signature(function).bind(Run)
            except (TypeError, ValueError):
                raise CannotImport(f"check: {name} must take one argument, a Run.") from None

    def failures(self, context: Context) -> Iterator[Failure]:
        if context.target is None:
            raise CannotCheck("a function", "a player shows only the model calls.")
        if sys.flags.optimize:
            raise CannotCheck("a function", "Python skips each `assert`. Unset PYTHONOPTIMIZE.")
        for entry in self._entries:
            # Looked up each time, since a restart imports the user's modules anew.
            yield from _failures(entry, context.target.scene, context)


def _failures(entry: ScoredFunction, scene: Scene, context: Context) -> Iterator[Failure]:
    name, witness = entry.function, Witness(context)
    keep_operands(function := scene.function(name))
    value, raised = None, None
    try:
        with _raising_stray_asserts() as note:
            value = _called(function, witness, note)
    except BaseException as error:  # such as SystemExit, or what pytest.fail raises
        raised = error
    for call in witness.own_calls():
        if call.prompt:
            context.judge_said.append(f"{name}: {call.reply.text if call.reply else 'no answer'}")
    witness.require_all_seen()
    if isinstance(raised, AssertionError):
        yield _failure(name, raised, scene.folder)
    elif raised:
        raise CheckCrashed(
            f"{name} raised {describe_error(raised)}{_where(raised, scene.folder)}"
        ) from raised
    else:
        scores, denial = read_returned(name, function, value)
        context.scores += scores.items()
        if denial:
            yield Failure(f"check {name}", denial)
        for score, bar in entry.scores.items():
            if score in scores:
                yield from context.compare(f"score {score}", bar, scores[score])
            elif not denial:
                advice = did_you_mean(score, scores)
                raise CannotCheck(f"the score '{score}'", f"{name} did not return it.{advice}")


@contextmanager
def _raising_stray_asserts() -> Iterator[_NoteError]:
    """Raises an `assert` that failed in a thread or a task, where Python would only log it."""
    errors: list[object] = []
    usual = threading.excepthook

    def note_threads(ending: threading.ExceptHookArgs) -> None:
        errors.append(ending.exc_value)
        usual(ending)

    threading.excepthook = note_threads
    try:
        yield errors.append
    finally:
        threading.excepthook = usual
    if failed := next((error for error in errors if isinstance(error, AssertionError)), None):
        raise failed


async def _noting_tasks(work: Awaitable[Any], note: _NoteError) -> Any:
    def note_tasks(loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
        note(details.get("exception"))
        loop.default_exception_handler(details)

    usual = (loop := asyncio.get_running_loop()).get_exception_handler()
    loop.set_exception_handler(note_tasks)
    try:
        return await work
    finally:
        loop.set_exception_handler(usual)


def _called(function: Callable[..., Any], witness: Witness, note: _NoteError) -> Any:
    value, target = function(Run(witness)), witness.context.target
    while inspect.isawaitable(value):
        witness.fetch_state()
        # On the agent's own loop, a client that the two share stays usable.
        run = target.awaited if target else asyncio.run
        value = run(_noting_tasks(value, note))
    return value


def _failure(name: str, error: AssertionError, folder: Path) -> Failure:
    trace = "".join(traceback.format_exception(error))
    if (failed := failed_assert(error)) is None:
        return Failure(f"check {name}", str(error) or "an assert failed", traceback=trace)
    actual = "\n".join(filter(None, [str(error), *failed.values])) or "it does not hold"
    return Failure(f"check {name}{_where(error, folder)}: {failed.source}", actual, traceback=trace)


def _where(error: BaseException, folder: Path) -> str:
    if (own := last_own_frame(error)) is None:
        return ""
    file = relpath(Path(own[0].f_code.co_filename).resolve(), folder.resolve())
    return f" ({Path(file).as_posix()}:{own[1]})"
