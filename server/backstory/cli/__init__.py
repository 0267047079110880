"""The command line: a door that translates and renders."""

import gc
import io
import signal
import sys

from backstory.system.heap import uncollected


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:  # Typer does the same, once it is loaded.
        sys.exit(130)
    except Exception:  # noqa: BLE001 (Python's own status would be 1, which says that `check` found something.)
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
    finally:
        gc.freeze()  # Python would look through every object once more before it ends.


def _run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.argv[1:] in (["serve"], ["serve", "--stdio"]):  # An editor is waiting, and there is nothing to parse.
        with uncollected():
            from backstory.lsp.server import serve
        serve(None)
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that its children are ended too.
    # An agent waits for a hook around every tool, and would take the status of an unknown option for a refusal.
    if sys.argv[1:2] == ["hook"] and not any(word.startswith(("--root", "--help", "-h")) for word in sys.argv[2:]):
        from backstory.cli.hook import run_hook

        run_hook(None)
        sys.exit(0)
    if sys.argv[1:2] in (["search"], ["index"]):  # The indexer's imports take longer than all of ours.
        from backstory.system.child import start_ahead

        start_ahead("backstory.search.indexer", "load_table_module")
    with uncollected():
        from backstory.cli.app import build_app, with_help_spelled_out

        arguments = with_help_spelled_out(sys.argv[1:])
        app = build_app(arguments[0] if arguments else "--help")
    # Given no arguments, Typer would on Windows expand a question's `?` and a query's `*` as file names.
    app(arguments, prog_name="backstory")
