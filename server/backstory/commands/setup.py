"""Setting Backstory up, and seeing that it works."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

from backstory.commands.context import Context
from backstory.commands.signatures import Arg, prints
from backstory.runner import consent
from backstory.runner.consent import ConsentLevel
from backstory.system.cleaning import CacheState, Cleaned, clean_caches
from backstory.system.markdown import shorten
from backstory.system.notices import Audience
from backstory.system.settings import TEAM_FILE, approve_team_settings
from backstory.upkeep.doctor import Checkup, examine


@dataclass(frozen=True)
class Allowed:
    allowed: tuple[ConsentLevel, ...]


@dataclass(frozen=True)
class Trusted:
    approved: str


def _health_lines(health: Checkup) -> Iterator[str]:
    yield from (f"{'ok' if check.ok else 'FAIL':6}{check.name:13}{check.detail}" for check in health.checks)
    yield from (f"{'skip':6}{file.path}: {file.reason}" for file in health.skipped)


@prints(_health_lines, fails=lambda health: not all(check.ok for check in health.checks))
def doctor(context: Context) -> Checkup:
    """Say whether each part works here, and which files are skipped. The status is 1 if a part fails."""
    return examine(context.refreshed(), context.job)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _clean_lines(done: Cleaned, dry_run: bool) -> Iterator[str]:
    remarks = {CacheState.IN_USE: "  (kept: it is in use)", CacheState.FAILED: "  (it could not be deleted)"}
    yield from (f"{_megabytes(it.bytes):>11}  {it.project}{remarks.get(it.state, '')}" for it in done.caches)
    if dry_run:
        idle = sum(it.bytes for it in done.caches if it.state is CacheState.IDLE)
        yield f"`backstory clean` would free {_megabytes(idle)} in {done.folder}."
    else:
        yield f"Freed {_megabytes(done.freed)} in {done.folder}. A cache is made anew when it is next needed."


@prints(_clean_lines)
def clean(context: Context, *, dry_run: Annotated[bool, Arg("Only show their sizes.")] = False) -> Cleaned:
    """Delete the caches of all projects, but for those in use. Memories, drafts and settings are never touched."""
    return clean_caches(dry_run=dry_run)


@prints(lambda it, context: [f"Allowed in {context.project.root}: {', '.join(it.allowed) or 'nothing'}."])
def allow(
    context: Context,
    *,
    altered: Annotated[bool, Arg("Also altered and older code, in scratch copies.")] = False,
    model_code: Annotated[bool, Arg("Also a model's or an agent's patches and snippets, confined but unseen.")] = False,
    revoke: Annotated[bool, Arg("Take all consent back.")] = False,
) -> Allowed:
    """Let Backstory run the tests of this checkout without asking."""
    if revoke:
        consent.revoke(context.project.root)
        return Allowed(())
    wanted = {ConsentLevel.TESTS: True, ConsentLevel.ALTERED_CODE: altered or model_code}
    levels = tuple(level for level in ConsentLevel if wanted.get(level, model_code))
    for level in levels:
        consent.grant(context.project.root, level)
    return Allowed(levels)


@prints(lambda it: [f"Approved {it.approved} as it is now."])
def trust(context: Context) -> Trusted:
    """Let .backstory/config.toml, as it is now, choose the interpreter, the tests and the model. It is the root's, or
    without --root the nearest above the current folder.
    """
    # An editor that was opened in a subfolder may ask for this command, and its terminal starts there.
    root, here = context.project.root, context.here or context.project.root
    nearest = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
    folder = next((folder for folder in nearest if (folder / TEAM_FILE).exists()), root)

    def agrees(values: Mapping[str, object]) -> bool:
        """A palette's entry is chosen by one key, and the file may have changed since the user read it."""
        if context.job.audience is not Audience.EDITOR or not values:
            return True
        # An editor cuts a long message, so a long value must not push another out of sight.
        said = ", ".join(
            name if name.endswith("api_key") else f"{name} = {shorten(repr(it), 100)}" for name, it in values.items()
        )
        question = f"Approve {TEAM_FILE}? It decides what runs and what is sent. It sets {said}."
        return context.job.ask(question, ["Approve", "Not now"]) == "Approve"

    approve_team_settings(folder, agrees)
    context.say(f"approved {TEAM_FILE} as it is now.")
    return Trusted((folder / TEAM_FILE).relative_to(root).as_posix())
