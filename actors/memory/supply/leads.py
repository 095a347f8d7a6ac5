"""Finds the facts and conversations that may bear on a prompt, among those that the project may see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.scores import Match, fuse
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import StoredRecord

_CANDIDATES = 40
_ENOUGH = 12
_BEFORE, _AFTER = 6, 20
_SECOND_HIT = 0.3

IsAllowed = Callable[[StoredRecord], bool]


@dataclass(frozen=True)
class Hit:
    stored: StoredRecord
    match: Match


@dataclass(eq=False)
class Lead:
    """A fact, or a stretch of one conversation."""

    hits: list[Hit]
    """Best first."""
    confidence: float = 0.0

    @property
    def best(self) -> StoredRecord:
        return self.hits[0].stored

    @property
    def is_talk(self) -> bool:
        return self.best.record.kind == "message" and self.best.position is not None

    @property
    def strength(self) -> float:
        return self.hits[0].match.relevance + _SECOND_HIT * sum(hit.match.relevance for hit in self.hits[1:2])

    @property
    def span(self) -> tuple[int, int]:
        position = self.best.position or 0
        return position - _BEFORE, position + _AFTER

    def holds(self, stored: StoredRecord) -> bool:
        is_beside = stored.record.kind == "message" and stored.record.session == self.best.record.session
        return self.is_talk and is_beside and self.span[0] <= (stored.position or 0) <= self.span[1]


async def find_leads(
    index: HybridIndex,
    lookup: IndexLookup,
    user: str,
    project: str | None,
    is_allowed: IsAllowed,
    *,
    widens: bool = True,
) -> list[Lead]:
    """Return them strongest first. With `widens`, a project that others crowd out is searched by itself too."""
    found = await sql.by_numbers(index.db, await lookup.candidates(_CANDIDATES))
    allowed = list(filter(is_allowed, found))
    # Listing a project's rows takes long only where they are many, and then they are not crowded out.
    if widens and len(allowed) < _ENOUGH < _CANDIDATES <= len(found):
        own = await lookup.among(_CANDIDATES // 2, await sql.numbers_for_project(index.db, user, project))
        allowed += filter(is_allowed, await sql.by_numbers(index.db, own - {stored.n for stored in found}))
    leads: list[Lead] = []
    for hit in sorted(await scored(lookup, allowed), key=lambda hit: -hit.match.relevance):
        if lead := next((lead for lead in leads if lead.holds(hit.stored)), None):
            lead.hits.append(hit)
        else:
            leads.append(Lead([hit]))
    return sorted(leads, key=lambda lead: -lead.strength)


async def scored(lookup: IndexLookup, rows: Sequence[StoredRecord]) -> list[Hit]:
    matches = await lookup.score([stored.n for stored in rows]) if rows else {}
    fuse(list(matches.values()), "zscore")
    return [Hit(stored, matches[stored.n]) for stored in rows if stored.n in matches]
