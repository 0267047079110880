"""The one place that hides secrets. It runs on all that is captured, stored by a machine, or sent to a model."""

import os
import re
from collections.abc import Iterable

REDACTED = "[redacted]"

_SECRET_NAME = r"(?:api[_-]?key|secret|passw(?:or)?d|passphrase|credentials?|private[_-]?key|access[_-]?key|(?:auth|access|refresh|api|bearer|session|github|gh|bot)[_-]?token)"  # noqa: E501
_NAMED = re.compile(rf"(?i){_SECRET_NAME}")
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)"
    r"|\b(?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|hf_|xox[abprs]-|npm_|pypi-)(?=[\w-]{0,200}\d)[\w-]{20,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\bAIza[\w-]{35}"
    r"|\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}"
)
# In each, group 1 stays and the rest of the match goes.
_BY_CONTEXT = (
    re.compile(rf"""(?i)({_SECRET_NAME}\w{{0,30}}["']?\]?\s{{0,4}}(?:==|[:=])\s{{0,4}}b?["'])[^"'\n]{{4,}}(?=["'])"""),
    re.compile(rf"""((?=[A-Z])(?i:{_SECRET_NAME}|TOKEN)[A-Z_]{{0,30}}=)(?!["'])[^\s"']{{6,}}"""),
    re.compile(r"(://[^\s:/@]{1,100}:)[^\s@/]{1,200}(?=@)"),
    re.compile(r"(?i)(\bBearer )(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,}"),
)


def is_secret_name(name: str) -> bool:
    """Whether a variable of this name is likely to hold a secret. A bare `token` is usually a lexer's."""
    return _NAMED.search(name) is not None


def redact(text: str, also: Iterable[str] = ()) -> str:
    """Hide secrets known by their shape, by the name beside them, from our environment, or listed in `also`."""
    in_environment = (value for name, value in os.environ.items() if is_secret_name(name) or name.endswith("_TOKEN"))
    for secret in sorted({*also, *in_environment}, key=len, reverse=True):
        if len(secret) >= 8:
            text = text.replace(secret, REDACTED)
    text = _BY_SHAPE.sub(REDACTED, text)
    for pattern in _BY_CONTEXT:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text
