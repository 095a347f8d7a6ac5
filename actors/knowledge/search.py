"""Sends a query to the sources that fit it, side by side, each with a deadline."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence

import anyio
import numpy as np
from msgspec.structs import replace

from mnemobus.actors.knowledge import sql
from mnemobus.actors.knowledge.ingest.indexer import Indexer
from mnemobus.actors.knowledge.live_sources import SourceFailed, call_api, query_database
from mnemobus.actors.knowledge.query_parser import KnowledgeQuery
from mnemobus.actors.knowledge.ranker import Evidence, merge, rank, within_limits
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.bus import Bus, MnemobusError
from mnemobus.schemas.embedding import Rerank
from mnemobus.schemas.knowledge import Findings, Passage, SearchKnowledge, SourceReport
from mnemobus.schemas.settings import Source

_CANDIDATES = 40
_CACHED_SEARCHES = 128
_RERANKED = 25
_RERANKER_WEIGHT = 0.6


class Searcher:
    def __init__(self, bus: Bus, indexer: Indexer) -> None:
        sources = bus.settings.knowledge.all_sources()
        self.sources = {name: source for name, source in sources.items() if source.kind != "tools"}
        self._bus = bus
        self._indexer = indexer
        self._cache: OrderedDict[tuple[str, str, int], list[Passage]] = OrderedDict()
        self._cached_version = 0

    async def search(self, request: SearchKnowledge, query: KnowledgeQuery, user: str) -> Findings:
        hits: list[Passage] = []
        reports: dict[str, SourceReport] = {}

        async def consult(name: str, source: Source) -> None:
            began, found, problem, cached = anyio.current_time(), list[Passage](), None, False
            try:
                with anyio.fail_after(source.timeout_seconds):
                    if source.kind in ("database", "api"):
                        found = await (query_database if source.kind == "database" else call_api)(name, source, query)
                    else:
                        owner = sql.owner_of("" if source.paths else user, name)
                        found, cached, problem = await self._search_index(owner, source, query, request.k)
            except TimeoutError:
                problem = f"It missed its deadline of {source.timeout_seconds:g} s, and was left out."
            except SourceFailed as failure:
                problem = str(failure)
            found = within_limits(found, source) if request.for_prompt else found
            hits.extend(found)
            scores = tuple(hit.relevance for hit in found[: request.k])
            reports[name] = SourceReport(
                name=name, milliseconds=_since(began), scores=scores, problem=problem, cached=cached
            )

        async with anyio.create_task_group() as tasks:
            for name, source in self.sources.items():
                if name in request.only or (not request.only and query.fits(source)):
                    tasks.start_soon(consult, name, source)
        hits.sort(key=lambda hit: (-hit.score, hit.id))
        if self._bus.settings.knowledge.rerank and not has_cjk(query.text) and len(hits) > 1:
            reports["reranker"] = await self._rerank(query.text, hits)
        candidates = hits[: 2 * request.k + 20] + [hit for hit in hits if "/" not in hit.source]
        best = tuple(merge(candidates, self.sources, request.for_prompt)[: request.k])
        return Findings(hits=best, sources=tuple(reports.values()), query_type=query.type, keywords=query.keywords)

    async def _search_index(
        self, owner: str, source: Source, query: KnowledgeQuery, k: int
    ) -> tuple[list[Passage], bool, str | None]:
        """Return the hits, whether they were cached, and why they may be weaker than usual."""
        db = self._indexer.db
        key, version = (owner, query.text, max(_CANDIDATES, k + 10)), db.version
        if version != self._cached_version:
            self.clear_cache()
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key], True, None
        evidence, has_vectors = await self._evidence(owner, query, key[2])
        found = rank(await sql.passages(db, evidence), evidence, source, query) if evidence else []
        if not has_vectors:
            return found, False, f"Searched by keywords only. {self._indexer.meanings.embedder.problem}"
        if not db.is_shared and version == self._cached_version == db.version:
            self._cache[key] = found
            if len(self._cache) > _CACHED_SEARCHES:
                self._cache.popitem(last=False)
        return found, False, None

    def clear_cache(self) -> None:
        self._cache.clear()
        self._cached_version = self._indexer.db.version

    async def _evidence(self, owner: str, query: KnowledgeQuery, count: int) -> tuple[dict[int, Evidence], bool]:
        indexer = self._indexer
        words = await IndexLookup.begin(indexer.words, owner, query.terms, None, count)
        meanings = await IndexLookup.begin(indexer.meanings, owner, (), query.text) if words else None
        if words is None or meanings is None:
            return {}, True
        numbers = {
            *await words.candidates(count),
            *await sql.chunks_holding(indexer.db, await meanings.nearest(count + count // 2)),
        }
        cosines = await self._cosines(meanings, numbers) if meanings.vector is not None else {}
        matches, stored = await words.score(numbers), await words.terms_of(numbers)
        evidence = {}
        for n, match in sorted(matches.items()):
            meaning = meanings.deviations(cosines[n]) if n in cosines else 0.0
            evidence[n] = Evidence(match.keywords, cosines.get(n), meaning, stored.get(n, ()))
        return evidence, meanings.vector is not None

    async def _cosines(self, meanings: IndexLookup, chunks: set[int]) -> dict[int, float]:
        """Half comes from a chunk's nearest piece, and half from all of them together."""
        assert meanings.vector is not None
        pieces = await sql.pieces_in(self._indexer.db, chunks)
        by_chunk = defaultdict(list)
        for piece, vector in (await self._indexer.meanings.vectors(pieces)).items():
            by_chunk[pieces[piece]].append(vector)
        cosines = {}
        for chunk, vectors in by_chunk.items():
            stacked = np.array(vectors)
            by_piece = stacked @ meanings.vector
            cosines[chunk] = float(by_piece.max() + by_piece.sum() / np.linalg.norm(stacked.sum(axis=0))) / 2
        return cosines

    async def _rerank(self, text: str, hits: list[Passage]) -> SourceReport:
        """Changes the scores of the leading hits, in place."""
        began, seconds = anyio.current_time(), self._bus.settings.knowledge.rerank_seconds
        head = [at for at, hit in enumerate(hits[:_RERANKED]) if not has_cjk(hit.text[:200])]
        request = Rerank(query=text, passages=tuple(hits[at].text for at in head))
        try:
            logits: Sequence[float] = await self._bus.ask(request, timeout=seconds) if head else ()
        except MnemobusError as error:
            return SourceReport(name="reranker", milliseconds=_since(began), problem=f"It was left out. {error}")
        for at, logit in zip(head, logits, strict=True):
            hits[at] = replace(hits[at], score=round(hits[at].score + _RERANKER_WEIGHT * (logit - min(logits)), 3))
        return SourceReport(name="reranker", milliseconds=_since(began))


def _since(began: float) -> float:
    return round((anyio.current_time() - began) * 1000, 1)
