"""The server: what it offers, and how it ends."""

import os
import signal
import threading
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NoReturn

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool, ToolAnnotations

from backstory.mcp.bounds import clip
from backstory.mcp.calls import Calls
from backstory.mcp.tools import Tools
from backstory.system import processes
from backstory.workspace import Workspace

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)
# These rewrite their own earlier findings, and may run the project's tests and call the user's model.
_RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)
_OFFERED = {
    "why": ("Read a symbol's backstory", _READS),
    "search": ("Search code, memories and history", _READS),
    "query": ("List memories", _READS),
    "remember": ("Remember a reason", _ADDS),
    "learn": ("Learn about code", _RUNS),
    "explain": ("Explain a failure's root cause", _RUNS),
}


class _Server(MCPServer[Any]):
    """Refuses unknown arguments. The SDK drops them, and an agent would believe that its `apply` was obeyed."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = {**tool.input_schema, "additionalProperties": False}
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        known = next((tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name), None)
        if known and (unknown := ", ".join(sorted(arguments.keys() - known.keys()))):
            raise ToolError(f"{name} has no argument {clip(unknown, 200)}. It takes {', '.join(known)}.")
        return await super().call_tool(name, arguments, context)


def serve(workspace: Workspace) -> NoReturn:
    """While it serves, the SDK keeps standard output to itself: all else that is printed goes to standard error."""
    calls = Calls(workspace)
    tools = Tools(calls)
    server = _Server(
        "backstory",
        "Backstory",
        instructions=_prompt("instructions"),
        version=version("backstory"),
        log_level="WARNING",
    )
    for name, (title, annotations) in _OFFERED.items():
        server.add_tool(getattr(tools, name), title=title, description=_prompt(name), annotations=annotations)
    # Children are in groups of their own, so a signal to the server or its group would leave them running.
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: threading.Thread(target=_leave, args=[calls]).start())
    server.run("stdio")
    _leave(calls)


def _leave(calls: Calls) -> NoReturn:
    calls.stop()
    processes.end_all()
    os._exit(0)  # An ordinary exit would wait for the threads that read the client and a model.


def _prompt(name: str) -> str:
    return (files("backstory.mcp") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()
