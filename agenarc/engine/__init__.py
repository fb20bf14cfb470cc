"""The scheduler, its state and its checkpoints. It is handed its operators and knows none."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.engine.approvals import (
        ApprovalClosed,
        ApprovalRequest,
        ApprovalStore,
        Decision,
        NoSuchApproval,
        RunWaits,
    )
    from agenarc.engine.attempts import environment_value
    from agenarc.engine.checkpoints import CheckpointStore, StoredRun
    from agenarc.engine.contract import (
        NodeCall,
        NodeSettings,
        Operator,
        Plan,
        Run,
        RunResources,
        Services,
        Site,
        Step,
        Traits,
    )
    from agenarc.engine.errors import InFlight, JournalEnded, NodeFailure, Unresumable
    from agenarc.engine.journal import Origin, RunJournal, session_id
    from agenarc.engine.planner import Planner
    from agenarc.engine.scheduler import execute
    from agenarc.engine.secrets import SecretCodec, Vault
    from agenarc.engine.state import PASSING, Held, Outputs
    from agenarc.engine.templates import Key, Template, TemplateError, descend
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "PASSING",
    "ApprovalClosed",
    "ApprovalRequest",
    "ApprovalStore",
    "CheckpointStore",
    "Decision",
    "Held",
    "InFlight",
    "JournalEnded",
    "Key",
    "NoSuchApproval",
    "NodeCall",
    "NodeFailure",
    "NodeSettings",
    "Operator",
    "Origin",
    "Outputs",
    "Plan",
    "Planner",
    "Run",
    "RunJournal",
    "RunResources",
    "RunWaits",
    "SecretCodec",
    "Services",
    "Site",
    "Step",
    "StoredRun",
    "Template",
    "TemplateError",
    "Traits",
    "Unresumable",
    "Vault",
    "descend",
    "environment_value",
    "execute",
    "session_id",
]  # fmt: skip
