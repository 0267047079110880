"""The one place that hides secrets. It runs on all that is captured, stored by a machine, or sent to a model."""

import os
import re
from collections.abc import Callable, Iterable, Mapping

REDACTED = "[redacted]"

_SHORTEST = 4
_UNMISTAKABLE = 8
"""A secret of this length is hidden even inside a longer word. A shorter one would be met there by chance."""

_SECRET_WORD = re.compile(
    r"(?:^|_)(?:\w*(?:secret|passw(?:or)?d)s?|passphrase|credentials?|authorization|(?:db|smtp|user|admin)_(?:pass|pwd)"
    r"|(?:api|private|access|secret|signing|encryption|license)_?keys?"
    r"|(?:auth|access|refresh|api|bearer|session|github|gitlab|gh|bot|slack|oauth|jwt|csrf|hf|npm|pypi)_?tokens?)\d*(?:_|$)"
)
# `password_prompt` and `has_secret` tell of a secret and do not hold it.
_ABOUT_ONE = re.compile(
    r"^(?:is|has|use|needs?|requires?|min|max|test)_(?!(?:\w+_)?(?:password|key|token|secret)$)|^(?:is|has)_"
    r"|_(?:name|field|label|prompt|file|path|dir|url|header|env|var|type|length|len|pattern|regex|re|error|message|msg"
    r"|help|placeholder|option|required|id)$"
)
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)"
    r"|\b(?:sk-(?=[\w-]{0,200}\d)|[spr]k[-_](?:live|test)[-_](?=\w{0,200}\d)|sk_(?=[A-Za-z]{0,200}\d))[\w-]{16,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-)(?=[\w-]{0,200}\d)[\w-]{20,}"
    r"|\b(?:hf_|npm_)[A-Za-z0-9]{30,}|\bpypi-AgE[\w-]{20,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\bAIza[\w-]{35}"
    r"|\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}"
    # pytest cuts the middle out of a long value.
    r"|\b(?:sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{0,200}\.\.\.[\w-]{4,}"
)
_HINT = re.compile(r"secret|pass|pwd|credential|authoriz|key|token")
_QUOTED = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{3,80}+)(?:["']\]?)?(?:: ?[\w\[\]| ]{1,30}?(?= =))?"""
    r"""[ \t]{0,40}+(?:[=!]=|[:=])[ \t]{0,4}"""
    r"""[bru]?(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,5000}+)(?=(?P=quote))"""
)
# As a shell or a query string has it. In Python, `password=given` passes a variable.
_BARE = re.compile(
    r"""(?:(?<![\w-])(?P<name>[A-Z][A-Z\d_]{2,80}+)|(?:(?<=[?&])|(?<=--))(?P<option>[\w-]{3,80}+))="""
    r"""(?P<value>[^\s"'&=$<{(][^\s"'&(\[]*+)(?![(\[])"""
)
# In each, group 1 stays and the rest of the match goes.
_BY_CONTEXT = (
    re.compile(r"(://[^\s:/@]{0,100}:)(?![{$%<])[^\s@/]{1,200}(?=@)"),
    re.compile(r"(?i)(\bBearer )(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,}"),
    re.compile(r"(?i)(\bAuthorization: (?:Basic|Token) )[\w+/=]{8,}"),
)
_PLACEHOLDER = re.compile(
    r"(?:(?:Bearer|Basic|Token) )?(?:\{[^{}]*\}|%s|\$\{\w+\}|\$[A-Z_]+|<[^<>]*>|\[redacted\]|[*:. -]|[^\w!-~])*+"
)


def is_secret_name(name: str) -> bool:
    """Whether a variable of this name is likely to hold a secret. A bare `token` is usually a lexer's."""
    if not _may_name_one(name):
        return False
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|[\W_]+", "_", name[-200:]).lower().strip("_")
    return _SECRET_WORD.search(words) is not None and _ABOUT_ONE.search(words) is None


def secrets_in(text: str) -> set[str]:
    """The values that a text gives to secrets' names, for hiding them where they come up again without the name."""
    lines = {line for line in text.split("\n") if ("=" in line or "'" in line or '"' in line) and _may_name_one(line)}
    matches = (found for line in lines for pattern in (_QUOTED, _BARE) for found in pattern.finditer(line))
    return {found["value"] for found in matches if _is_secret(found)}


def redact(text: str, also: Iterable[str] = ()) -> str:
    """Hide secrets known by their shape, by the name beside them, from our environment, or listed in `also`."""
    names = (name for name in os.environ if is_secret_name(name) or name.endswith("_TOKEN"))
    in_environment = (value for name in names if len(value := os.environ.get(name, "")) >= _UNMISTAKABLE)
    for secret in sorted({*also, *in_environment}, key=len, reverse=True):
        text = _without(secret, text)
    text = _BY_SHAPE.sub(REDACTED, text)
    text = "\n".join(
        _BARE.sub(_hide_value, _QUOTED.sub(_hide_value, line)) if _may_name_one(line) else line
        for line in text.split("\n")
    )
    for pattern in _BY_CONTEXT:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def with_each_text(value: object, change: Callable[[str], str]) -> object:
    """For what will be JSON, whose escapes would hide a secret from the patterns, and whose quotes they could break."""
    if isinstance(value, Mapping):
        return {key: with_each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _may_name_one(text: str) -> bool:
    """A quick way past most text."""
    return _HINT.search(text.lower()) is not None


def _without(secret: str, text: str) -> str:
    if not secret.strip() or secret in REDACTED:
        return text
    if len(secret) >= _UNMISTAKABLE:
        return _without_ends(secret, text.replace(secret, REDACTED))
    if secret not in text:
        return text
    before, after = (r"(?<![^\W_])", r"(?![^\W_])") if len(secret) >= _SHORTEST else (r"(?<=['\"])", r"(?=['\"])")
    return re.sub(before + re.escape(secret) + after, REDACTED, text)


def _without_ends(secret: str, text: str) -> str:
    """pytest and unittest cut the middle out of a long value."""
    if secret[:_SHORTEST] not in text and secret[-_SHORTEST:] not in text:
        return text
    for length in range(min(len(secret) - 1, 240), _SHORTEST - 1, -1):
        text = text.replace(f"{secret[:length]}...", f"{REDACTED}...")
        text = text.replace(f"...{secret[-length:]}", f"...{REDACTED}")
    return text


def _hide_value(found: re.Match[str]) -> str:
    return found.string[found.start() : found.start("value")] + REDACTED if _is_secret(found) else found[0]


def _is_secret(found: re.Match[str]) -> bool:
    name, value = found["name"] or found["option"], found["value"]
    if _PLACEHOLDER.fullmatch(value):
        return False
    if is_secret_name(name):
        # `PASSWORD = "password"` names a key, and `password: "` may be the end of a prompt.
        names_itself = value.lower().replace("-", "_") == name.lower().replace("-", "_")
        return not names_itself and value[0] not in " ,)]"
    return name.lower().endswith("token") and _looks_random(value)


def _looks_random(value: str) -> bool:
    """What tells a service's token from a lexer's."""
    return re.fullmatch(r"(?=.*\d.*\d)(?=.*[A-Za-z])[\w.~+/=-]{16,}", value[:200]) is not None
