"""Opens, validates and runs bundles.

with open_flow("agent.agrc") as plan:
    async with Runtime() as runtime:
        result = await runtime.run(plan, {"payload": "Hello!"})
"""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.runtime.conversation import Conversation, SessionWaits
    from agenarc.runtime.loader import check_flow, open_draft, open_flow, open_flow_of
    from agenarc.runtime.pack import files_to_pack
    from agenarc.runtime.reload import LiveFlow
    from agenarc.runtime.results import RunResult
    from agenarc.runtime.runtime import DEFAULT_CONCURRENCY, Runtime
    from agenarc.runtime.secrets import learn_secrets
    from agenarc.runtime.serve.server import ServeOptions, open_service
    from agenarc.runtime.sessions import session_of
    from agenarc.runtime.tape import TapeLink, open_tape
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "DEFAULT_CONCURRENCY", "Conversation", "LiveFlow", "RunResult", "Runtime", "ServeOptions",
    "SessionWaits", "TapeLink", "check_flow", "files_to_pack", "learn_secrets", "open_draft",
    "open_flow", "open_flow_of", "open_service", "open_tape", "session_of",
]  # fmt: skip
