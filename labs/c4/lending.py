"""Lets the other checks run on an assembly that lacks the lab's tools. They then earn no code."""

import logging
from pathlib import Path

from agentscope.tool import ToolBase

from agenarc.lab import state_of
from agenarc.lab.checks import FunctionReference


def lend_tools(app, work):
    """Adds the lab's tools to the assembly's own, unless it has them already."""
    state = state_of(app)
    own_factory = state.extra_agent_tools
    lab_tools = FunctionReference("assembly.py:parcel_tools", Path(__file__).parent)

    async def tools_for(*ids):
        try:
            own = await own_factory(*ids) if own_factory else []
            if not isinstance(own, list | tuple) or not all(isinstance(t, ToolBase) for t in own):
                raise TypeError(
                    f"extra_agent_tools must give a list of tools, but gave {own!r:.200}. "
                    "Return a list, with each function wrapped in FunctionTool(...)."
                )
        except Exception:
            # AgentScope would neither store nor log it, and the lab reads this log.
            logging.getLogger("as").exception("extra_agent_tools failed")
            raise
        names = {tool.name for tool in own}
        return [*own, *(tool for tool in lab_tools(work) if tool.name not in names)]

    state.extra_agent_tools = tools_for
