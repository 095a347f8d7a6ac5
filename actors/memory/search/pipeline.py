"""A search of memory, from its text to ranked records."""

from dataclasses import dataclass, field

from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.search.candidates import find_candidates, find_successors
from mnemobus.actors.memory.search.query_parser import MemoryQuery, SearchScope, parse_query
from mnemobus.actors.memory.search.ranker import MemoryCandidate, rank
from mnemobus.actors.memory.search.reranker import rerank
from mnemobus.actors.memory.search.superseded import as_they_stood, latest_first
from mnemobus.schemas.memory import RecordFilter
from mnemobus.schemas.settings import MemorySettings


@dataclass(frozen=True)
class Ranking:
    query: MemoryQuery
    ranked: list[MemoryCandidate] = field(default_factory=list)
    frequencies: dict[str, int] = field(default_factory=dict)
    """How many of the user's records have each query term."""
    notice: str | None = None


async def search(
    index: HybridIndex,
    settings: MemorySettings,
    scope: SearchScope,
    text: str,
    count: int,
    where: RecordFilter | None = None,
    *,
    summaries: bool = False,
    compares: bool = True,
) -> Ranking:
    """Return at least the best `count` records, if there are so many, and usually more.

    Summaries only repeat messages, so they are left out unless they are asked for. With `compares`, the reader looks
    for a later record that supersedes the best one, though it is not marked so.
    """
    allowed = sql.passing(where) if where else None
    query = parse_query(text, await sql.speakers(index.db, scope.user), scope.now.date())
    lookup, candidates = await find_candidates(index, scope, query, count, allowed, settings.fusion)
    if lookup is None:
        return Ranking(query)
    candidates = [hit for hit in candidates if summaries or hit.stored.record.kind != "summary"]
    ranked = rank(candidates, query, scope, lookup.weights, lookup.frequencies)
    ranked, problem = await rerank(index.embedder, query.text, ranked) if settings.rerank else (ranked, None)
    ranked += await find_successors(index, lookup, scope.user, ranked, count, settings.fusion)
    if scope.as_of is not None:
        ranked = await as_they_stood(index.db, scope.user, ranked, scope.as_of)
    ranked = await latest_first(index, query.text, ranked, compares)
    if allowed:
        # Neighbours and corrections came in from outside the filter, to lend their context.
        passing = await sql.numbers_passing(index.db, [hit.stored.n for hit in ranked], allowed)
        ranked = [hit for hit in ranked if hit.stored.n in passing]
    return Ranking(query, ranked, lookup.frequencies, await _missing_vectors(index, lookup) or problem)


async def _missing_vectors(index: HybridIndex, lookup: IndexLookup) -> str | None:
    if lookup.vector is None:
        return f"Searched by keywords only. {index.embedder.problem}"
    if index.is_filling:
        pending, total = await index.progress()
        if pending:
            return f"{pending:,} of {total:,} records are waiting for their vectors, and match by keywords only."
    return None
