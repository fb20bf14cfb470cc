"""The clients that are measured, and what each needs."""

import sys
from dataclasses import dataclass
from pathlib import Path

AGENTS = Path(__file__).with_name("agents")


@dataclass(frozen=True)
class Client:
    name: str
    """Its agent is `answer` in agents/with_NAME, or for NAME_async that file's `answer_async`."""
    title: str
    protocol: str
    package: str
    companions: tuple[str, ...] = ()
    """The other packages that its own environment needs."""
    apart: bool = False
    """It is large, or its pins clash with the tests', so it has an environment of its own."""

    @property
    def file(self):
        (found,) = AGENTS.glob(f"with_{self.name.removesuffix('_async')}.*")
        return found

    @property
    def is_node(self):
        return self.file.suffix == ".mjs"

    @property
    def target(self):
        if self.is_node:
            return {"command": ["node", self.file.name]}
        return {"python": f"{self.file.stem}:{self.function}"}

    @property
    def function(self):
        return "answer_async" if self.name.endswith("_async") else "answer"

    def command(self, python):
        """Runs the agent without AgenArc: it reads a question, and prints its answer."""
        if self.is_node:
            return self.target["command"]
        script = (
            f"import asyncio, {self.file.stem} as agent; said = agent.{self.function}(input()); "
            "print((asyncio.run(said) if asyncio.iscoroutine(said) else said) or '')"
        )
        return [python, "-c", script]


def apart(*fields):
    return Client(*fields, apart=True)


CHAT, RESPONSES = "Chat Completions", "Responses"
CLIENTS = [
    Client("openai", "openai", CHAT, "openai"),
    Client("anthropic", "anthropic", "Messages", "anthropic"),
    # Its async half sends with aiohttp whenever that is installed, as it is here.
    Client("google_genai", "google-genai", "Gemini", "google-genai"),
    Client("google_genai_async", "google-genai, async", "Gemini", "google-genai"),
    Client("boto3", "boto3", "Converse", "boto3"),
    Client("ollama", "ollama", "Ollama", "ollama"),
    Client("dashscope", "dashscope", "DashScope", "dashscope"),
    apart("litellm", "LiteLLM", CHAT, "litellm"),
    apart("litellm_async", "LiteLLM, async", CHAT, "litellm"),
    Client("langgraph", "LangGraph", CHAT, "langgraph"),
    Client("pydantic_ai", "pydantic-ai", RESPONSES, "pydantic-ai-slim"),
    Client("openai_agents", "openai-agents", RESPONSES, "openai-agents"),
    apart("crewai", "CrewAI", CHAT, "crewai"),
    apart("smolagents", "smolagents' ToolCallingAgent", CHAT, "smolagents", ("openai",)),
    apart("strands", "Strands", "Converse, streamed", "strands-agents"),
    apart(
        "llamaindex",
        "LlamaIndex",
        f"{CHAT}, streamed",
        "llama-index-core",
        ("llama-index-llms-openai",),
    ),
    Client("agentscope", "AgentScope", f"{CHAT}, streamed", "agentscope"),
    apart("vercel_ai", "Vercel AI SDK, as a command", RESPONSES, "ai", ("@ai-sdk/openai", "zod")),
]

# Programs that ask one question at the address in their last argument, and read no base URL.
QUESTION = '{"model": "m", "messages": [{"role": "user", "content": "Buy tea."}]}'
HARD_CODED = {
    "curl": ["curl", "--silent", "--show-error", "--json", QUESTION],
    "Node's `fetch`": [
        "node",
        "-e",
        "fetch(process.argv[2], {method: 'POST', body: process.argv[1]})"
        ".then((reply) => reply.text()).then(console.log)",
        QUESTION,
    ],
    "Python's `urllib`": [
        sys.executable,
        "-c",
        "import sys; from urllib.request import urlopen\n"
        "print(urlopen(sys.argv[2], sys.argv[1].encode()).read())",
        QUESTION,
    ],
}
