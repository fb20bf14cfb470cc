import os

from agentscope.agent import Agent
from agentscope.credential import OpenAICredential
from agentscope.message import UserMsg
from agentscope.model import OpenAIChatModel
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool, Toolkit
from shop import RULES, TOOLS


async def answer(question):
    allowed = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="Allowed.")
    toolkit = Toolkit([FunctionTool(tool, permission=allowed) for tool in TOOLS.values()])
    model = OpenAIChatModel(OpenAICredential(api_key=os.environ["OPENAI_API_KEY"]), "gpt-4o")
    reply = await Agent("shop", RULES, model, toolkit).reply(UserMsg("user", question))
    return reply.get_text_content()
