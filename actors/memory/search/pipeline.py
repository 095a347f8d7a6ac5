"""Runs a search: candidates from the index, the turns around them, then ranking."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mnemobus.actors.lib.store.index.engine import Condition
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.scores import Fusion, fuse
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.text.terms import has_cjk, terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.search.query_parser import MemoryQuery, parse_query
from mnemobus.actors.memory.search.ranker import TELLING_LAG_DAYS, Asking, MemoryCandidate, rank
from mnemobus.actors.memory.search.superseded import COMPARED, latest_first
from mnemobus.actors.memory.sql import is_statement
from mnemobus.bus import MnemobusError
from mnemobus.schemas.memory import RecordFilter

_CANDIDATES = 35
_WITH_NEIGHBOURS = 20
_IDENTIFIER_ROWS = 20
_LONGEST_QUERY = 4000
_RERANKED = 25
_RERANKER_WEIGHT = 0.4

Rerank = Callable[[str, Sequence[str]], Awaitable[Sequence[float]]]


@dataclass(frozen=True)
class Asker:
    user: str
    now: datetime
    """In the asker's zone."""
    project: str | None = None
    turn: str | None = None


@dataclass(frozen=True)
class Found:
    query: MemoryQuery
    ranked: list[MemoryCandidate] = field(default_factory=list)
    frequencies: dict[str, int] = field(default_factory=dict)
    """How many of the user's records have each query term."""
    notice: str | None = None


class Retriever:
    def __init__(self, index: HybridIndex, fusion: Fusion, rerank: Rerank | None) -> None:
        self._rerank = rerank
        self._index = index
        self._db = index.db
        self._fusion = fusion

    async def find(
        self, asker: Asker, text: str, count: int, where: RecordFilter | None = None, *, summaries: bool = False
    ) -> Found:
        """Return at least the best `count` records, if there are so many, and usually more.

        Summaries only repeat messages, so they are left out unless they are asked for.
        """
        user = asker.user
        query = parse_query(text[:_LONGEST_QUERY], await sql.speakers(self._db, user), asker.now.date())
        allowed = sql.passing(where) if where else None
        dated = await sql.said_on_or_about(self._db, user, query.days, TELLING_LAG_DAYS, allowed) if query.days else []
        # A date that picks out nothing is matched as words.
        words = terms(query.subject if dated else query.nameless) or terms(query.text)
        size = max(_CANDIDATES, count + 10)
        search = await IndexLookup.begin(self._index, user, words, query.as_spoken, 0 if allowed else size)
        if search is None:
            return Found(query)
        numbers = await search.candidates(size, allowed)
        if dated:
            numbers |= await search.among(size // 2, dated)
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
        if not summaries:
            candidates = [each for each in candidates if each.stored.record.kind != "summary"]
        ranked = rank(candidates, Asking(query, search.weights, identifiers, asker.now, asker.project))
        ranked, unranked = await self._reranked(query.text, ranked)
        ranked = await self._with_corrections(search, user, query, ranked, count)
        if allowed:
            ranked = await self._passing(ranked, allowed)
        return Found(query, ranked, search.frequencies, await self._notice(search) or unranked)

    async def _scored(self, search: IndexLookup, rows: Collection[sql.StoredRecord]) -> list[MemoryCandidate]:
        matches = await search.score([stored.n for stored in rows]) if rows else {}
        fuse(list(matches.values()), self._fusion)
        return [MemoryCandidate(stored, matches[stored.n]) for stored in rows if stored.n in matches]

    async def _with_corrections(
        self, search: IndexLookup, user: str, query: MemoryQuery, ranked: list[MemoryCandidate], count: int
    ) -> list[MemoryCandidate]:
        """Bring in the leading hits' successors: "I moved" may share no word with the question."""
        have, leading = {each.stored.record.id for each in ranked}, ranked[: count + 10]
        while wanted := {each.stored.record.replaced_by or "" for each in leading} - have - {""}:
            have |= wanted
            leading = await self._scored(search, await sql.by_ids(self._db, user, wanted))
            ranked = ranked + leading
        statements = [each.stored.n for each in ranked[:COMPARED] if is_statement(each.stored.entry)]
        if len(statements) < 2 and not any(each.stored.record.replaced_by for each in ranked):
            return ranked
        return latest_first(query.text, ranked, await self._index.vectors(statements))

    async def _reranked(self, text: str, ranked: list[MemoryCandidate]) -> tuple[list[MemoryCandidate], str | None]:
        head = [each for each in ranked[:_RERANKED] if not has_cjk(each.stored.record.text[:200])]
        if self._rerank is None or has_cjk(text) or len(head) < 2:
            return ranked, None
        try:
            logits = await self._rerank(text, [with_context(each) for each in head])
        except MnemobusError as error:
            return ranked, f"The hits were not reranked. {error}"
        # The same total, shared out anew, so that they stay comparable with those that were not reranked.
        mean = sum(logits) / len(logits)
        for candidate, logit in zip(head, logits, strict=True):
            candidate.score += _RERANKER_WEIGHT * (logit - mean)
        return sorted(ranked, key=lambda each: each.score, reverse=True), None

    async def _passing(self, ranked: Sequence[MemoryCandidate], allowed: Condition) -> list[MemoryCandidate]:
        # Neighbours and corrections came in from outside the filter, to lend their context.
        passing = await sql.numbers_passing(self._db, [each.stored.n for each in ranked], allowed)
        return [each for each in ranked if each.stored.n in passing]

    async def _notice(self, search: IndexLookup) -> str | None:
        if search.vector is None:
            return f"Searched by keywords only. {self._index.embedder.problem}"
        if self._index.is_filling:
            pending, total = await self._index.progress()
            if pending:
                return f"{pending:,} of {total:,} records are waiting for their vectors, and match by keywords only."
        return None


def with_context(candidate: MemoryCandidate) -> str:
    """Return a record as a reranker should read it: with who said it, and what it replies to."""
    records = [each.record for each in (candidate.prompt, candidate.stored) if each is not None]
    *before, own = [f"{record.speaker}: {record.text}" if record.speaker else record.text for record in records]
    return " ".join([*(text[-200:] for text in before), own[:1000]])
