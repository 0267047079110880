"""Between bytes and text. No other module chooses an encoding or what to do with a bad byte."""

import codecs
import hashlib
from dataclasses import dataclass

import webencodings

BOM = "\ufeff"


@dataclass(frozen=True)
class Decoded:
    """A file's text with its own line ends, and what it takes to write it back the same way."""

    text: str
    encoding: str
    bom: str

    @classmethod
    def of(cls, data: bytes, encoding: str = "utf-8", errors: str = "strict") -> "Decoded":
        """A byte order mark outranks `encoding`."""
        text, found = webencodings.decode(data, webencodings.Encoding(encoding, codecs.lookup(encoding)), errors)
        return cls(text, found.name, BOM if data[:4].decode(found.name, "ignore").startswith(BOM) else "")


def decode(data: bytes, errors: str = "strict") -> str:
    """A file that a person saved, or a program's output, with "\\n" line ends."""
    return unix_newlines(Decoded.of(data, errors=errors).text)


def encode_like(old: bytes, text: str) -> bytes:
    """The way back from `decode`: with the encoding, mark and line ends that `old` has."""
    was = Decoded.of(old, errors="replace")
    text = text.replace("\n", "\r\n") if "\r\n" in was.text else text
    return (was.bom + text).encode(was.encoding, "replace")


def from_utf8(data: bytes | bytearray) -> str:
    """Bytes that should be UTF-8, such as git's output or a slice of parsed source, just as they are."""
    return data.decode(errors="replace")


def to_utf8(text: str) -> bytes:
    """With "?" for what UTF-8 cannot hold: half an emoji, or a stray byte of a file's name."""
    return text.encode(errors="replace")


def valid_text(text: str) -> str:
    """The text that `to_utf8` would store."""
    return text if text.isascii() else to_utf8(text).decode()


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def hex_digest(text: str, length: int = 64) -> str:
    """The start of its SHA-256. Ids and file names are made of these, so the recipe must not change."""
    return hashlib.sha256(to_utf8(text)).hexdigest()[:length]
