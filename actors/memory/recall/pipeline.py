"""A `recall`, from a question to the citations that answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory.recall.citations import cite_all, excerpt
from mnemobus.actors.memory.recall.judge import judge_loosely, judge_strictly
from mnemobus.actors.memory.search.pipeline import search
from mnemobus.actors.memory.search.query_parser import SearchScope
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.schemas.memory import Recall, Recollection
from mnemobus.schemas.settings import MemorySettings

_RUNNERS_UP = 4
_SHOWN_CHARACTERS = 160


@dataclass(frozen=True)
class Recalled:
    recollection: Recollection
    reason: str
    hits: dict[str, list[dict[str, Any]]]
    """Those kept and those passed over, for the decision graph."""


async def recall(index: HybridIndex, settings: MemorySettings, scope: SearchScope, query: Recall) -> Recalled:
    size = query.limit + _RUNNERS_UP
    ranking = await search(index, settings, scope, query.text, size + len(query.without))
    # The user's own earlier question is never its answer.
    usable = [hit for hit in ranking.ranked if hit.stored.entry.informs and hit.stored.record.id not in query.without]
    candidates = usable[:size]
    objections = await judge_strictly(index, ranking, candidates) if query.strict else judge_loosely(candidates)
    judged = dict(zip(candidates, objections, strict=True))
    kept = [hit for hit in candidates if judged[hit] is None][: query.limit]
    citations = await cite_all(index.db, scope.user, [hit.stored.record for hit in kept], query.text)
    scores = tuple(round(hit.score, 2) for hit in kept)
    return _explain(query, judged, kept, Recollection(citations=citations, notice=ranking.notice, scores=scores))


def _explain(
    query: Recall, judged: Mapping[MemoryCandidate, str | None], kept: Sequence[MemoryCandidate], found: Recollection
) -> Recalled:
    hits: dict[str, list[dict[str, Any]]] = {"kept": [], "passed_over": []}
    for hit, objection in judged.items():
        reason = None if hit in kept else objection or f"only the best {query.limit} are taken"
        hits["passed_over" if reason else "kept"].append(_describe_hit(hit, query.text, reason))
    summary = f"Kept {len(kept)} of the {len(judged)} best matches." if judged else "Memory holds nothing."
    return Recalled(found, f"{summary} {found.notice or ''}".strip(), hits)


def _describe_hit(candidate: MemoryCandidate, question: str, reason: str | None) -> dict[str, Any]:
    return {
        "id": candidate.stored.record.id,
        "text": excerpt(candidate.stored.record.text, question, _SHOWN_CHARACTERS),
        "score": round(candidate.score, 2),
        "cosine": None if candidate.match.cosine is None else round(candidate.match.cosine, 2),
        "coverage": round(candidate.coverage, 2),
        "reason": reason,
    }
