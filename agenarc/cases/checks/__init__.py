"""The Check seam: one key of `expect`, and the evidence that it is given."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict, RootModel, ValidationError

from agenarc._base.documents import StrictModel, explain
from agenarc._base.rest.watch import Stake
from agenarc._base.seams import Seam
from agenarc._base.secrets import Secrets
from agenarc._base.values import as_data, as_text
from agenarc.cases.attempt import Subject, cleaned
from agenarc.cases.blind_spots import (
    CannotCheck,
    actions_in_code,
    calls_in_text,
    unread_parts,
    unread_tools,
)
from agenarc.cases.dialogue import Dialogue
from agenarc.cases.failure_rule import FailureRule
from agenarc.cases.harness_models import HarnessModels, ModelChoice
from agenarc.cases.matcher_mistakes import Matcher, unknown_key_error, validate_matcher
from agenarc.cases.matchers import Unreadable, describe, mismatch
from agenarc.cases.placeholders import Values, fill
from agenarc.cases.targets import Scene, StepResult, Target
from agenarc.cases.trajectory import (
    ToolUse,
    agents_calls,
    is_agents_model_call,
    read_trajectory,
)
from agenarc.errors import AgenArcError, RunFailed
from agenarc.reports import Failure, failure_lines
from agenarc.tape import Call, LedgerError, Player, Price


class ExpectationFailed(RunFailed, AssertionError):
    """An expectation that was checked from Python does not hold. `failures` says how."""

    def __init__(self, failures: list[Failure]) -> None:
        super().__init__(failures)
        self.failures = failures

    def __str__(self) -> str:
        return "\n".join(line for failure in self.failures for line in failure_lines(failure))


@dataclass
class Context:
    """The evidence of one step, or of the whole case.

    Asking for evidence that is not there raises `RunFailed`, so no check passes on a blank.
    """

    player: Player
    target: Target | None = None
    action: str | None = None
    """The step's action, or None at the end of the case."""
    result: StepResult = field(default_factory=StepResult)
    first_call: int = 0
    values: Values = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    """Everything that the agent has been sent so far."""
    failure_rule: FailureRule = field(default_factory=FailureRule)
    judge_said: list[str] = field(default_factory=list)
    tools_counted: list[str] = field(default_factory=list)
    """For the transcript: each tool call that a check has counted, with its result."""
    prices: Mapping[str, Price] = field(default_factory=dict)
    """The case's own, by model."""
    row: Values = field(default_factory=dict)
    dialogue: Dialogue = field(default_factory=Dialogue)
    """What the user and the agent have said so far."""
    models: HarnessModels = field(default_factory=HarnessModels)
    scores: list[tuple[str, float]] = field(default_factory=list)
    """A check adds to it the scores that it gives, each with its name."""
    snapshot: Any = None
    """What the check's own `before` gave."""
    stored: list[Any] = field(default_factory=list)
    """The state and the rows that were read. A failure hides their fields like `password`."""

    @property
    def reply(self) -> Any:
        """The agent's reply."""
        return self.read("reply")

    @property
    def calls(self) -> list[Call]:
        """The agent's own model calls, as they were really sent."""
        self._require("calls")
        return list(filter(is_agents_model_call, self.player.calls[self.first_call :]))

    @property
    def tools(self) -> list[ToolUse]:
        """The tool calls that were asked for or answered, with `name`, `args` and `result`."""
        self.require_readable("tools")
        reports = self.target.tool_reports() if self.target else {}
        uses = read_trajectory(self.player.calls, reports, self.failure_rule)
        return [use for use in uses if max(use.asked_in, use.answered_in or 0) >= self.first_call]

    @property
    def folders(self) -> list[Path]:
        """Where the agent's files are: its workspace, then the work folder."""
        self._require("files")
        assert self.target
        return [self.target.workspace, self.target.scene.work]

    def read(self, evidence: str) -> Any:
        """Gives evidence by the name that the target offers it under, such as `state`."""
        self._require(evidence)
        if evidence in ("reply", "json", "http", "finish", "error"):
            return getattr(self.result, evidence)
        assert self.target
        self.stored.append(data := self.target.read(evidence))
        return data

    def without_stored_secrets(self, text: str) -> str:
        """Hides the secrets in `stored`. If the tape learnt them, a check would change it."""
        secrets = Secrets()
        secrets.add_fields(self.stored, unless=lambda value: _first_word_of(value) not in text)
        return secrets.text(text) if secrets.learned() else text

    def require_readable(self, what: str) -> None:
        """Raises `RunFailed` if the agent did what a check of `what`, such as `tools`, misses."""
        self._require("calls")
        calls = agents_calls(self.player.calls[self.first_call :])
        in_text = chain(calls_in_text(calls), unread_tools(calls)) if what == "tools" else ()
        for reason in chain(unread_parts(calls), actions_in_code(calls), in_text):
            raise CannotCheck(what, reason)

    def fill(self, data: Any) -> Any:
        """Fills the placeholders in one of the check's own fields."""
        return fill(data, self.values)

    def compare(self, label: str, matcher: Any, actual: Any) -> Iterator[Failure]:
        """Yields a failure unless `actual` fits the matcher. `label` names the value in it."""
        values = self.values
        if isinstance(actual, str):  # a row's number stands for the text that spells it
            values = {k: as_text(v) if isinstance(v, int | float) else v for k, v in values.items()}
        try:
            found = mismatch(matcher, actual, values)
        except Unreadable as reason:
            raise CannotCheck(label, str(reason)) from None
        if found:
            yield Failure(f"{label} {describe(matcher, values)}", found)

    def _require(self, evidence: str) -> None:
        if self.target is None and evidence != "calls":
            raise RunFailed(f"cannot check {evidence}: a player shows only the model calls.")
        if self.target and (reason := self.target.why_not(evidence, self.action)):
            raise RunFailed(f"cannot check {evidence}: {reason}")


class Check(StrictModel):
    """One key of `expect`, which is its name in `agenarc.checks`. Its fields are its YAML."""

    needs: ClassVar[frozenset[str]] = frozenset()
    """The evidence that the target must offer. A case that lacks it is refused as it loads."""
    reads_whole_history: ClassVar[bool] = False
    """It is not checked under the sweep's `bad-args`, which rightly adds to the history."""
    asks_model: ClassVar[bool] = False
    """It makes a model call of its own, so recording takes `--provider`."""
    stake: ClassVar[Stake] = Stake.EFFECTS
    """What it reads. Whatever could yet change that is waited for first."""
    subject: ClassVar[Subject] = "effect"
    """What it is about. A sweep holds a missing `effect` against an `answer` that claims it."""

    @property
    def judge(self) -> ModelChoice | None:
        """Its own choice of a judge, if it asks one through the context's `models`."""
        return None

    @property
    def databases(self) -> list[str]:
        """The URLs of the databases that it reads."""
        return []

    def mistakes(self, folder: Path) -> Iterable[str]:
        """Says what is wrong with it for a case in this folder, before any case runs."""
        return ()

    def load(self, scene: Scene) -> None:
        """Imports what it needs, before the first step. This is not under the case's deadline."""

    def before(self, context: Context) -> Any:
        """Takes a snapshot, which `failures` finds as `context.snapshot`.

        It is called before its step's action, or for the case's own `expect` before the first step.
        """
        return None

    @abstractmethod
    def failures(self, context: Context) -> Iterable[Failure]:
        """Gives each way in which it does not hold. Raise `RunFailed` if that cannot be told."""

    def verify(self, player: Player) -> None:
        """Raises `ExpectationFailed` unless this holds of the calls that the player has seen."""
        __tracebackhide__ = True
        _demand_of(player, [self])


class MatcherCheck(Check, RootModel[Any]):
    """A check whose YAML is one matcher, `root`, for the value that `actual` gives."""

    model_config = ConfigDict(extra=None)
    label: ClassVar[str]
    """What a failure calls the value."""

    root: Matcher

    def actual(self, context: Context) -> Any:
        """Gives the value to match. By default it is the evidence that `label` names."""
        return context.read(self.label)

    def failures(self, context: Context) -> Iterable[Failure]:
        return context.compare(self.label, self.root, self.actual(context))


CHECKS = Seam("agenarc.checks", Check)  # type: ignore[type-abstract]


def matcher_of(check: Check) -> Any:
    """Gives a check's matcher, if it is just one."""
    return check.root if isinstance(check, MatcherCheck) else None


def read_check(key: str, written: Any) -> Check:
    """Validates one entry of `expect`, and imports only the check that it names."""
    if key not in CHECKS:
        raise unknown_key_error(CHECKS)
    if written is None:
        raise ValueError(f"{key} has no value. To expect null, write {{equals: null}}")
    return CHECKS[key].model_validate(written)


def assert_calls(player: Player, **expectations: Any) -> None:
    """Checks a player's calls with a case's keys, such as `sent`, `tools`, `calls` and `tokens`."""
    __tracebackhide__ = True
    if not expectations:
        raise AgenArcError("assert_calls expects nothing, so it could not fail. Give it a key.")
    checks = []
    for key, written in expectations.items():
        try:
            checks.append(CHECKS[key].model_validate({} if written is None else written))
        except ValidationError as error:
            raise AgenArcError(f"{key}: {explain(error, written, CHECKS[key])}") from None
    _demand_of(player, checks)


def assert_matches(value: Any, matcher: Any) -> None:
    """Checks any value, such as an agent's reply, with a case's matcher."""
    __tracebackhide__ = True
    try:
        validate_matcher(matcher)
    except ValidationError as error:
        raise AgenArcError(f"matcher: {explain(error, matcher)}") from None
    try:
        found = mismatch(matcher, as_data(value), {})
    except Unreadable as reason:
        found = str(reason)
    if found:
        _demand(lambda: [Failure(describe(matcher, {}), found)], Secrets().text)


def _first_word_of(text: str) -> str:
    """Gives a start of the text that reads the same however it is quoted or cut."""
    return "".join(takewhile(lambda sign: sign.isascii() and sign.isalnum(), text[:6]))


def _demand_of(player: Player, checks: list[Check]) -> None:
    """Demands the checks of a player that has kept to its tape, whether it is closed yet or not."""
    __tracebackhide__ = True
    if (ledger := player.ledger).faults:
        raise LedgerError(replace(ledger, unused={}))
    context = Context(player)
    _demand(lambda: (f for one in checks for f in one.failures(context)), player.without_secrets)


def _demand(find: Callable[[], Iterable[Failure]], hide: Callable[[str], str]) -> None:
    """Raises the failures that are found, or why they cannot be, with secrets hidden."""
    __tracebackhide__ = True
    try:
        failures = [cleaned(failure, hide) for failure in find()]
    except RunFailed as error:
        raise RunFailed(hide(str(error))) from None
    if failures:
        raise ExpectationFailed(failures)
