"""Small edits of the kinds that one-line fixes are made of."""

from collections.abc import Iterator

from backstory.debug.repair.candidates import Candidate
from backstory.debug.repair.edits import conditions, expressions, statements
from backstory.debug.repair.edits.site import Site

_KINDS = (
    conditions.comparisons,
    conditions.logic,
    conditions.added_conditions,
    conditions.members,
    expressions.arithmetic,
    expressions.constants,
    expressions.names,
    expressions.attributes,
    expressions.arguments,
    expressions.conversions,
    statements.guards,
    statements.initialisations,
    statements.results,
    statements.flow,
    statements.order,
)


def small_edits(site: Site) -> Iterator[Candidate]:
    """Some are no valid code, and most are wrong. The tests decide."""
    for kind in _KINDS:
        yield from kind(site)
