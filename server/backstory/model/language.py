"""The language for a model's prose, where the user has written nothing to tell it by."""

import locale
import os
import re

_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")


def user_language() -> str:
    """As words for a prompt: "English", or "the language of the locale de_DE"."""
    named = next(filter(None, map(os.environ.get, _VARIABLES)), None) or _system_locale()
    found = re.match(r"[A-Za-z][\w ()-]{1,40}", named, re.ASCII)
    if not found or re.fullmatch(r"POSIX|(?:en|English)(?:[_-].*)?", found[0]):
        return "English"
    return f"the language of the locale {found[0]}"


def _system_locale() -> str:
    """Windows sets none of the variables."""
    try:
        return locale.getlocale()[0] or ""
    except ValueError:
        return ""
