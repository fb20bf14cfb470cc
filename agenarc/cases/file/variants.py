"""Gives a case file as each of its variants has it."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from agenarc._base.documents import Mistake, mistakes_in
from agenarc.cases.file.schema import CaseFile, Variant, read_target
from agenarc.cases.file.scripts import is_script
from agenarc.cases.targets import TARGETS, Target
from agenarc.tape import TapeFile

_MERGED = ("env", "agent", "session")


def in_variant(spec: CaseFile, variant: Variant) -> CaseFile:
    """Lays a variant over its file, which `variant_mistakes` has found nothing wrong with."""
    changed = {
        key: _merged(getattr(spec, key), getattr(variant, key))
        for key in _MERGED
        if key in variant.model_fields_set
    }
    target = read_target(_target_in(spec.target, variant)) if variant.target else spec.target
    return spec.model_copy(update={**changed, "target": target, "variants": {}})


def variant_mistakes(spec: CaseFile) -> Iterator[Mistake]:
    """Finds what keeps a file's variants from being laid over it, or from having tapes."""
    if spec.variants and isinstance(spec.tape, TapeFile) and not is_script(spec.tape):
        yield ("tape",), "variants cannot share a recording. Remove it, and record each of them."
    folded: dict[str, str] = {}
    for name, variant in spec.variants.items():
        if (other := folded.setdefault(name.casefold(), name)) != name:
            yield ("variants", name), f"it would have the tapes of '{other}'. Rename one of them."
        if not (variant and variant.target):
            continue
        at, written = ("variants", name, "target"), _target_in(spec.target, variant)
        try:
            read_target(written)
        except ValidationError as error:
            yield from (((*at, *place), problem) for place, problem in mistakes_in(error, written))
        except ValueError as error:
            yield at, f"{error}."


def _target_in(target: Target, variant: Variant) -> Any:
    """Merges the two targets, unless the variant's is of another kind."""
    written = target.model_dump(exclude_unset=True, by_alias=True, warnings=False)
    is_other_kind = any(key in TARGETS and key not in written for key in variant.target)
    return variant.target if is_other_kind else _merged(written, variant.target)


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}
