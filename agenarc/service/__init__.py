"""AgentScope as a service, with a tape as its model. The only package that imports agentscope."""

from agenarc.service.loading import import_agentscope

import_agentscope()

from agenarc.service.assembly import SlotError, assemble  # noqa: E402
from agenarc.service.credential import TapeCredential, registered  # noqa: E402
from agenarc.service.host import Service, ServiceError  # noqa: E402
from agenarc.service.session import Session, Turn, TurnFailed  # noqa: E402

__all__ = [
    "Service",
    "ServiceError",
    "Session",
    "SlotError",
    "TapeCredential",
    "Turn",
    "TurnFailed",
    "assemble",
    "registered",
]
