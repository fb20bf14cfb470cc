"""The Approval node, at which a run waits until someone decides."""

from pydantic import Field

from agenarc.engine import (
    ApprovalRequest,
    ApprovalStore,
    NodeCall,
    NodeFailure,
    NodeSettings,
    Operator,
    Outputs,
    RunWaits,
    Site,
    Traits,
)

_DAY = 24 * 3600
_LONGEST_WAIT = 3650 * _DAY


class Approval(Operator):
    """Waits until someone allows, edits or denies its request. Only that branch runs."""

    group = "Logic"
    traits = Traits(
        inputs=("request",),
        outputs=("allowed", "denied", "decision", "reason"),
        routes=True,
        waits=True,
    )

    class Settings(NodeSettings):
        message: str = Field("", description="What the approver is asked. By default, the label.")
        timeout: float | None = Field(
            _DAY, gt=0, le=_LONGEST_WAIT, description="Seconds until it counts as denied."
        )

    def inspect(self, site: Site) -> Traits:
        node = site.node
        handling = node.error_handling
        if (
            handling
            and handling.strategy != "abort"
            and not (handling.strategy == "retry" and not handling.fallback_node)
        ):
            problem = "the nodes after `allowed` would run though nobody had allowed it"
            site.error(f"an Approval cannot be skipped or have a fallback: {problem}.")
        for edge in site.files.bundle.flow.edges:
            if edge.source == node.id and not edge.source_port:
                advice = "To run it only if allowed, give the edge the sourcePort 'allowed'."
                site.warn(f"'{edge.target}' runs whatever is decided. {advice}")
        return self.traits

    def run(self, call: NodeCall) -> Outputs:
        store = call.run.shared.approvals
        assert store
        if (asked := store.asked_at(call.run.shared.run_id, call.key)) is None:
            raise RunWaits([_ask(call, store)])
        if (ruling := store.ruling(asked)) is None:
            raise RunWaits([asked])
        branch = "allowed" if ruling.verdict in ("allowed", "edited") else "denied"
        return {branch: ruling.request, "decision": ruling.verdict, "reason": ruling.reason}


def _ask(call: NodeCall, store: ApprovalStore) -> ApprovalRequest:
    shared, settings = call.run.shared, call.settings
    # First, so that after a kill the run comes here by the very way that led to this request.
    shared.journal.save()
    if reason := shared.journal.why_unresumable:
        raise NodeFailure(f"the run could not go on after waiting, since {reason}")
    node = "/".join((*call.run.scope, call.step.id))
    message = settings.message or call.step.node.label
    question = shared.origin.session, node, message, call.inputs.get("request")
    return store.ask(shared.run_id, call.key, question, settings.timeout or _DAY)
