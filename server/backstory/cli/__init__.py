"""The command line: a door that translates and renders."""

import io
import sys


def main() -> None:
    from backstory.cli import (  # noqa: F401 - Each adds its commands.
        code,
        conversations,
        export,
        investigations,
        mcp,
        memories,
        personal,
        queries,
        reflection,
        setup,
        survey,
        think,
        tools,
        upkeep,
        warnings,
    )
    from backstory.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    app(prog_name="backstory")
