"""A look back at a run: which steps paid, which did not, and where it never looked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backstory.inquiry.loop import Trail
from backstory.system.markdown import escape

_NOTICEABLE = 0.005


@dataclass(frozen=True)
class Reflection:
    """Steps go by their numbers, from 1."""

    useful: tuple[int, ...]
    wasted: tuple[int, ...]
    failed: tuple[int, ...]
    wasted_seconds: float
    moves: tuple[float, ...]
    """What each step did to confidence."""
    blind_spots: tuple[str, ...]


def reflect(trail: Trail, tools: Iterable[str] = (), blind_spots: Iterable[str] = ()) -> Reflection:
    """Each of `tools` that gave no evidence is a blind spot, beside those that the strategy knows of."""
    steps = dict(enumerate(trail.taken, 1))
    useful = tuple(n for n, past in steps.items() if past.outcome.useful and not (past.outcome.repeats or past.failed))
    failed = tuple(n for n, past in steps.items() if past.failed)
    wasted = tuple(n for n in steps if n not in useful and n not in failed)
    before = [0.0, *(past.confidence for past in trail.taken)]
    unused = [tool for tool in tools if all(past.step.tool != tool or past.failed for past in trail.taken)]
    return Reflection(
        useful,
        wasted,
        failed,
        round(sum(steps[n].seconds for n in (*wasted, *failed)), 2),
        tuple(round(past.confidence - before[n - 1], 3) for n, past in steps.items()),
        (*blind_spots, *([f"No evidence came from these tools: {', '.join(unused)}."] if unused else [])),
    )


def reflection_section(trail: Trail, reflection: Reflection) -> str:
    if not trail.taken:
        return ""
    tally = f"Steps that found something new: {len(reflection.useful)} of {len(trail.taken)}."
    tally += f" Nothing new came of {_steps(reflection.wasted)}." if reflection.wasted else ""
    tally += f" {_steps(reflection.failed).capitalize()} failed." if reflection.failed else ""
    tally += f" That cost {reflection.wasted_seconds:.0f} s." if reflection.wasted_seconds >= 1 else ""
    lines = [tally]
    if (most := max(reflection.moves)) > _NOTICEABLE:
        index = reflection.moves.index(most)
        lines.append(f"Confidence rose most, by {most:.2f}, in step {index + 1}: {trail.taken[index].step.purpose}.")
    if falls := [number for number, move in enumerate(reflection.moves, 1) if move < -_NOTICEABLE]:
        lines.append(f"It fell in {_steps(falls)}, where the evidence raised more doubt than it settled.")
    lines += [f"Blind spot: {spot}" for spot in reflection.blind_spots]
    return "## Reflection\n\n" + "\n".join(f"- {escape(line)}" for line in lines)


def _steps(numbers: Sequence[int]) -> str:
    return f"step{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
