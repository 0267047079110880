"""From the text of --where, --select and --order-by to their structure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from backstory.memory.query.tokens import Clause, Kind, Token, Tokens

MAX_DEPTH = 100

_KEYWORDS = ("AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "CONTAINS", "BETWEEN", "NULL")
_SIGNS = {"=": "=", "==": "=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_OPERATORS = "one of = != < <= > >=, LIKE, IN, CONTAINS, BETWEEN or IS NULL"

T = TypeVar("T")


@dataclass(frozen=True)
class Field:
    token: Token


@dataclass(frozen=True)
class Literal:
    token: Token


Operand: TypeAlias = Field | Literal


@dataclass(frozen=True)
class Comparison:
    left: Operand
    sign: str
    right: Operand


@dataclass(frozen=True)
class Like:
    subject: Operand
    pattern: Token
    escape: Token | None


@dataclass(frozen=True)
class Contains:
    subject: Operand
    wanted: Token


@dataclass(frozen=True)
class IsNull:
    subject: Operand


@dataclass(frozen=True)
class Not:
    inner: "Condition"


@dataclass(frozen=True)
class And:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Or:
    parts: tuple["Condition", ...]


Condition: TypeAlias = Comparison | Like | Contains | IsNull | Not | And | Or


@dataclass(frozen=True)
class Ordering:
    field: Token
    descending: bool
    nulls_first: bool


def parse_where(text: str) -> Condition:
    tokens = Tokens(Clause("--where", text))
    condition = _either(tokens, 0)
    tokens.expect_end("AND, OR or the end")
    return condition


def parse_select(text: str) -> list[Token]:
    tokens = Tokens(Clause("--select", text))
    fields = _separated(tokens, ",", lambda: tokens.accept("*") or _name(tokens))
    tokens.expect_end("a comma or the end")
    return fields


def parse_order(text: str) -> list[Ordering]:
    tokens = Tokens(Clause("--order-by", text))
    orderings = _separated(tokens, ",", lambda: _ordering(tokens))
    tokens.expect_end("ASC, DESC, a comma or the end")
    return orderings


def _ordering(tokens: Tokens) -> Ordering:
    field, direction, nulls_first = _name(tokens), tokens.accept("ASC", "DESC"), False
    if tokens.accept("NULLS"):
        nulls_first = bool(tokens.accept("FIRST"))
        if not nulls_first:
            tokens.expect("LAST", "FIRST or LAST")
    return Ordering(field, bool(direction and direction.means("DESC")), nulls_first)


def _separated(tokens: Tokens, separator: str, item: Callable[[], T]) -> list[T]:
    items = [item()]
    while tokens.accept(separator):
        items.append(item())
    return items


def _either(tokens: Tokens, depth: int) -> Condition:
    """Chains are flat, so only parentheses and NOT use the stack."""
    groups = [[_term(tokens, depth)]]
    while joint := tokens.accept("AND", "OR"):
        if joint.means("OR"):
            groups.append([])
        groups[-1].append(_term(tokens, depth))
    parts = tuple(group[0] if len(group) == 1 else And(tuple(group)) for group in groups)
    return parts[0] if len(parts) == 1 else Or(parts)


def _term(tokens: Tokens, depth: int) -> Condition:
    if depth > MAX_DEPTH:
        raise tokens.next.error(f"this is nested more than {MAX_DEPTH} deep. Use fewer parentheses and NOTs.")
    if tokens.accept("NOT"):
        return Not(_term(tokens, depth + 1))
    if tokens.accept("("):
        inner = _either(tokens, depth + 1)
        tokens.expect(")", "AND, OR or a closing parenthesis")
        return inner
    subject = Literal(tokens.take()) if tokens.next.kind in (Kind.TEXT, Kind.NUMBER) else Field(_name(tokens))
    if sign := tokens.accept(*_SIGNS):
        return Comparison(subject, _SIGNS[sign.text], _operand(tokens))
    if tokens.accept("!=", "<>"):
        return Not(Comparison(subject, "=", _operand(tokens)))
    if tokens.accept("IS"):
        negated = tokens.accept("NOT")
        tokens.expect("NULL")
        return Not(IsNull(subject)) if negated else IsNull(subject)
    if tokens.accept("NOT"):
        return Not(_worded(tokens, subject, "LIKE, IN, CONTAINS or BETWEEN"))
    return _worded(tokens, subject, _OPERATORS)


def _worded(tokens: Tokens, subject: Operand, wanted: str) -> Condition:
    if tokens.accept("LIKE", "ILIKE"):
        return Like(subject, _text(tokens), _text(tokens) if tokens.accept("ESCAPE") else None)
    if tokens.accept("CONTAINS"):
        return Contains(subject, _text(tokens))
    if tokens.accept("BETWEEN"):
        low = _operand(tokens)
        tokens.expect("AND")
        return And((Comparison(subject, ">=", low), Comparison(subject, "<=", _operand(tokens))))
    tokens.expect("IN", wanted)
    tokens.expect("(", "a list such as ('a', 'b')")
    choices = _separated(tokens, ",", lambda: _operand(tokens))
    tokens.expect(")", "a comma or a closing parenthesis")
    return Or(tuple(Comparison(subject, "=", choice) for choice in choices))


def _operand(tokens: Tokens) -> Operand:
    token = tokens.next
    if token.means("NULL"):
        raise token.error("nothing compares with NULL. Write IS NULL or IS NOT NULL.")
    if token.kind in (Kind.TEXT, Kind.QUOTED, Kind.NUMBER) or token.means("TRUE", "FALSE"):
        return Literal(tokens.take())
    return Field(_name(tokens, "a value such as 'text' or 0.5"))


def _text(tokens: Tokens) -> Token:
    if tokens.next.kind not in (Kind.TEXT, Kind.QUOTED, Kind.NUMBER):
        raise tokens.unexpected("text in single quotes")
    return tokens.take()


def _name(tokens: Tokens, wanted: str = "a field's name") -> Token:
    if tokens.next.kind not in (Kind.WORD, Kind.QUOTED, Kind.NAME) or tokens.next.means(*_KEYWORDS):
        raise tokens.unexpected(wanted)
    return tokens.take()
