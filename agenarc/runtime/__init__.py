"""Opens, validates and runs bundles.

with open_flow("agent.agrc") as plan:
    async with Runtime() as runtime:
        result = await runtime.run(plan, {"payload": "Hello!"})
"""

from agenarc.runtime.loading import check_flow, open_flow
from agenarc.runtime.result import RunResult
from agenarc.runtime.running import Runtime
from agenarc.runtime.taping import TapeLink

__all__ = ["RunResult", "Runtime", "TapeLink", "check_flow", "open_flow"]
