"""The case file, `NAME.case.yaml`."""

import re
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, Field, PlainValidator, SerializeAsAny, Tag

from agenarc._base.documents import StrictModel
from agenarc.cases.checks import Check
from agenarc.cases.databases.urls import Url
from agenarc.cases.file.audit_rules import AuditRules
from agenarc.cases.file.steps import CaseStep, Expect, Text, schema_of, text_or
from agenarc.cases.file.takes import MAX_TAKES
from agenarc.cases.harness_models import ModelChoice
from agenarc.cases.matcher_mistakes import Matcher, unknown_key_error
from agenarc.cases.targets import TARGETS, Target
from agenarc.errors import did_you_mean
from agenarc.tape import Pattern, Price, TapeFile

_RowList = Annotated[list[dict[str, Any]], Tag("(rows)")]


def read_target(written: Any) -> Target:
    kinds = [key for key in written if key in TARGETS] if isinstance(written, dict) else []
    if isinstance(written, dict) and not kinds:
        for key in written.keys() - Target.model_fields:
            if did_you_mean(key, TARGETS):
                raise unknown_key_error(TARGETS, key)
    if len(kinds) != 1:
        raise ValueError(f"a target needs exactly one of {', '.join(TARGETS)}, with a value")
    kind = TARGETS[kinds[0]]
    for key in sorted(written.keys() - kind.model_fields):
        raise unknown_key_error(kind.model_fields, key)
    return kind.model_validate(written)


def _targets_schema(_: Any, handler: Any) -> Any:
    """Gives the JSON Schema of `target`. Only that needs all the installed targets loaded."""
    return {"oneOf": [schema_of(kind, handler) for kind in TARGETS.values()]}


_INSTALLED_TARGETS = pydantic.GetPydanticSchema(get_pydantic_json_schema=_targets_schema)


def _check_tag(tag: str) -> str:
    if not (tag and tag.isprintable() and tag == tag.strip()) or "{{" in tag or "," in tag:
        raise ValueError("a tag is a word or two, with no comma and no placeholder")
    return tag


def _check_variants(variants: dict[str, Any]) -> dict[str, Any]:
    for name in variants:
        if not re.fullmatch(r"\w[\w.+:/@=-]{0,79}", name) or "::" in name:
            rule = "Use up to 80 letters, digits and . _ - + : / @ =, such as gpt-4o"
            raise ValueError(f"{name!r} cannot name a variant. {rule}")
    return variants


class Variant(StrictModel):
    """Another way to run a case. Its keys and values are laid over those of the case."""

    env: dict[str, str] = Field(default_factory=dict)
    target: dict[str, Any] = Field(default_factory=dict)
    """Fields of the target, such as `kwargs`, or a whole target of another kind."""
    agent: dict[str, Any] = Field(default_factory=dict)
    session: dict[str, Any] = Field(default_factory=dict)
    provider: str | None = None
    """The configured provider that it is recorded with, whatever `--provider` says."""


class CaseFile(StrictModel):
    """A check of an agent: a target, a tape, and steps with expectations."""

    version: Literal[1] = 1
    title: str | None = None
    target: Annotated[SerializeAsAny[Target], PlainValidator(read_target), _INSTALLED_TARGETS]
    tape: Annotated[Text | Annotated[TapeFile, Tag("(tape)")], text_or("(tape)")] | None = None
    """A file, or a tape written here. By default NAME.tape.yaml beside the case."""
    rows: Annotated[Text | _RowList, text_or("(rows)")] | None = None
    """Runs the case once for each: a list, or a CSV or JSON Lines file."""
    tags: list[Annotated[str, AfterValidator(_check_tag)]] = Field(default_factory=list)
    """Words by which cases are chosen, and their scores are grouped."""
    variants: Annotated[dict[str, Variant | None], AfterValidator(_check_variants)] = Field(
        default_factory=dict
    )
    """Runs the case once for each, on tapes of its own."""
    takes: int | None = Field(default=None, ge=1, le=MAX_TAKES)
    """The number of recordings that it must have, at the least."""
    min_pass: float = Field(default=1, gt=0, le=1)
    """The share of its takes that must pass. The others may only miss an expectation."""
    env: dict[str, str] = Field(default_factory=dict)
    databases: dict[str, Url] = Field(default_factory=dict)
    """Variables that are set to a new, empty database like the one at each URL."""
    allow_hosts: list[str] = Field(default_factory=list)
    """Addresses that stay real, besides loopback."""
    redact: list[Pattern] = Field(default_factory=list)
    """Regular expressions for data that its tape and reports replace with stand-ins."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """Prices by model, for one that has none or whose price is another for you."""
    copy_: list[str] = Field(default_factory=list, alias="copy")
    """Files and folders that the work folder starts with."""
    setup: str | None = None
    """MODULE:FUNCTION, called before the first step."""
    teardown: str | None = None
    """MODULE:FUNCTION, called last, whatever happened."""
    deadline: float = Field(default=30, gt=0, le=86400)
    """Seconds for the whole case."""
    clock: Literal["recorded", "real"] = "recorded"
    """With real, Python code does not replay under the date and time of its recording."""
    idempotent: list[str] = Field(default_factory=list)
    """The tools, and the paths of URLs, that a sweep may see called twice without harm."""
    agent: dict[str, Any] = Field(default_factory=dict)
    """For a service: fields of POST /agent/."""
    session: dict[str, Any] = Field(default_factory=dict)
    """For a service: fields of POST /sessions/, and permission_mode."""
    judge: ModelChoice | None = None
    """The provider and model that judge its rubrics, in a recording."""
    fails_when: Matcher = None
    """Matches the tool results and replies that are failures, in place of the usual signs."""
    audit: AuditRules | None = None
    """What `--audit` may find in it."""
    steps: list[CaseStep] = Field(min_length=1)
    expect: Expect | None = None
    """What must hold at the end, of the whole case."""

    @property
    def database_urls(self) -> list[str]:
        """Those of the databases that it makes or checks."""
        named = [url for check in self.checks for url in check.databases]
        return list(dict.fromkeys([*(f"${name}" for name in self.databases), *named]))

    @property
    def checks(self) -> list[Check]:
        """Every check of the steps, and of the end."""
        expects = (*(one for step in self.steps for one in (step.until, step.expect)), self.expect)
        return [check for expect in expects if expect for check in expect.values()]
