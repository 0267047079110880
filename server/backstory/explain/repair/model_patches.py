"""The patches that a model or an agent writes: reading its edits, and trying them as any other patch is tried."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from backstory.agent.evidence import Evidence
from backstory.agent.tools.running import Experiments, told
from backstory.agent.tools.shared import find_place
from backstory.code.language import is_test
from backstory.explain.repair.candidates import CandidatePatch, Covering, PatchOrigin, PatchSearchResult, RejectedPatch
from backstory.explain.repair.search import PatchSearch
from backstory.memory.access import FileAccessPolicy
from backstory.runner.applying import patched_bytes
from backstory.runner.patches import Edit, FileText, Patch, edits_between, make_patch, split_lines
from backstory.system.errors import BackstoryError
from backstory.system.markdown import code, shorten
from backstory.system.notices import Audience, Notice, Remedy, worded
from backstory.system.redaction import REDACTED, redact
from backstory.system.text import unix_newlines

_NOT_RUN = "It has not been run, as"


@dataclass(frozen=True)
class ModelEdit:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class PatchOutcome:
    patch: Patch
    """Its caveat says what was checked."""
    cures: bool = False
    """The failing test was seen to pass with it."""
    refutation: str = ""
    """Why it is wrong, as a clause."""
    failure: str = ""
    """How a test fails with it."""

    def __str__(self) -> str:
        if self.refutation:
            return f"The patch does not hold: {self.refutation}.\n{self.failure}".strip()
        return f"{'The patch is verified. ' if self.patch.verified else ''}{worded(self.patch.caveat, Audience.AGENT)}"


class ModelPatches:
    """With no `search` or no `experiments`, nothing runs, and a patch is only offered."""

    def __init__(
        self,
        access: FileAccessPolicy,
        experiments: Experiments | None,
        search: PatchSearch | None,
        covering: Covering,
        for_verifying: float = 0,
        *,
        lacks_consent: bool = False,
    ) -> None:
        """`for_verifying` are seconds for the suite, beyond those of the experiments."""
        self._access, self._experiments, self._search, self._covering = access, experiments, search, covering
        self._for_verifying, self._lacks_consent = for_verifying, lacks_consent
        self._outcomes: dict[tuple[Edit, ...], PatchOutcome] = {}

    @property
    def best(self) -> PatchOutcome | None:
        """Of those that were checked furthest, the latest."""
        standing = [one for one in reversed(self._outcomes.values()) if not one.refutation]
        return max(standing, key=lambda one: (one.patch.verified, one.cures), default=None)

    @property
    def result(self) -> PatchSearchResult:
        refuted = (one for one in self._outcomes.values() if one.refutation)
        rejected = tuple(RejectedPatch(one.patch.summary, one.refutation, one.patch.diff) for one in refuted)
        return PatchSearchResult(self.best.patch if self.best else None, rejected, len(self._outcomes))

    def try_patch(self, summary: str, edits: Sequence[ModelEdit]) -> list[Evidence]:
        """Try a fix in a scratch copy, on the failing test and then the suite. Each old must occur once in its file."""
        outcome = self.outcome(summary, edits)
        first = outcome.patch.edits[0]
        return [Evidence(str(outcome), first.path, line=first.start)]

    def outcome(self, summary: str, edits: Sequence[ModelEdit]) -> PatchOutcome:
        """Raises BackstoryError where the edits make no patch."""
        texts, changes = _read_edits(self._access, edits)
        candidate = CandidatePatch(changes, shorten(redact(summary), 200) or "A fix", PatchOrigin.MODEL)
        known = self._outcomes.pop(changes, None)
        self._outcomes[changes] = known or self._try(candidate, texts)
        return self._outcomes[changes]

    def _try(self, candidate: CandidatePatch, texts: dict[str, FileText]) -> PatchOutcome:
        def unverified(*caveat: str | Remedy) -> Patch:
            summary, origin = candidate.summary, candidate.origin.value
            return make_patch(
                texts, candidate.edits, summary=summary, origin=origin, verified=False, caveat=Notice(*caveat)
            )

        search, experiments = self._search, self._experiments
        if test := next(filter(is_test, texts), None):
            return PatchOutcome(unverified(), refutation=f"it edits {code(test)}, which belongs to the tests")
        if self._lacks_consent:
            return PatchOutcome(unverified(f"{_NOT_RUN} altered code needs a yes.", Remedy.ALLOW_ALTERED))
        if not (search and experiments):
            return PatchOutcome(unverified(f"{_NOT_RUN} no failing test could be run in a scratch copy."))
        experiments.seconds += self._for_verifying
        before = experiments.seconds
        try:
            return self._run(candidate, search, experiments, unverified)
        finally:
            self._for_verifying = max(0, self._for_verifying - (before - experiments.seconds))
            experiments.seconds -= self._for_verifying

    def _run(
        self, candidate: CandidatePatch, search: PatchSearch, experiments: Experiments, unverified: Callable[..., Patch]
    ) -> PatchOutcome:
        too_late = PatchOutcome(unverified(f"{_NOT_RUN} the time was spent.", Remedy.BUDGET))
        if experiments.is_spent:
            return too_late
        with experiments.timed() as seconds:
            runner = search.reopened(time.monotonic() + seconds)
            objection = search.objection(candidate)
        if not runner:
            return PatchOutcome(unverified("It has not been run.", *search.notices))
        if objection:
            return PatchOutcome(unverified(), refutation=objection)
        is_confined = runner.scratch.confinement is not None
        if not experiments.consent.to_run_code("patch", unverified().diff, is_confined=is_confined):
            return PatchOutcome(unverified(f"{_NOT_RUN} code that a model wrote needs a yes.", Remedy.ALLOW_MODEL_CODE))
        with experiments.timed() as seconds:
            search.extend(time.monotonic() + seconds)
            found = search.reconsider(candidate, self._covering)
            if found.patch:
                return PatchOutcome(found.patch, cures=True)
            if not (wrong := next((one for one in found.rejected if one.is_refuted), None)):
                return too_late
            failure = search.failure_with(candidate)
        return PatchOutcome(unverified(), False, wrong.reason, told(failure, self._access) if failure else "")


def _read_edits(access: FileAccessPolicy, edits: Sequence[ModelEdit]) -> tuple[dict[str, FileText], tuple[Edit, ...]]:
    """The files as they are saved, and what becomes of their lines."""
    texts: dict[str, FileText] = {}
    edited: dict[str, str] = {}
    for edit in edits:
        path, old, new = find_place(access, edit.path).path, unix_newlines(edit.old), unix_newlines(edit.new)
        if path not in texts:
            texts[path] = _saved_text(access, path)
            edited[path] = "".join(texts[path].lines)
        if REDACTED in old + new:
            raise BackstoryError(f"An edit to {path} holds {REDACTED}. Leave that line alone.")
        # Looking in the redacted text first, so that no guess at a secret is answered.
        times = edited[path].count(old) if old.strip() and old in redact(edited[path]) else 0
        if times != 1:
            advice = "Add the lines around it" if times else "Copy it exactly, without line numbers"
            if not times and path in access.code.unsaved():
                advice = "You read unsaved changes, and only the saved file can be patched. Propose the fix in a claim"
            raise BackstoryError(f"This `old` occurs {times} times in {path}: {shorten(old, 80)} {advice}.")
        replaced = edited[path].replace(old, new)
        # A patch leaves the end of the last line as it is.
        edited[path] = replaced and replaced.removesuffix("\n") + "\n"
    changes = sorted(one for path in texts for one in edits_between(path, texts[path].lines, split_lines(edited[path])))
    if not changes:
        raise BackstoryError("These edits change nothing.")
    for path, text in texts.items():
        patched_bytes(path, text, changes)
    return texts, tuple(changes)


def _saved_text(access: FileAccessPolicy, path: str) -> FileText:
    with contextlib.suppress(OSError):
        if access.shows(path) and (text := FileText.of((access.code.root / path).read_bytes())):
            return text
    raise BackstoryError(f"{path} is no saved text file. A patch can only edit one that exists.")
