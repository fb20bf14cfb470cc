"""Which provider a recording gives the agent's calls, and whether the harness's models have one."""

from agenarc.cases.file.case import Case
from agenarc.cases.harness_models import HarnessModels, ModelChoice, Role
from agenarc.cases.placeholders import UnknownPlaceholder
from agenarc.errors import AgenArcError, FileError


def agents_provider(case: Case, of_run: str | None) -> str | None:
    """Gives the provider that takes the place of the agent's own. The judge's never does."""
    is_judges = (of_run or "").lower() == "judge" and not case.spec.target.needs_provider
    return case.provider or (None if is_judges else of_run)


def require_providers(case: Case, models: HarnessModels) -> None:
    """Raises a FileError if a recording would come to a model that it has no way to ask."""
    spec, path = case.spec, case.path
    if not (case.provider or models.run_provider):
        if spec.target.needs_provider:
            raise FileError(path, "a service needs --provider NAME to record.")
        if any(check.asks_model and not check.judge for check in spec.checks):
            raise FileError(path, "a check that asks a model needs --provider NAME to record.")
    wanted: list[tuple[Role, ModelChoice]] = [("judge", c.judge) for c in spec.checks if c.judge]
    wanted += [("user", step.simulate) for step in spec.steps if step.simulate]
    for role, choice in wanted:
        try:
            models.upstream(role, choice, case.row)
        except UnknownPlaceholder:
            continue  # only the set-up or a step can fill it
        except AgenArcError as error:
            raise FileError(path, str(error)) from None
