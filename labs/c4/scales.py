"""An MCP server on standard input and output. It logs each call to the file that it is given."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("scales")


@server.tool()
def weigh(parcel: str) -> str:
    """Weigh a parcel."""
    with Path(sys.argv[1]).open("a") as log:
        print(parcel, file=log)
    return f"{parcel} weighs 1200 g."


if __name__ == "__main__":
    server.run()
