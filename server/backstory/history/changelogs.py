"""Changelogs and news fragments: which files they are, and the entries in them."""

import html
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from backstory.history.messages import references_in
from backstory.system.markdown import plain

_TEXT = r"(?:\.(?:md|mdx|markdown|rst|txt|adoc|rdoc))"
_WHOLE = re.compile(
    rf"(?:^|/)(?:(?:change[-_]?log|changes|(?-i:HISTORY|History)|^history|news|release[-_]?notes|releases|whats[-_]?new)"
    rf"{_TEXT}?"
    rf"|(?:change[-_]?log|changes|history|news|release[-_]?notes|whats[-_]?new)[-_.]?v?\d[\w.-]*{_TEXT}|changes\.xml"
    rf"|(?:change[-_]?logs?|changes|release[-_]?notes|releases?|whats[-_]?new)/(?:[a-z_-]*\d+\.[\dx]+(?:\.[\dx]+)?|\d+){_TEXT})$",
    re.IGNORECASE,
)
_FRAGMENT = re.compile(
    r"(?:^|/)(?:\.changeset|\.?changes|change_?logs?(?:\.d)?|news\.d|news(?=/[^/]+\.[a-z]+\.\w+$|/\d+\.)"
    r"|news_?fragments|upcoming_changes|unreleased\w*"
    r"|releasenotes/notes)/(?:[^/]+/){0,2}(?!readme|index|_?template|\.)"
    r"[^/]+\.(?:md|rst|txt|bugfix|feature|fix|removal|deprecation|improvement|breaking|security|trivial|misc|doc)$",
    re.IGNORECASE,
)
_MINOR = re.compile(r"\.(?:trivial|misc|docs?|contrib|packaging|vendor|internal)(?:\.\d+)?(?:\.\w+)?$")
_HOME = re.compile(
    r"(?:^|/)(?:docs?|documentation|(?:web)?site|sites/www|src/(?:changes|site)|\.?change\w*(?:\.d)?"
    r"|(?:misc/)?news\w*(?:\.d)?|release[\w-]*|unreleased\w*)/.*|(?:^|/)[^/]*$",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:[-*+•o]|\d{1,3}[.)])[ \t]+")
_UNDERLINE = re.compile(r"([-=~^+*#\"'`_])\1{2,}")
_NO_PROSE = re.compile(r"\[[^\]]+\]: |\.\.(?: |$)|<!--|:[\w-]+: ")
_ADMONITION = re.compile(r"\.\. (?:attention|caution|hint|important|note|tip|warning)::")
_FRONT_MATTER = re.compile(r"\A---\n.*?^---\n", re.DOTALL | re.MULTILINE)
_ACTION = re.compile(r"<action\b([^<>]*)(?<!/)>([^<]*(?:<(?!/?action\b)[^<]*)*)</action>")
_ADDRESS = r"https?://[^\s/]+/([\w.-]+/[\w.-]+)/(?:-/)?(?:issues?|pull|merge_requests)/(\d+)[^\s)>,]*"
_MARKUP = (
    (r"^:(?:bug|feature|support):`(?:-|0\b)[^`]*` *", ""),
    (r"^:(?:bug|feature|support):`(\d+)[^`]*`", r"#\1"),
    (r"[:{](?:issue|pr|pull|gh|ghissue|ghpull|bug|ticket)[:}]`(?:[^`<]*<)?#?(\d+)[^`]*`", r"#\1"),
    (r"[:{](?:gh)?user[:}]`([^`<]*?) ?(?:<[^`]*)?`", r"@\1"),
    (r"[:{]cve[:}]`(?:CVE-)?([^`]*)`", r"CVE-\1"),
    (r"[:{]ghsa[:}]`(?:GHSA-)?([^`]*)`", r"GHSA-\1"),
    (r"[:{]rfc[:}]`(\d+)[^`]*`", r"RFC \1"),
    (r"[:{]pep[:}]`(\d+)[^`]*`", r"PEP \1"),
    (r"(?::[\w:-]+:|\{[\w:-]+\})`[~!.]?([^`]+?)(?: ?<[^`<>]*>)?`", r"`\1`"),
    (r"`~\.?(?:\w+\.)*(\w+)`", r"`\1`"),
    (r"`([^`<]+?) ?<[^`<>]*>`__?", r"\1"),
    (r"``([^`]+)``", r"`\1`"),
    (r"`([^`]+)`_\b", r"\1"),
    (r"(?<!\w)\[([^\[\]]+)\](?:\([^()\s]*\)|\[[^\[\]]*\])", r"\1"),
    (r"(?<![\w`*])\*\*([^*`]+)\*\*", r"\1"),
    (r"\\([_*#\[\]<>])", r"\1"),
    (_ADDRESS, r"#\2"),
    (r"::(?= |$)", ":"),
)
_REFERENCE = (
    r"(?:(?:(?i:fixes|fixed|closes|refs?|see|in|via|pr|issues?|pull request):? )?"
    r"(?:(?:[#!]|GH-|gh-|[Ii]ssue ?)\d+|(?!CVE|UTF|SHA|ISO)[A-Z]{2,10}-\d+)|(?:by )?@[\w-]+"
    r"|GHSA(?:-\w{4}){3}|CVE-\d+-\d+|\b(?=\w*\d)[0-9a-f]{7,40}\b)"
)
_LEADING = re.compile(
    rf"^(?:\((?:also|via) #[^()]*\) |(?:(?i:fix(?:e[sd])?|resolved?) )?[(\[]?{_REFERENCE}[)\]]?(?:[,:.]| -| and)? )+"
)
_TRAILING = re.compile(rf"(?:[ ,(\[]{{1,3}}(?:and |-+ )?{_REFERENCE}[)\]]{{0,2}}\.?){{1,12}}$")
_CREDIT = re.compile(
    r"^made their first contribution.*"
    r"|(?:(?<=[.)]) |[,;] | -+ | \()(?:(?:[Mm]any )?[Tt]hanks\b|(?:Patch|Contributed|Reported|PR) by\b|by @).*"
)
_LONGEST = 1500


@dataclass(frozen=True)
class Entry:
    """One item of a changelog."""

    path: str
    line: int
    written: str
    """With its markup."""
    heading: str = ""

    @cached_property
    def text(self) -> str:
        """Its first paragraph, without markup, credits and the numbers at either end."""
        first, _, rest = self.written.partition("\n\n")
        text = without_markup(first)
        if text.endswith(":") and 0 < len(following := without_markup(rest.partition("\n\n")[0])) < 200:
            text += f" {following.removeprefix('* ').removeprefix('- ')}"
        text = _TRAILING.sub(_ending, _CREDIT.sub("", _LEADING.sub("", text)))
        return (text.rpartition(". ")[0] or text[:-1]) + "." if text.endswith(":") else text

    @cached_property
    def references(self) -> list[str]:
        """Its pull requests and issues, such as "#412". A fragment has one in its name."""
        named = (
            re.match(r"(?:.*\.gh-issue-|gh-|pr-?)?(\d+)(?:\.|-(?!\d))", posixpath.basename(self.path))
            if is_fragment(self.path)
            else None
        )
        heading = "" if re.search(r"\d\.\d", self.heading[:20]) else self.heading
        return (
            [f"#{named[1]}"]
            if named
            else references_in(without_markup(self.written)) or references_in(without_markup(heading))
        )


def _ending(found: re.Match[str]) -> str:
    """What stands for the numbers at a text's end. They stay if the sentence needs them."""
    rest = found.string[: found.start()]
    if rest.count("(") > rest.count(")") or re.search(r"\b(?:introduced|added|by|from|of|to|since|with|on)$", rest):
        return found[0]
    return "." if found[0].endswith(".") and not rest.endswith(".") else ""


def without_markup(written: str) -> str:
    """Markdown or reStructuredText as one line, with only its code spans marked."""
    text = plain(written[:_LONGEST])
    for pattern, replacement in _MARKUP:
        text = re.sub(pattern, replacement, text)
    return text


def entries_of(path: str, text: str) -> list[Entry]:
    """In Markdown, reStructuredText, plain text or Maven's changes.xml. A fragment is one entry."""
    if path.endswith(".xml"):
        return list(_actions(path, text))
    if not is_fragment(path):
        return list(_items(path, text.split("\n")))
    words = _FRONT_MATTER.sub("", text).lstrip()
    bullet = _BULLET.match(words)
    line = text.count("\n", 0, len(text) - len(words)) + 1
    return [Entry(path, line, words[bullet.end() if bullet else 0 :].strip())] if words else []


def _actions(path: str, text: str) -> Iterator[Entry]:
    line, counted = 1, 0
    for action in _ACTION.finditer(text):
        line, counted = line + text.count("\n", counted, action.start()), action.start()
        issue = re.search(r'issue="([^"]+)"', action[1])
        yield Entry(path, line, plain(html.unescape(action[2])) + (f" ({issue[1]})" if issue else ""))


def _items(path: str, lines: Sequence[str]) -> Iterator[Entry]:
    """Each bullet with the paragraphs indented below it, and each paragraph that stands alone.

    What an admonition between them holds is advice, and tells of no change.
    """
    held: list[str] = []
    start = depth = 0
    heading, is_fenced, is_advice = "", False, False
    for number, (line, following) in enumerate(zip([*lines, "#"], [*lines[1:], "", ""], strict=True), 1):
        words = line.strip()
        if words.startswith("```") or (is_fenced and number <= len(lines)):
            is_fenced ^= words.count("```") == 1
            continue
        if not words:
            held += [""] if held and held[-1] else []
            continue
        indent = len(line) - len(line.lstrip())
        if is_advice and indent:
            continue
        is_advice = not indent and _ADMONITION.match(words) is not None
        bullet = _BULLET.match(words)
        is_heading = not indent and not bullet and _is_heading(words, following)
        is_markup = not indent and (_NO_PROSE.match(words) or _UNDERLINE.fullmatch(words))
        if held and (bullet or is_heading or is_markup or (not held[-1] and indent <= depth)):
            yield Entry(path, start, "\n".join(held).strip(), heading)
            held = []
        if is_heading:
            heading = words.strip("#* ")
        elif not is_markup:
            start, depth = (start, depth) if held else (number, indent)
            held.append(words[bullet.end() :] if bullet else words)


def _is_heading(words: str, following: str) -> bool:
    is_marked = words[0] == "#" and not words[1:2].isdigit()
    return is_marked or (words[:2] == words[-2:] == "**") or _UNDERLINE.fullmatch(following.rstrip()) is not None


def covers(changelog: str, path: str) -> bool:
    """Whether a changelog is that of the package which holds a file, and not a neighbour's or a vendored one."""
    package = _HOME.sub("", changelog, count=1)
    return not package or path.startswith(f"{package}/")


def is_fragment(path: str) -> bool:
    return not _WHOLE.search(path) and _FRAGMENT.search(path) is not None


def is_changelog(path: str) -> bool:
    """Whether it is a changelog, a page of release notes or a news fragment."""
    lower = path.lower()
    is_likely = "change" in lower or "new" in lower or "release" in lower or "history" in lower
    return is_likely and bool(_WHOLE.search(path) or _FRAGMENT.search(path))


def is_minor_fragment(path: str) -> bool:
    """Whether its name says that users will not notice the change."""
    return _MINOR.search(path) is not None
