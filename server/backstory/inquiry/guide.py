"""A model's part in an investigation: it chooses steps and explains. It is never needed, and never trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

from backstory.inquiry.evidence import Claim, Evidence, cite
from backstory.inquiry.loop import Step, Taken
from backstory.model.client import Client, ModelError, TooLong
from backstory.model.language import user_language
from backstory.model.requests import object_schema
from backstory.system.jobs import Job
from backstory.system.redaction import redact
from backstory.system.settings import Settings

_EVIDENCE_BUDGETS = (16_000, 6_000, 2_000)
"""In characters. The next is tried when the server says that the prompt is too long."""
_SHORTEST_EXCERPT = 300
_MOST_CLAIMS = 5
_LONGEST_CLAIM = 400
_CHOICE_TOKENS = 128
_FIX_TOKENS = 2048
_TEXT = {"type": "string"}
_FIX = object_schema(summary=_TEXT, edits={"type": "array", "items": object_schema(path=_TEXT, old=_TEXT, new=_TEXT)})


@dataclass(frozen=True)
class Replacement:
    path: str
    old: str
    new: str


class Guide:
    """After a fault the model is left alone for the rest of the investigation, and a notice says why."""

    def __init__(self, client: Client, job: Job) -> None:
        self._client = client
        self._job = job
        self._notices: list[str] = []
        self._given_up = False

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._notices))

    @property
    def tokens(self) -> int:
        return self._client.usage.total

    def choose(self, goal: str, taken: Sequence[Taken], options: Sequence[Step]) -> Step:
        if self._given_up:
            return options[0]
        numbered = {str(number): step for number, step in enumerate(options, 1)}
        lines = [
            f"Goal: {goal}\n\nTaken:",
            *(f"- {past.step.purpose}: {past.outcome.summary}" for past in taken),
            "\nOptions:",
            *(f"{number}. {step.purpose}" for number, step in numbered.items()),
        ]
        schema = object_schema(step=_number_up_to(len(options)))
        try:
            answer = self._client.ask(
                _prompt("choose"), "\n".join(lines), "step", schema=schema, max_tokens=_CHOICE_TOKENS
            )
        except TooLong:
            return options[0]  # A shorter prompt may still fit later.
        except ModelError as error:
            self._give_up(error)
            return options[0]
        if (choice := str(answer["step"]).strip(". ")) not in numbered:
            self._notices.append("The model chose a step that was not offered, so the planned one was taken.")
        return numbered.get(choice, options[0])

    def explain(self, question: str, evidence: Sequence[Evidence]) -> list[Claim]:
        """The model's claims that check out. Put the best evidence first: the last is left out where room is short."""
        if self._given_up or not evidence:
            return []
        self._job.progress("Ask the model to explain")
        for budget in _EVIDENCE_BUDGETS:
            shown = evidence[: budget // _SHORTEST_EXCERPT]
            system, prompt = _prompt("explain"), f"Evidence:\n{_listed(shown, budget)}\n\nQuestion: {question}"
            try:
                answer = self._client.ask(system, prompt, "claims", schema=_claims_schema(len(shown)))
                return self._checked(answer["claims"], shown, f"{system}\nQuestion: {question}")
            except ModelError as error:
                if not isinstance(error, TooLong) or budget == _EVIDENCE_BUDGETS[-1]:
                    self._give_up(error)
                    break
        return []

    def fix(self, goal: str, evidence: Sequence[Evidence]) -> tuple[str, list[Replacement]] | None:
        """A summary and edits, as the model wrote them. Nothing is checked but their form."""
        if self._given_up:
            return None
        self._job.progress("Ask the model for a fix")
        for budget in _EVIDENCE_BUDGETS:
            prompt = f"{redact(goal)}\n\n{_listed(evidence, budget)}"
            try:
                answer = self._client.ask(_prompt("fix"), prompt, "edits", schema=_FIX, max_tokens=_FIX_TOKENS)
            except ModelError as error:
                if isinstance(error, TooLong) and budget != _EVIDENCE_BUDGETS[-1]:
                    continue
                self._give_up(error)
                break
            offered = answer["edits"] if isinstance(answer["edits"], list) else [answer["edits"]]
            edits = [edit for entry in offered if (edit := _replacement(entry))]
            if len(edits) < len(offered):
                self._notices.append("The model's fix was not in the form asked for, so it was left out.")
                break
            return (str(answer.get("summary") or ""), edits) if edits else None
        return None

    def _checked(self, answer: object, evidence: Sequence[Evidence], asked: str) -> list[Claim]:
        offered = answer if isinstance(answer, list) else [answer]
        claims = [claim for entry in offered if (claim := _claim(entry, evidence, asked))]
        if dropped := len(offered) - len(claims):
            self._notices.append(f"Left out {dropped} of the model's claims, which the evidence does not bear out.")
        return list({claim.text: claim for claim in claims}.values())[:_MOST_CLAIMS]

    def _give_up(self, error: ModelError) -> None:
        self._given_up = True
        self._notices.append(f"Went on without the model. {error}")


def guide_for(settings: Settings, job: Job) -> Guide | None:
    return Guide(Client(settings, job), job) if settings.model else None


def _number_up_to(highest: int) -> dict[str, Any]:
    return {"type": "integer", "enum": list(range(1, highest + 1))}


def _claims_schema(pieces: int) -> dict[str, Any]:
    """Bounded throughout, as a small model goes on until something stops it."""
    numbers = {"type": "array", "items": _number_up_to(pieces), "minItems": 1, "maxItems": 4}
    claim = object_schema(text={**_TEXT, "maxLength": _LONGEST_CLAIM}, evidence=numbers)
    return object_schema(claims={"type": "array", "items": claim, "maxItems": _MOST_CLAIMS})


def _claim(entry: object, evidence: Sequence[Evidence], asked: str) -> Claim | None:
    match entry:
        case {"text": str(text), "evidence": numbers}:
            return cite(text, numbers if isinstance(numbers, list) else [numbers], evidence, asked)
    return None


def _replacement(entry: object) -> Replacement | None:
    match entry:
        case {"path": str(path), "old": str(old), "new": str(new)}:
            return Replacement(path, old, new)
    return None


def _listed(evidence: Sequence[Evidence], budget: int) -> str:
    """Short pieces go whole, and long ones share what is left. Redaction comes first, as a cut secret escapes it."""
    texts = [redact(item.text) for item in evidence]
    limit = budget
    while limit > _SHORTEST_EXCERPT and sum(min(len(text), limit) for text in texts) > budget:
        limit = limit * 3 // 4
    return "\n\n".join(
        f"[{number}] {' '.join(filter(None, (item.path, item.symbol, item.commit[:8])))}\n{text[:limit]}"
        for number, (item, text) in enumerate(zip(evidence, texts, strict=True), 1)
    )


def _prompt(name: str) -> str:
    text = (files("backstory.inquiry") / "prompts" / f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(language=user_language())
