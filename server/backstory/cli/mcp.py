"""The command that coding agents start."""

from typing import Annotated

import typer

from backstory.cli.app import Root, app, workspace


@app.command()
def mcp(root: Root = None, as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False) -> None:
    """Run the MCP server, for coding agents."""
    with workspace(root) as opened:
        from backstory.mcp.server import serve  # The SDK takes a second to import.

        serve(opened)
