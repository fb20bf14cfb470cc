from anthropic import Anthropic, beta_tool
from shop import RULES, TOOLS


def answer(question):
    with Anthropic() as client:
        runner = client.beta.messages.tool_runner(
            model="claude",
            max_tokens=500,
            system=RULES,
            tools=[beta_tool(tool) for tool in TOOLS.values()],
            messages=[{"role": "user", "content": question}],
        )
        return runner.until_done().content[0].text
