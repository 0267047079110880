"""The one list of commands. The doors, the editors' menus and the reference pages are all made from it.

To add a command, write its handler in a file of this folder, as `signatures.py` describes, and give it a line below.
Then run `python scripts/generate.py`.
"""

import importlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, Literal, TypeVar

T = TypeVar("T")


class Reach(IntEnum):
    """The most that a command does. Each includes those before it."""

    READS = auto()
    WRITES = auto()
    """A language server brings all that it shows up to date afterwards."""
    INVESTIGATES = auto()
    """It takes a while, and may call the user's model. VS Code allows it only in a trusted workspace."""
    RUNS_CODE = auto()
    """With consent."""


@dataclass(frozen=True)
class Cli:
    """A command of the terminal, named like its handler. It is a method of `Workspace` too, unless that is off."""

    heading: str
    """Where `backstory --help` lists it."""
    page: str = ""
    """The page of docs/ that tells more."""
    under: str = ""
    """The command of which it is a subcommand."""
    in_python: bool = True


@dataclass(frozen=True)
class Lsp:
    """A command of `workspace/executeCommand`, whose name there begins with "backstory."."""

    name: str
    progress_title: str
    opens_report: bool = True
    """If the handler gives one."""

    @property
    def id(self) -> str:
        return f"backstory.{self.name}"


@dataclass(frozen=True)
class Menu:
    """An entry in VS Code's palette and a subcommand of Neovim's `:Backstory`. It sends the row's `Lsp` command."""

    name: str
    title: str
    about: Literal["folder", "cursor", "last"] = "folder"
    """The last is the report that was shown last, and its folder."""
    prompt: str = ""
    """With it the editor asks for the handler's first argument. For a required one, its help is the default."""
    fields: Mapping[str, object] = field(default_factory=dict)
    """What the request always has."""
    types: Mapping[str, str] = field(default_factory=dict)
    """After the prompt, the editor offers these for the field `type`, each with what it is for."""


@dataclass(frozen=True)
class Mcp:
    """A tool for coding agents, named like its handler. Its description is in mcp/prompts/."""

    title: str


class Command:
    """`handler` is MODULE.FUNCTION within this package. It is imported when it is first needed."""

    def __init__(self, handler: str, reach: Reach, *offers: Cli | Lsp | Menu | Mcp) -> None:
        self.module, _, self.function = handler.rpartition(".")
        self.reach = reach
        self.offers = offers

    @property
    def name(self) -> str:
        """As the terminal spells it."""
        return self.function.strip("_").replace("_", "-")

    def load(self) -> Callable[..., Any]:
        handler: Callable[..., Any] = getattr(importlib.import_module(f"{__package__}.{self.module}"), self.function)
        return handler


def offered(door: type[T]) -> Iterator[tuple[Command, T]]:
    """The commands that a door offers, each with its terms there."""
    return ((command, offer) for command in COMMANDS for offer in command.offers if isinstance(offer, door))


READS, WRITES, INVESTIGATES, RUNS_CODE = Reach
HEADINGS = ("Start with", "Investigate", "One memory", "All memories", "Upkeep", "Your own", "Set up")
START, INVESTIGATE, ONE_MEMORY, ALL_MEMORIES, UPKEEP, YOUR_OWN, SET_UP = HEADINGS
LEADING = {
    "why": "Why this line or function is the way it is",
    "review": "Whether your changes undo a fix",
    "explain": "Why a test fails, and a patch",
    "learn": "A briefing on this file",
    "remember": "Leave a reason on this code",
    "search": "Memories, commits, code and docs",
}
"""The entries that an editor's menus show first, in this order. The rest are one level down."""
_TYPES = {
    "": "A decision if it gives a reason for a choice, else an insight",
    "decision": "Why it was done this way",
    "insight": "Something that the code does not show",
    "pattern": "How such things are done here",
    "lesson": "What went wrong, and what to do next time",
}
_PROBE = Cli(INVESTIGATE, "explain", under="probe", in_python=False)

COMMANDS = (
    Command("why.why", READS, Cli(START, "why")),
    Command("review.review", WRITES, Cli(START, "review")),
    Command("explain.explain", RUNS_CODE, Cli(START, "explain")),
    Command("learn.learn", RUNS_CODE, Cli(START, "learn")),
    Command("memories.remember", WRITES, Cli(START, "memories")),
    Command("search.search", READS, Cli(START, "why")),
    Command("learn.ask", RUNS_CODE, Cli(INVESTIGATE, "learn")),
    Command(
        "survey.explore",
        INVESTIGATES,
        Cli(INVESTIGATE, "learn"),
        Lsp("explore", "Exploring"),
        Menu("explore", "Explore the workspace"),
    ),
    Command(
        "survey.plan",
        INVESTIGATES,
        Cli(INVESTIGATE, "learn"),
        Lsp("plan", "Planning"),
        Menu("plan", "Plan a change", prompt="What do you want to change? Name the code if you can."),
    ),
    Command(
        "survey.think",
        INVESTIGATES,
        Cli(INVESTIGATE, "learn"),
        Lsp("think", "Thinking"),
        Menu("think", "Think through a decision", prompt="Which options should be weighed?"),
    ),
    Command("probe.snapshot", RUNS_CODE, _PROBE),
    Command("probe.trace", RUNS_CODE, _PROBE),
    Command("probe.decorators", RUNS_CODE, _PROBE),
    Command("probe.memory", RUNS_CODE, _PROBE),
    Command("probe.lint", RUNS_CODE, _PROBE),
    Command("probe.run", RUNS_CODE, _PROBE),
    Command(
        "patches.undo", WRITES, Cli(INVESTIGATE, "explain"), Lsp("undo", "Undoing"), Menu("undo", "Undo the last patch")
    ),
    Command("memories.show", READS, Cli(ONE_MEMORY)),
    Command("memories.edit", WRITES, Cli(ONE_MEMORY)),
    Command("memories.confirm", WRITES, Cli(ONE_MEMORY), Lsp("confirm", "Confirming")),
    Command("memories.supersede", WRITES, Cli(ONE_MEMORY)),
    Command("memories.link", WRITES, Cli(ONE_MEMORY)),
    Command("memories.archive", WRITES, Cli(ONE_MEMORY), Lsp("archive", "Archiving")),
    Command("memories.forget", WRITES, Cli(ONE_MEMORY)),
    Command("memories.keep", WRITES, Cli(ONE_MEMORY), Lsp("keep", "Keeping")),
    Command("checks.check", WRITES, Cli(ALL_MEMORIES, "memories")),
    Command("queries.query", READS, Cli(ALL_MEMORIES, "memories"), Lsp("query", "Querying")),
    Command("queries.timeline", READS, Cli(ALL_MEMORIES, "memories")),
    Command("queries.counts", READS, Cli(ALL_MEMORIES, "memories")),
    Command("queries.import_", WRITES, Cli(ALL_MEMORIES, "memories")),
    Command("queries.export", WRITES, Cli(ALL_MEMORIES, "memories")),
    Command(
        "upkeep.upkeep", RUNS_CODE, Cli(UPKEEP, "memories"), Lsp("upkeep", "Tidying"), Menu("upkeep", "Do upkeep now")
    ),
    Command(
        "upkeep.audit",
        RUNS_CODE,
        Cli(UPKEEP, "memories"),
        Lsp("audit", "Auditing"),
        Menu("audit", "Audit the workspace"),
    ),
    Command(
        "patches.queue",
        WRITES,
        Cli(UPKEEP, "memories"),
        Lsp("queue", "Listing", opens_report=False),
        Menu("queue", "Show the patches to approve"),
    ),
    Command("checks.warnings", WRITES, Cli(UPKEEP, "explain")),
    Command("checks.dismiss", WRITES, Cli(UPKEEP, "explain"), Lsp("dismiss", "Dismissing")),
    Command(
        "upkeep.reflect",
        WRITES,
        Cli(UPKEEP, "memories"),
        Lsp("reflect", "Reflecting"),
        Menu("reflect", "Reflect on past investigations"),
    ),
    Command("upkeep.agenda", RUNS_CODE, Cli(UPKEEP, "memories")),
    Command("personal.diary", WRITES, Cli(YOUR_OWN, "memories")),
    Command("personal.profile", WRITES, Cli(YOUR_OWN, "memories")),
    Command("sessions.sessions", READS, Cli(YOUR_OWN, "learn"), Lsp("sessions", "Listing")),
    Command("sessions.end_session", WRITES, Cli(YOUR_OWN, "learn"), Lsp("endSession", "Ending")),
    Command("sessions.export_session", WRITES, Cli(YOUR_OWN, "learn")),
    Command("sessions.load_session", WRITES, Cli(YOUR_OWN, "learn")),
    Command("hooks.install.init", WRITES, Cli(SET_UP, "agents", in_python=False)),
    Command("setup.doctor", READS, Cli(SET_UP)),
    Command("search.index", READS, Cli(SET_UP, "why")),
    Command("setup.clean", WRITES, Cli(SET_UP, "troubleshooting", in_python=False)),
    Command("setup.allow", WRITES, Cli(SET_UP, "privacy", in_python=False)),
    Command(
        "setup.trust",
        WRITES,
        Cli(SET_UP, "settings", in_python=False),
        Lsp("trust", "Approving"),
        Menu("trust", "Approve the project's settings"),
    ),
    # Only for editors. These work at the cursor, or answer with more than the terminal's JSON.
    Command(
        "why.show_backstory",
        READS,
        Lsp("showBackstory", "Reading history"),
        Menu("why", "Show the full backstory", "cursor"),
    ),
    Command("why.show_commit", READS, Lsp("showCommit", "Reading the commit")),
    Command("why.show_test", READS, Lsp("showTest", "Opening")),
    Command(
        "memories.remember_here",
        WRITES,
        Lsp("remember", "Remembering"),
        Menu("remember", "Remember", "cursor", "What should the next person know about this code?", types=_TYPES),
        Menu("note", "Note for a week", "cursor", "What do you want to keep in mind about this code?", {"short": True}),
    ),
    Command("search.search_with_uris", READS, Lsp("search", "Searching"), Menu("search", "Search memory")),
    Command(
        "learn.learn_here",
        RUNS_CODE,
        Lsp("learnModule", "Learning"),
        Menu("learn", "Learn about this module", "cursor"),
    ),
    Command(
        "explain.explain_here",
        RUNS_CODE,
        Lsp("explainRootCause", "Explaining"),
        Menu("explain", "Explain root cause", "cursor"),
        Menu("panel", "Explain root cause with a panel", "cursor", fields={"panel": True}),
    ),
    Command(
        "explain.explain_again",
        RUNS_CODE,
        Lsp("explainAgain", "Explaining"),
        Menu("again", "Explain again with more time", "last"),
    ),
    Command(
        "reports.ask_about_report",
        RUNS_CODE,
        Lsp("ask", "Answering"),
        Menu("ask", "Ask a follow-up", "last", 'About the report, such as "Who calls it?"'),
    ),
    Command("reports.list_reports", READS, Lsp("reports", "Listing"), Menu("reports", "Reopen a report")),
    Command("why.show_memory", READS, Lsp("showMemory", "Opening")),
    Command("memory_lists.list_memories", READS, Lsp("memories", "Listing")),
    Command("memories.open_memory", READS, Lsp("editMemory", "Opening")),
    Command("patches.preview_patch", READS, Lsp("previewPatch", "Previewing")),
    Command("patches.apply_patch", WRITES, Lsp("applyPatch", "Patching")),
    Command("patches.reject_patch", WRITES, Lsp("rejectPatch", "Rejecting")),
    Command("checks.warnings_with_uris", WRITES, Lsp("warnings", "Checking"), Menu("warnings", "List the warnings")),
    Command("findings.list_findings", WRITES, Lsp("review", "Reviewing"), Menu("review", "Review my changes")),
    Command("findings.show_why", READS, Lsp("showWhy", "Reading the commit")),
    Command("findings.restore", READS, Lsp("restore", "Restoring")),
    Command("findings.intended", WRITES, Lsp("intended", "Remembering")),
    Command("upkeep.list_questions", WRITES, Lsp("agenda", "Listing"), Menu("agenda", "Show the agenda")),
    Command("upkeep.run_question", RUNS_CODE, Lsp("runQuestion", "Investigating")),
    Command("upkeep.dismiss_question", WRITES, Lsp("dismissQuestion", "Dismissing")),
    Command("personal.open_diary", WRITES, Lsp("diary", "Opening"), Menu("diary", "Show the diary")),
    Command("personal.open_profile", WRITES, Lsp("profile", "Opening"), Menu("profile", "Show the profile")),
    # All that an agent may do. Each has narrow arguments of its own, and none of them gives consent.
    Command("agents.recall.why", READS, Mcp("Read a symbol's backstory")),
    Command("agents.changes.review", READS, Mcp("Review a change against history")),
    Command("agents.recall.search", READS, Mcp("Search code, memories and history")),
    Command("agents.recall.query", READS, Mcp("List memories")),
    Command("agents.recall.remember", WRITES, Mcp("Remember a reason")),
    Command("agents.investigations.learn", RUNS_CODE, Mcp("Learn about code")),
    Command("agents.investigations.explain", RUNS_CODE, Mcp("Explain a failure's root cause")),
    Command("agents.instruments.values", RUNS_CODE, Mcp("Show the values at a line")),
    Command("agents.instruments.trace", RUNS_CODE, Mcp("Trace a test's calls")),
    Command("agents.instruments.try_patch", RUNS_CODE, Mcp("Try a patch in a scratch copy")),
)
