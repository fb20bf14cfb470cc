"""The scheduler, its state and its checkpoints. It is handed its operators and knows none."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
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
    from agenarc.engine.journal import RunJournal
    from agenarc.engine.planner import Planner
    from agenarc.engine.scheduler import execute
    from agenarc.engine.secrets import SecretCodec, Vault
    from agenarc.engine.state import Held, Outputs
    from agenarc.engine.templates import Key, Template, TemplateError, descend
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "CheckpointStore",
    "Held",
    "InFlight",
    "JournalEnded",
    "Key",
    "NodeCall",
    "NodeFailure",
    "NodeSettings",
    "Operator",
    "Outputs",
    "Plan",
    "Planner",
    "Run",
    "RunJournal",
    "RunResources",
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
]  # fmt: skip
