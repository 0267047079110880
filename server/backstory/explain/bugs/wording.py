"""A bug in words. They quote source only: messages and a test's parameters hold captured values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from backstory.code.codebase import Codebase
from backstory.code.language import Capability, is_test_code, supports
from backstory.code.module import Module
from backstory.code.nodes import field, text
from backstory.code.symbols import Place
from backstory.explain.bugs.notes import Basis, BugNotes
from backstory.explain.bugs.signature import names_in, statement_at
from backstory.explain.failure import Failure, place_at
from backstory.explain.places import node_at
from backstory.memory.bugs import changed_lines, is_guess
from backstory.memory.record import Memory
from backstory.runner.ids import place_of_test, without_parameters
from backstory.system.markdown import code as as_code
from backstory.system.markdown import plain, shorten
from backstory.system.phrases import count
from backstory.system.redaction import redact

GUESS_BELOW = 0.3
_LONGEST_TITLE = 110
_WHAT_HAPPENED = {
    "ZeroDivisionError": "divided by zero",
    "KeyError": "looked up a missing key",
    "IndexError": "indexed out of range",
    "RecursionError": "recursed without end",
    "UnboundLocalError": "read a variable before setting it",
    "NameError": "used an undefined name",
    "AttributeError": "used a missing attribute",
    "StopIteration": "read past the end of an iterator",
    "UnicodeDecodeError": "could not decode its input",
    "FileNotFoundError": "needed a missing file",
    "SyntaxError": "did not compile",
    "IndentationError": "did not compile",
    "FatalError": "crashed the interpreter",
    "Timeout": "hung",
    "": "had a reported problem",
}
_WHAT_HAPPENED_BY_WORDS = {
    "properties of undefined": "met an undefined that it did not expect",
    "properties of null": "met a null that it did not expect",
    "NullPointerException:": "met a null that it did not expect",
    "nil pointer dereference": "met a nil that it did not expect",
    "on a `None` value": "unwrapped a None",
    "index out of": "indexed out of range",
    "IndexOutOfBoundsException:": "indexed out of range",
    " by zero": "divided by zero",
    "panic:": "panicked",
    "Failed:": "failed an assertion",
}
"""By words of the error, in the languages that have few types of it."""
_WHAT_HAPPENED_TO_NAME = {
    "AttributeError": "used the missing attribute {}",
    "NameError": "used the undefined name {}",
    "UnboundLocalError": "read {} before setting it",
}


@dataclass(frozen=True)
class Symptom:
    """How a bug showed itself, whatever its cause turns out to be."""

    error: str
    test: str
    """Without its parameters."""
    struck: str = ""
    """The place where it raised, unless that is in a test."""
    deed: str = ""
    """What the code did there."""
    is_unraised: bool = False
    """The test expected an exception."""

    @classmethod
    def of(cls, code: Codebase, failure: Failure) -> "Symptom":
        is_unraised = "DID NOT RAISE" in failure.message or bool(re.fullmatch(r"\w+ not raised.*", failure.message))
        test, struck = without_parameters(failure.test), str(_raised_in(code, failure) or "")
        return cls(failure.error, test, struck, _what_happened(code, failure), is_unraised)

    @property
    def is_crash(self) -> bool:
        return Failure(error=self.error).is_crash


def title(code: Codebase, failure: Failure, cause: Place, line: int) -> str:
    """Of a guess. Only what a function was seen to do is stated as a fact."""
    symptom = Symptom.of(code, failure)
    if symptom.struck == str(cause):
        line = failure.frames[-1][1]
    return _title(symptom, cause, _condition(code.module(cause.path), line), is_confirmed=False)


def confirmed_title(symptom: Symptom, cause: Place, faulty: Module, line: int) -> str:
    return _title(symptom, cause, _condition(faulty, line), is_confirmed=True)


def _title(symptom: Symptom, cause: Place, condition: str, *, is_confirmed: bool) -> str:
    struck = Place.parse(symptom.struck) if symptom.struck else None
    led = "led" if is_confirmed else "may have led"
    if struck and struck != cause:
        deed = f"{led} to {symptom.error or 'a failure'} in {struck.symbol or struck.path}"
    elif struck or not symptom.error:
        deed = symptom.deed
    elif symptom.is_crash:
        deed = f"{led} to {symptom.error}"
    elif symptom.is_unraised:
        deed = f"{'did not raise' if is_confirmed else 'may not have raised'} when it should have"
    else:
        deed = f"{'gave' if is_confirmed else 'may have given'} a wrong result"
    head = f"{cause.symbol or cause.path} {deed}"
    settings = (condition, "" if struck else _case(symptom.test, cause))
    return next((f"{head} {one}" for one in settings if one and len(head + one) < _LONGEST_TITLE), head)


def prose(
    code: Codebase, failure: Failure, cause: Place, confidence: float, notes: BugNotes, broken_by: str
) -> list[str]:
    """Of a guess. The first paragraph stands under the title in a hover, so it says what the title does not."""
    faulty, symptom = _quote(notes.faulty_line), Symptom.of(code, failure)
    if notes.fix:
        first = f"The tests pass after {change_in_words(notes.fix)}."
    elif notes.basis is Basis.TEXT and symptom.struck == str(cause):
        first = f"It failed at {faulty}; no test has confirmed the cause."
    else:
        first = f"The {'best guess' if confidence < GUESS_BELOW else 'suspect'} is {faulty}; no fix has confirmed it."
    first += f" The failure came in with {as_code(broken_by[:8])}." if broken_by else ""
    is_check = failure.error == "Failed" and not failure.is_python and not symptom.test
    return [first, "It showed as a failed check." if is_check else _shown(symptom), *_lesson(symptom, cause, notes)]


def confirmed_prose(symptom: Symptom, cause: Place, notes: BugNotes, origin: str, added: Sequence[str]) -> list[str]:
    change = change_in_words(notes.fix) if notes.fix else f"a change to {as_code(cause.symbol or cause.path)}"
    beside = f" That also added {', '.join(map(as_code, added))}, which the diff leaves out." if added else ""
    shown = f"{_shown(symptom)} It passes with the fix.{beside}"
    return [f"Fixed by {change}.{origin}", shown, *_lesson(symptom, cause, notes)]


def origin_in(body: str) -> str:
    """A guess's sentence about the commit that bisecting found."""
    return "".join(re.findall(r" The failure came in with `\w+`\.", body)[:1])


def recollection(
    memory: Memory, notes: BugNotes, cause: Place | None, line: int, *, exact: bool, is_fixed: bool
) -> str:
    seen = f"{'This' if exact else 'A similar'} failure was explained before"
    said = [f"{seen}{f', on {memory.date}' if memory.date else ''}: {plain(memory.title).rstrip('.')}."]
    if cause is None:
        said.append("The code that was blamed is gone.")
    elif is_fixed:
        said.append(f"{as_code(str(cause))} already has the fix, so this is older code or a new cause.")
    elif line:
        said.append(f"The line blamed then, {_quote(notes.faulty_line)}, is at {cause.path}:{line}.")
    else:
        said.append(f"The blame fell on {as_code(str(cause))}, which no longer has the line blamed then.")
    if is_guess(memory) and not notes.fix:
        said.append("No fix has confirmed that.")
    if notes.fix:
        said.append(f"What worked: {change_in_words(notes.fix)}.")
    if notes.failed:
        tried = (f"{change_in_words(one.diff)} ({plain(one.why).rstrip('.')})" for one in notes.failed[:2])
        said.append(f"What did not: {'; '.join(tried)}.")
    return " ".join(said)


def _raised_in(code: Codebase, failure: Failure) -> Place | None:
    """Where it raised, unless that is in a test."""
    place = place_at(code, failure.frames[-1]) if failure.frames else None
    return place if place and not is_test_code(place) else None


def _what_happened(code: Codebase, failure: Failure) -> str:
    if not failure.is_python:
        said = (
            deed for words, deed in _WHAT_HAPPENED_BY_WORDS.items() if words in f"{failure.error}: {failure.message}"
        )
        return next(said, f"threw {failure.error}" if failure.error else _WHAT_HAPPENED[""])
    if failure.error in ("AttributeError", "TypeError") and "'NoneType'" in failure.message:
        return "met a None that it did not expect"
    # A word of the message is no captured value if it is a name in the failing statement.
    spelled = names_in(statement_at(code, failure.frames[-1])) if failure.frames else []
    named = re.search(r"(?:attribute|variable|name) '(\w+)'", failure.message)
    if named and named[1] in spelled and failure.error in _WHAT_HAPPENED_TO_NAME:
        return _WHAT_HAPPENED_TO_NAME[failure.error].format(as_code(named[1]))
    return _WHAT_HAPPENED.get(failure.error, f"raised {failure.error}")


def _case(test: str, cause: Place) -> str:
    """What the test is about, where its name says more than the function's."""
    name = place_of_test(test).leaf
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().split()[1:]
    news = [word for word in words if word not in cause.symbol.lower() and not re.search(r"\d", word)]
    return f'in the case "{" ".join(words)}"' if len(news) >= 2 else ""


def _shown(symptom: Symptom) -> str:
    struck = Place.parse(symptom.struck)
    where = f" in {as_code(struck.symbol or struck.path)}" if symptom.struck else ""
    if symptom.test:
        return f"{as_code(symptom.test)} failed {how_it_fails(symptom.error)}{where}."
    return f"It showed as {symptom.error or 'a diagnostic'}{where}."


def how_it_fails(error: str) -> str:
    """The words after "fails". pytest raises `Failed` for `pytest.fail`, and where nothing was raised."""
    return "a check" if error == "Failed" else f"with {error or 'an error'}"


def _lesson(symptom: Symptom, cause: Place, notes: BugNotes) -> Sequence[str]:
    """Only what was really tried teaches anything."""
    if notes.fix:
        action = change_in_words(notes.fix)
        result = "the failing test passed" + ("" if notes.confirmed == "test" else ", and no other newly failed")
    elif notes.failed:
        action, result = change_in_words(notes.failed[0].diff), f"no fix. {plain(notes.failed[0].why).rstrip('.')}"
    else:
        return []
    condition = f"{symptom.error if symptom.is_crash else 'a wrong result'} from {as_code(cause.symbol or cause.path)}"
    return ["## Lesson", f"- Condition: {condition}.\n- Action: {action}.\n- Result: {result}."]


def change_in_words(diff: str) -> str:
    return edit_in_words(*changed_lines(diff))


def edit_in_words(old: Sequence[str], new: Sequence[str]) -> str:
    """Such as "changing `a` to `b`", of the lines that were taken out and put in."""
    if len(old) == len(new) == 1:
        before, after = _differing(old[0], new[0])
        return f"changing {_quote(before)} to {_quote(after)}"
    if old and new:
        return f"replacing {_lines(old)} with {_lines(new)}"
    return f"removing {_lines(old)}" if old else f"adding {_lines(new)}" if new else "changing the layout"


def _differing(old: str, new: str) -> tuple[str, str]:
    """They lose a comment that they share, and long ones their common start, so that the difference is not cut off."""
    if (comment := re.search(r" +# [^\"']*$", old)) and new.endswith(comment[0]):
        old, new = old.removesuffix(comment[0]), new.removesuffix(comment[0])
    common = next(
        (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    cut = old.rfind(" ", 0, max(0, common - 20)) + 1 if max(len(old), len(new)) > 70 else 0
    return (f"…{old[cut:]}", f"…{new[cut:]}") if cut else (old, new)


def _lines(lines: Sequence[str]) -> str:
    more = len(lines) - 1
    return _quote(lines[0]) + (f" and {count(more, 'more line')}" if more else "")


def _quote(source: str) -> str:
    return as_code(shorten(redact(source), 70))


def _condition(module: Module | None, line: int) -> str:
    """The test of the branch that holds a line."""
    if module is None or not supports(module.path, Capability.STATEMENTS) or not 1 <= line <= len(module.lines):
        return ""
    node = node_at(module, line)
    while node and node.type != "block":
        node = node.parent
    branch = node.parent if node else None
    is_branch = branch and branch.type in ("if_statement", "elif_clause")
    test = field(branch, "condition") if branch and is_branch else None
    return f"when {as_code(text(test))}" if test else ""
