"""AgentScope as a service, with a tape as its model. The only package that imports agentscope."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use
from agenarc._base.extras import from_extra

if TYPE_CHECKING:
    from agenarc.service.assembly import PrefixedRedisBus, SlotError, assemble, postgres_storage
    from agenarc.service.credential import TapeCredential, own_credential_types, registered
    from agenarc.service.host import Json, NotAtRest, Service, ServiceError
    from agenarc.service.process import ServiceProcess, warm_up
    from agenarc.service.session import Session, Turn, TurnFailed, blocks_of, model_config, text_of
    from agenarc.service.stock import stock_app
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "Json", "NotAtRest", "PrefixedRedisBus", "Service", "ServiceError", "ServiceProcess", "Session",
    "SlotError", "TapeCredential", "Turn", "TurnFailed", "assemble", "blocks_of", "model_config",
    "own_credential_types", "postgres_storage", "registered", "stock_app", "text_of", "warm_up",
]  # fmt: skip

with from_extra("agentscope"):
    for _module in ("agentscope.app", "aiosqlite", "sqlalchemy"):
        import_module(_module)
