"""Runs a search: candidates from the index, the turns around them, then ranking."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mnemobus.actors.memory import sql
from mnemobus.actors.memory.ranking import TELLING_LAG_DAYS, Asking, Candidate, rank
from mnemobus.actors.memory.understanding import Query, understand
from mnemobus.actors.store.index import HybridIndex
from mnemobus.actors.store.scoring import Fusion, fuse
from mnemobus.actors.store.search import Condition, Search
from mnemobus.actors.text.terms import terms
from mnemobus.schemas.memory import RecordFilter

_CANDIDATES = 50
_WITH_NEIGHBOURS = 30
_IDENTIFIER_ROWS = 20
_LONGEST_QUERY = 4000


@dataclass(frozen=True)
class Asker:
    user: str
    now: datetime
    """In the asker's zone."""
    project: str | None = None
    turn: str | None = None


@dataclass(frozen=True)
class Found:
    query: Query
    ranked: list[Candidate] = field(default_factory=list)
    frequencies: dict[str, int] = field(default_factory=dict)
    """How many of the user's records have each query term."""
    notice: str | None = None


class Retriever:
    def __init__(self, index: HybridIndex, fusion: Fusion) -> None:
        self._index = index
        self._db = index.db
        self._fusion = fusion

    async def find(self, asker: Asker, text: str, count: int, where: RecordFilter | None = None) -> Found:
        """Return at least the best `count` records, if there are so many, and usually more."""
        user = asker.user
        query = understand(text[:_LONGEST_QUERY], await sql.speakers(self._db, user), asker.now.date())
        allowed = sql.passing(where) if where else None
        dated = sql.said_on_or_about(user, query.days, TELLING_LAG_DAYS, allowed) if query.days else None
        if dated and not await sql.select(self._db, user, f"{dated.sql} LIMIT 1", *dated.parameters):
            dated = None
        # A date that picks out nothing is matched as words.
        words = terms(query.subject if dated else query.nameless) or terms(query.text)
        search = await Search.begin(self._index, user, words, query.as_spoken)
        if search is None:
            return Found(query)
        size = max(_CANDIDATES, count + 10)
        numbers = await search.candidates(size, allowed)
        if dated:
            numbers |= await search.candidates(size // 2, dated)
        candidates = await self._scored(search, await sql.by_numbers(self._db, numbers))
        centres = sorted(candidates, key=lambda each: each.match.relevance, reverse=True)[:_WITH_NEIGHBOURS]
        if places := [each.stored.n for each in centres if each.stored.position]:
            candidates += await self._scored(search, await sql.around(self._db, places, numbers, 2))
            fuse([each.match for each in candidates], self._fusion)
        identifiers = frozenset(
            term
            for term, rows in search.frequencies.items()
            if 0 < rows <= _IDENTIFIER_ROWS and len(term) > 3 and any(map(str.isdigit, term)) and not query.days
        )
        candidates = [each for each in candidates if asker.turn is None or each.stored.entry.turn != asker.turn]
        ranked = rank(candidates, Asking(query, search.weights, identifiers, asker.now, asker.project))
        ranked = await self._with_corrections(search, user, ranked, count)
        if allowed:
            ranked = await self._passing(ranked, allowed)
        return Found(query, ranked, search.frequencies, await self._notice(search))

    async def _scored(self, search: Search, rows: Collection[sql.Stored]) -> list[Candidate]:
        matches = await search.score([stored.n for stored in rows]) if rows else {}
        fuse(list(matches.values()), self._fusion)
        return [Candidate(stored, matches[stored.n]) for stored in rows if stored.n in matches]

    async def _with_corrections(
        self, search: Search, user: str, ranked: list[Candidate], count: int
    ) -> list[Candidate]:
        """Put each correction just above what it replaces: "I moved" may share no word with the question."""
        by_id = {each.stored.record.id: each for each in ranked}
        outdated = [each for each in ranked[: count + 10] if each.stored.record.replaced_by]
        for old in outdated:
            successor = old.stored.record.replaced_by or ""
            if successor not in by_id:
                for found in await self._scored(search, await sql.by_ids(self._db, user, [successor])):
                    by_id[successor] = found
                    found.score = old.score - 1
            if (new := by_id.get(successor)) and new.score <= old.score:
                new.score = old.score + 0.01
                if new.stored.record.replaced_by:
                    outdated.append(new)
        return sorted(by_id.values(), key=lambda each: each.score, reverse=True) if outdated else ranked

    async def _passing(self, ranked: Sequence[Candidate], allowed: Condition) -> list[Candidate]:
        # Neighbours and corrections came in from outside the filter, to lend their context.
        passing = await sql.numbers_passing(self._db, [each.stored.n for each in ranked], allowed)
        return [each for each in ranked if each.stored.n in passing]

    async def _notice(self, search: Search) -> str | None:
        if search.vector is None:
            return f"Searched by keywords only, because the embedder is not answering. {self._index.embedder.problem}"
        if self._index.is_filling:
            pending, total = await self._index.progress()
            if pending:
                return f"{pending:,} of {total:,} records are waiting for their vectors, and match by keywords only."
        return None
