"""Fetches the records that a search will rank: the index's best, their neighbours, and their corrections."""

from collections.abc import Collection, Sequence

from mnemobus.actors.lib.store.index.engine import Condition
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.scores import Fusion, fuse
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.search.query_parser import MemoryQuery, SearchScope
from mnemobus.actors.memory.search.ranker import TELLING_LAG_DAYS, MemoryCandidate

_CANDIDATES = 35
_WITH_NEIGHBOURS = 20


async def find_candidates(
    index: HybridIndex, scope: SearchScope, query: MemoryQuery, count: int, allowed: Condition | None, fusion: Fusion
) -> tuple[IndexLookup | None, list[MemoryCandidate]]:
    """The lookup is None if the user has no records."""
    db, size = index.db, max(_CANDIDATES, count + 10)
    dated = await sql.said_on_or_about(db, scope.user, query.days, TELLING_LAG_DAYS, allowed) if query.days else []
    # A date that picks out nothing is matched as words.
    words = terms(query.subject if dated else query.nameless) or terms(query.text)
    lookup = await IndexLookup.begin(index, scope.user, words, query.as_spoken, 0 if allowed else size)
    if lookup is None:
        return None, []
    numbers = await lookup.candidates(size, allowed)
    if scope.as_of is not None:
        # Later records stay among them, since each may lead back to what it replaced.
        numbers |= await lookup.candidates(size, Condition("time < ?", (scope.as_of.timestamp(),)))
    if dated:
        numbers |= await lookup.among(size // 2, dated)
    found = await _score(lookup, await sql.by_numbers(db, numbers), fusion)
    centres = sorted(found, key=lambda hit: hit.match.relevance, reverse=True)[:_WITH_NEIGHBOURS]
    if places := [hit.stored.n for hit in centres if hit.stored.position]:
        found += await _score(lookup, await sql.around(db, places, numbers, 2), fusion)
        fuse([hit.match for hit in found], fusion)
    return lookup, [hit for hit in found if scope.turn is None or hit.stored.entry.turn != scope.turn]


async def find_successors(
    index: HybridIndex, lookup: IndexLookup, user: str, ranked: Sequence[MemoryCandidate], count: int, fusion: Fusion
) -> list[MemoryCandidate]:
    """Return the records that supersede the leading hits: "I moved" may share no word with the question."""
    seen, leading, successors = {hit.stored.record.id for hit in ranked}, ranked[: count + 10], []
    while wanted := {hit.stored.record.replaced_by or "" for hit in leading} - seen - {""}:
        seen |= wanted
        leading = await _score(lookup, await sql.by_ids(index.db, user, wanted), fusion)
        successors += leading
    return successors


async def _score(lookup: IndexLookup, rows: Collection[sql.StoredRecord], fusion: Fusion) -> list[MemoryCandidate]:
    matches = await lookup.score([stored.n for stored in rows]) if rows else {}
    fuse(list(matches.values()), fusion)
    return [MemoryCandidate(stored, matches[stored.n]) for stored in rows if stored.n in matches]
