"""The MCP SDK's own server, at its defaults. Each session counts for itself."""

from collections import Counter

from mcp.server import MCPServer
from mcp.server.mcpserver import Context


def build(transport):
    server, totals = MCPServer("shop", log_level="CRITICAL"), Counter()

    @server.tool()
    async def price(item: str, context: Context) -> str:
        await context.report_progress(1, 2)
        return f"{item}: {len(item)}"

    @server.tool()
    def add(amount: int, context: Context) -> int:
        session = context.headers["mcp-session-id"]
        totals[session] += amount
        return totals[session]

    return server.sse_app() if transport == "sse" else server.streamable_http_app()
