"""Where in the context a Prompt_Builder keeps its conversation."""

from agenarc.engine import PASSING, NodeCall, Plan, Step

HISTORY_PREFIX = "_history."
"""Begins the key of a history whose name is filled in, since a user may be called anything."""

_BUILDER = "Prompt_Builder"


def history_key(call: NodeCall) -> str:
    step = call.step
    if not is_named_history(step):
        return str(call.settings.history or step.id)
    origin = call.run.shared.origin
    is_strangers = origin.event_keys is not None and not origin.session
    # Events that name nobody may come from different people.
    is_passing = is_strangers and call.settings.history == step.templated["history"].expand()
    # Nodes whose templates are equal and give nothing, as for an unknown user, still share.
    name = call.settings.history or step.node.config["history"]
    return f"{PASSING if is_passing else HISTORY_PREFIX}{name}"


def is_named_history(step: Step) -> bool:
    """Whether it is a Prompt_Builder whose history's name has a placeholder."""
    return step.node.type == _BUILDER and "history" in step.templated


def has_named_histories(plan: Plan) -> bool:
    return any(map(is_named_history, plan.all_steps()))


def fixed_histories(plan: Plan) -> set[str]:
    """The context keys of the histories whose names have no placeholder."""
    builders = (step for step in plan.all_steps() if step.node.type == _BUILDER)
    return {str(s.config.get("history") or s.id) for s in builders if not is_named_history(s)}
