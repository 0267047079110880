"""A bug in words. They quote source only: messages and a test's parameters hold captured values."""

import re
from collections.abc import Sequence

from backstory.code.codebase import Codebase
from backstory.code.customs import is_test_code
from backstory.code.language import is_python
from backstory.code.nodes import field, text
from backstory.code.symbols import Place
from backstory.debug.bugs.notes import Basis, Notes, changed_lines
from backstory.debug.bugs.signature import names_in, statement_at
from backstory.debug.failure import Failure, place_at
from backstory.debug.places import node_at, place_of_test, without_parameters
from backstory.memory.record import Memory
from backstory.runner.observed import Line
from backstory.system.markdown import code as as_code
from backstory.system.markdown import plain, shorten
from backstory.system.redaction import redact

GUESS_BELOW = 0.3
_SURE_FROM = 0.8
_LONGEST_TITLE = 110
_DEEDS = {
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
_OTHER_DEEDS = {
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
_NAMING_DEEDS = {
    "AttributeError": "used the missing attribute {}",
    "NameError": "used the undefined name {}",
    "UnboundLocalError": "read {} before setting it",
}


def title(code: Codebase, failure: Failure, cause: Place, line: int) -> str:
    name = cause.symbol or cause.path
    struck = _struck(code, failure)
    if struck and struck != cause:
        head = f"{name} led to {failure.error or 'a failure'} in {struck.symbol or struck.path}"
    elif struck or not failure.error:
        head = f"{name} {_deed(code, failure)}"
    elif failure.is_crash:
        head = f"{name} gave a result that led to {failure.error}"
    elif "DID NOT RAISE" in failure.message or re.fullmatch(r"\w+ not raised.*", failure.message):
        head = f"{name} did not raise when it should have"
    else:
        head = f"{name} gave a wrong result"
    settings = (_condition(code, (cause.path, line)), "" if struck else _case(failure.test, cause))
    return next((f"{head} {one}" for one in settings if one and len(head + one) < _LONGEST_TITLE), head)


def prose(code: Codebase, failure: Failure, cause: Place, confidence: float, notes: Notes, broken_by: str) -> list[str]:
    """The first paragraph stands under the title in a hover, so it says what the title does not."""
    faulty = _quote(notes.faulty_line)
    if notes.fix:
        first = f"The tests pass after {change_in_words(notes.fix)}."
    elif notes.basis is Basis.TEXT and _struck(code, failure) == cause:
        first = f"It failed at {faulty}; no test has confirmed the cause."
    else:
        how_sure = "best guess" if confidence < GUESS_BELOW else "likely cause" if confidence < _SURE_FROM else "cause"
        first = f"The {how_sure} is {faulty}."
    first += f" It came in with {as_code(broken_by[:8])}." if broken_by else ""
    symptom = _symptom(code, failure)
    return [first, symptom, *_lesson(failure, cause, notes)]


def recollection(memory: Memory, notes: Notes, cause: Place | None, line: int, *, exact: bool, is_fixed: bool) -> str:
    seen = f"{'This' if exact else 'A similar'} failure was explained before"
    said = [f"{seen}{f', on {memory.date}' if memory.date else ''}: {plain(memory.title).rstrip('.')}."]
    if cause is None:
        said.append("The code that caused it is gone.")
    elif is_fixed:
        said.append(f"{as_code(str(cause))} already has the fix, so this is older code or a new cause.")
    elif line:
        said.append(f"The line blamed then, {_quote(notes.faulty_line)}, is at {cause.path}:{line}.")
    else:
        said.append(f"The cause was in {as_code(str(cause))}, which no longer has the line blamed then.")
    if notes.fix:
        said.append(f"What worked: {change_in_words(notes.fix)}.")
    if notes.failed:
        tried = (f"{change_in_words(one.diff)} ({plain(one.why).rstrip('.')})" for one in notes.failed[:2])
        said.append(f"What did not: {'; '.join(tried)}.")
    return " ".join(said)


def _struck(code: Codebase, failure: Failure) -> Place | None:
    """Where it raised, unless that is in a test."""
    place = place_at(code, failure.frames[-1]) if failure.frames else None
    return place if place and not is_test_code(place) else None


def _deed(code: Codebase, failure: Failure) -> str:
    if not failure.is_python:
        said = (deed for words, deed in _OTHER_DEEDS.items() if words in f"{failure.error}: {failure.message}")
        return next(said, f"threw {failure.error}" if failure.error else _DEEDS[""])
    if failure.error in ("AttributeError", "TypeError") and "'NoneType'" in failure.message:
        return "met a None that it did not expect"
    # A word of the message is no captured value if it is a name in the failing statement.
    spelled = names_in(statement_at(code, failure.frames[-1])) if failure.frames else []
    named = re.search(r"(?:attribute|variable|name) '(\w+)'", failure.message)
    if named and named[1] in spelled and failure.error in _NAMING_DEEDS:
        return _NAMING_DEEDS[failure.error].format(as_code(named[1]))
    return _DEEDS.get(failure.error, f"raised {failure.error}")


def _case(test: str, cause: Place) -> str:
    """What the test is about, where its name says more than the function's."""
    name = place_of_test(test).leaf
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower().split()[1:]
    news = [word for word in words if word not in cause.symbol.lower() and not re.search(r"\d", word)]
    return f'in the case "{" ".join(words)}"' if len(news) >= 2 else ""


def _symptom(code: Codebase, failure: Failure) -> str:
    test = without_parameters(failure.test)
    struck = _struck(code, failure)
    where = f" in {as_code(struck.symbol or struck.path)}" if struck else ""
    if test:
        return f"{as_code(test)} failed {how_it_fails(failure.error)}{where}."
    if failure.error == "Failed" and not failure.is_python:
        return "It showed as a failed check."
    return f"It showed as {failure.error or 'a diagnostic'}{where}."


def how_it_fails(error: str) -> str:
    """The words after "fails". pytest raises `Failed` for `pytest.fail`, and where nothing was raised."""
    return "a check" if error == "Failed" else f"with {error or 'an error'}"


def _lesson(failure: Failure, cause: Place, notes: Notes) -> Sequence[str]:
    """Only what was really tried teaches anything."""
    if notes.fix:
        action, result = change_in_words(notes.fix), "the failing test passed, and no other newly failed"
    elif notes.failed:
        action, result = change_in_words(notes.failed[0].diff), f"no fix. {plain(notes.failed[0].why).rstrip('.')}"
    else:
        return []
    condition = f"{failure.error if failure.is_crash else 'a wrong result'} from {as_code(cause.symbol or cause.path)}"
    return ["## Lesson", f"- Condition: {condition}.\n- Action: {action}.\n- Result: {result}."]


def change_in_words(diff: str) -> str:
    old, new = changed_lines(diff)
    if len(old) == len(new) == 1:
        before, after = _differing(old[0], new[0])
        return f"changing {_quote(before)} to {_quote(after)}"
    if old and new:
        return f"replacing {_lines(old)} with {_lines(new)}"
    return f"removing {_lines(old)}" if old else f"adding {_lines(new)}" if new else "changing the layout"


def _differing(old: str, new: str) -> tuple[str, str]:
    """Long lines lose their common start, so that the difference is not cut off."""
    common = next(
        (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    cut = old.rfind(" ", 0, max(0, common - 20)) + 1 if max(len(old), len(new)) > 70 else 0
    return "…" * bool(cut) + old[cut:], "…" * bool(cut) + new[cut:]


def _lines(lines: Sequence[str]) -> str:
    more = len(lines) - 1
    return _quote(lines[0]) + (f" and {more} more line{'s' * (more > 1)}" if more else "")


def _quote(source: str) -> str:
    return as_code(shorten(redact(source), 70))


def _condition(code: Codebase, line: Line) -> str:
    """The test of the branch that holds a line."""
    module = code.module(line[0])
    if module is None or not is_python(module.path) or not 1 <= line[1] <= len(module.lines):
        return ""
    node = node_at(module, line[1])
    while node and node.type != "block":
        node = node.parent
    branch = node.parent if node else None
    is_branch = branch and branch.type in ("if_statement", "elif_clause")
    test = field(branch, "condition") if branch and is_branch else None
    return f"when {as_code(text(test))}" if test else ""
