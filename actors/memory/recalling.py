"""Answers a `recall`: searches, judges the best hits, and gives an account of both."""

from typing import Any

from mnemobus.actors.memory.answering import Verdict, judge
from mnemobus.actors.memory.citing import cite, excerpt
from mnemobus.actors.memory.retrieval import Asker, Retriever
from mnemobus.actors.store.index import HybridIndex
from mnemobus.schemas.memory import Recall, Recollection

_RUNNERS_UP = 4
_SHOWN_CHARACTERS = 160


class Recaller:
    def __init__(self, index: HybridIndex, retriever: Retriever) -> None:
        self._index = index
        self._retriever = retriever

    async def recall(self, asker: Asker, query: Recall) -> tuple[Recollection, str, dict[str, Any]]:
        """Return what was kept, the reason in a sentence, and the hits kept and passed over."""
        found = await self._retriever.find(asker, query.text, query.limit + _RUNNERS_UP + len(query.without))
        candidates = [
            each for each in found.ranked if each.stored.record.id not in query.without and each.stored.entry.informs
        ]
        verdicts = judge(found, candidates[: query.limit + _RUNNERS_UP], query.strict)
        kept = [each for each in verdicts if each.objection is None][: query.limit]
        passed_over = [each for each in verdicts if each not in kept]
        account = {
            "kept": [_shown(each, query.text) for each in kept],
            "passed_over": [_shown(each, query.text) for each in passed_over],
        }
        citations = tuple(cite(each.candidate.stored.record, query.text) for each in kept)
        return Recollection(citations=citations, notice=found.notice), f"Kept {len(kept)}.", account


def _shown(verdict: Verdict, question: str) -> dict[str, Any]:
    candidate = verdict.candidate
    return {
        "id": candidate.stored.record.id,
        "text": excerpt(candidate.stored.record.text, question, _SHOWN_CHARACTERS),
        "score": round(candidate.score, 2),
        "cosine": None if candidate.match.cosine is None else round(candidate.match.cosine, 2),
        "coverage": round(candidate.coverage, 2),
        "reason": verdict.objection,
    }
