"""Builds a sample project, drives the real language server on it, and prints what an editor would show."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import sample
from bootstrap import python_with
from editor import Editor, NothingShown
from sample import BILLING, CHECKOUT, TESTS


def heading(title: str) -> None:
    print(f"\n== {title}\n", flush=True)


def show(markdown: str) -> None:
    """A terminal has no use for links' targets or Markdown's escapes."""
    text = re.sub(r"\[([^\]\n]*)\]\((?:file|backstory):[^)\s]*\)", r"\1", markdown)
    print(textwrap.indent(re.sub(r"\\([^\w\s])", r"\1", text).strip(), "    "), flush=True)


def show_report(result: dict) -> None:
    """Without its appendix, which tells how Backstory worked."""
    show(Path(result["report"]).read_text(encoding="utf-8").partition("\n## Appendix")[0])


def consent(question: str, buttons: list[str]) -> str:
    show(f"{question}\n{'  '.join(f'[{button}]' for button in buttons)}")
    print("\nThe demo answers Run.\n")
    return "Run"


def investigate(editor: Editor, title: str, path: str, text: str, found: str) -> dict:
    heading(f'Code action "{title}", on {text} in {path}')
    result = editor.act(title, path, text)
    if not result[found] or not result["memories"]:
        raise NothingShown(f'"{title}" gave no {found}, or kept no memory.')
    return result


def tour(editor: Editor) -> None:
    heading(f"Hover on a line of {BILLING}: return gateway.pay(amount, idempotency_key=order_id)")
    show(editor.hover(BILLING, "idempotency_key", holding="guarded by"))

    heading(f"Hover on charge, where {CHECKOUT} calls it")
    show(editor.hover(CHECKOUT, "charge(", holding="Tried and taken back"))

    heading(f"The warning on {BILLING}, once the idempotency key is deleted")
    show(editor.warning_after(BILLING, ", idempotency_key=order_id", ""))

    explained = investigate(editor, "Explain root cause", TESTS, "test_bulk_order", "suspects")
    show_report(explained)
    cause = explained["suspects"][0]
    heading(f"Hover on {cause['symbol']}, now that the failure is explained")
    show(editor.hover(cause["path"], cause["symbol"], holding="Past bug"))

    names = ("MAX_ATTEMPTS", "subtotal(", "bulk_discount(", "charge(")
    before = {name: editor.glance(BILLING, name) for name in names}
    learned = investigate(editor, "Learn about this module", BILLING, "MAX_ATTEMPTS", "facts")
    show_report(learned)
    changed = {name: text for name in names if (text := editor.glance(BILLING, name)) != before[name]}
    if not changed or len(editor.shown) < 2:
        raise NothingShown("No hover shows what was learned, or a report was not opened.")
    name = "charge(" if "charge(" in changed else next(iter(changed))
    heading(f"Hover on {name.partition('(')[0]}, now that the module is learned")
    show(changed[name])


def private_environment(folder: Path) -> dict[str, str]:
    """None of the user's settings, models or git hooks take part, and nothing is left in their folders."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("BACKSTORY_", "GIT_", "PYTEST_"))}
    env |= {f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in ("CONFIG", "CACHE", "STATE")}
    return env | {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig"), "GIT_CONFIG_NOSYSTEM": "1"}


def main() -> None:
    sys.stdout.reconfigure(errors="replace")
    if not shutil.which("git"):
        sys.exit("The demo needs git on PATH.")
    python = python_with(".", "pytest")
    with tempfile.TemporaryDirectory(prefix="backstory-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        root, env = folder / "shop", private_environment(folder) | {"BACKSTORY_PYTHON": python}
        sample.build(root, env)
        heading("A sample project. Its newest commit has a failing test")
        show(subprocess.check_output(["git", "log", "--format=%h %as %s"], cwd=root, env=env, text=True))
        try:
            with Editor(python, root, consent, env) as editor:
                tour(editor)
        except NothingShown as error:
            sys.exit(f"The demo failed: {error}")
        heading("What is new in the project, to review and commit")
        show(subprocess.check_output(["git", "status", "--short", "-uall"], cwd=root, env=env, text=True))


if __name__ == "__main__":
    main()
