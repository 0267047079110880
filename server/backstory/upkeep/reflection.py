"""A look back at one run: which steps paid, which did not, and where it never looked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from backstory.agent.hindsight import LookBack, Situation
from backstory.agent.loop import Trail
from backstory.project import Project
from backstory.system.notices import Notice
from backstory.system.report import Bullets, Section
from backstory.upkeep.lessons import LessonAdviser

_NOTICEABLE = 0.005


@dataclass(frozen=True)
class ProjectHindsight:
    """The lessons and the look back, for `learn` and `explain`."""

    project: Project

    def adviser(self, situation: Callable[[], Situation]) -> LessonAdviser:
        return LessonAdviser(self.project, situation)

    def look_back(self, trail: Trail, tools: Iterable[str] = (), blind_spots: Iterable[str] = ()) -> LookBack:
        reflection = _reflect(trail, tools, blind_spots)
        sentences = list(_sentences(trail, reflection)) if trail.taken else []
        return LookBack(Section("Reflection", [Bullets(sentences)], "reflection"), asdict(reflection))


@dataclass(frozen=True)
class RunReflection:
    """As a run's log stores it. Steps go by their numbers, from 1."""

    useful: tuple[int, ...]
    wasted: tuple[int, ...]
    failed: tuple[int, ...]
    wasted_seconds: float
    moves: tuple[float, ...]
    """What each step did to confidence."""
    blind_spots: tuple[str, ...]
    sooner: str = ""
    """What would have found the answer sooner."""
    lessons: tuple[str, ...] = ()
    """What lessons did to the plan."""
    strategies: tuple[tuple[str, bool, float], ...] = ()
    """Each step that the plan was free to leave out: its tool, whether it paid off, and its seconds."""


def _reflect(trail: Trail, tools: Iterable[str], blind_spots: Iterable[str]) -> RunReflection:
    steps = dict(enumerate(trail.taken, 1))
    useful = tuple(n for n, past in steps.items() if past.outcome.useful and not (past.outcome.repeats or past.failed))
    failed = tuple(n for n, past in steps.items() if past.failed)
    wasted = tuple(n for n in steps if n not in useful and n not in failed)
    before = [0.0, *(past.confidence for past in trail.taken)]
    unused = [tool for tool in tools if all(past.step.tool != tool or past.failed for past in trail.taken)]
    moves = tuple(round(past.confidence - before[n - 1], 3) for n, past in steps.items())
    free = {n: past for n, past in steps.items() if past.step.drop and not past.failed}
    # A skipped step counts as it did when it was tried, since this run's log replaces that one's.
    strategies = [(past.step.tool, n in useful, round(past.seconds, 2)) for n, past in free.items()]
    strategies += [(step.tool, False, 0.0) for step in trail.skipped]
    sooner = ""
    if best := max((n for n in free if n in useful), key=lambda n: moves[n - 1], default=0):
        detours = [n for n in free if n < best and n in wasted]
        sooner = f"“{steps[best].step.purpose}” could have come before {_steps(detours)}." if detours else ""
    return RunReflection(
        useful,
        wasted,
        failed,
        round(sum(steps[n].seconds for n in (*wasted, *failed)), 2),
        moves,
        (*blind_spots, *([f"No evidence came from these tools: {', '.join(unused)}."] if unused else [])),
        sooner,
        trail.changes,
        tuple(strategies),
    )


def _sentences(trail: Trail, reflection: RunReflection) -> Iterator[str]:
    tally = f"Steps that found something new: {len(reflection.useful)} of {len(trail.taken)}."
    tally += f" Nothing new came of {_steps(reflection.wasted)}." if reflection.wasted else ""
    tally += f" {_steps(reflection.failed).capitalize()} failed." if reflection.failed else ""
    tally += f" That cost {reflection.wasted_seconds:.0f} s." if reflection.wasted_seconds >= 1 else ""
    yield tally
    if (most := max(reflection.moves[1:], default=0)) > _NOTICEABLE:  # The first step starts from nothing.
        index = reflection.moves.index(most, 1)
        yield f"Confidence rose most, by {most:.2f}, in step {index + 1}: {trail.taken[index].step.purpose}."
    if falls := [number for number, move in enumerate(reflection.moves, 1) if move < -_NOTICEABLE]:
        yield f"It fell in {_steps(falls)}, where the evidence raised more doubt than it settled."
    if reflection.sooner:
        yield f"Sooner: {reflection.sooner}"
    yield from (Notice("A lesson changed the plan.", change) for change in reflection.lessons)
    yield from (Notice("Blind spot:", spot) for spot in reflection.blind_spots)


def _steps(numbers: Sequence[int]) -> str:
    return f"{'step' if len(numbers) == 1 else 'steps'} {', '.join(map(str, numbers))}"
