"""Has the English cross-encoder reorder the leading hits."""

from mnemobus.actors.lib.store.embedder_client import EmbeddingClient
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.bus import MnemobusError

_RERANKED = 25
_WEIGHT = 0.4
_SECONDS = 10.0


async def rerank(
    embedder: EmbeddingClient, text: str, ranked: list[MemoryCandidate]
) -> tuple[list[MemoryCandidate], str | None]:
    """Return the new order, and the reason if the reranker failed."""
    head = [hit for hit in ranked[:_RERANKED] if not has_cjk(hit.stored.record.text[:200])]
    if has_cjk(text) or len(head) < 2:
        return ranked, None
    try:
        logits = await embedder.rerank(text, [with_context(hit) for hit in head], _SECONDS)
    except MnemobusError as error:
        return ranked, f"The hits were not reranked. {error}"
    # The same total, shared out anew, so that they stay comparable with those that were not reranked.
    mean = sum(logits) / len(logits)
    for hit, logit in zip(head, logits, strict=True):
        hit.score += _WEIGHT * (logit - mean)
    return sorted(ranked, key=lambda hit: hit.score, reverse=True), None


def with_context(candidate: MemoryCandidate, characters: int = 1000) -> str:
    """Return a record as a reranker should read it: with who said it, and what it replies to."""
    records = [stored.record for stored in (candidate.prompt, candidate.stored) if stored is not None]
    *before, own = [f"{record.speaker}: {record.text}" if record.speaker else record.text for record in records]
    return " ".join([*(text[-200:] for text in before), own[:characters]])
