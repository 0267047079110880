"""Where the command line is read, and its help written, otherwise than Typer would."""

import re
from collections.abc import Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

_FIRST = ("why", "remember", "search", "learn", "explain", "check")
_OTHERS = {
    "Investigate": ("ask", "explore", "plan", "think", "probe", "undo"),
    "One memory": ("show", "edit", "confirm", "supersede", "link", "archive", "forget", "keep"),
    "All memories": ("query", "timeline", "counts", "import", "export"),
    "Upkeep": ("upkeep", "audit", "queue", "warnings", "dismiss", "reflect", "agenda"),
    "Your own": ("diary", "profile", "sessions", "end-session", "export-session", "load-session"),
    "Set up": ("doctor", "index", "allow", "trust", "serve", "mcp"),
}
_LIKE_AN_OPTION = re.compile(r"--?[a-zA-Z][\w-]*(=\S*)?")


# Click's classes are Typer's own in some versions and not in others, hence `Any`.
class Commands(TyperGroup):
    """The help leads with the few commands that matter, and fits one screen."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Start with"):
            formatter.write_dl([(name, self.commands[name].get_short_help_str(formatter.width)) for name in _FIRST])
        with formatter.section("More"):
            formatter.write_dl([(heading, " ".join(names)) for heading, names in _OTHERS.items()])


class FreeText(TyperCommand):
    """A command whose argument is prose, which may start with a dash."""

    ignore_unknown_options = True
    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            texts = (value for value in ctx.params.values() if isinstance(value, str))
            unknown = next(filter(is_like_an_option, (*extra, *texts)), None)
            ctx.fail(f"No such option: {unknown}" if unknown else f"Unexpected “{extra[0]}”. Put the text in quotes.")
        return []


def is_like_an_option(text: str) -> bool:
    return _LIKE_AN_OPTION.fullmatch(text) is not None


def with_help_spelled_out(arguments: Sequence[str]) -> list[str]:
    """`help COMMAND` and a final `-h`. As a real option, `-h` would be found within a text such as "- the cache"."""
    match arguments:
        case ["help", *command] | [*command, "-h"] if "--" not in command:
            return [*command, "--help"]
    return list(arguments)
