"""Decides which of a search's hits answer a question. For each it gives an objection, or None."""

from collections.abc import Mapping, Sequence

from mnemobus.actors.lib.language.answers import AnswerText, missing_concepts
from mnemobus.actors.lib.language.questions import ParsedQuestion, parse_question
from mnemobus.actors.lib.language.words import Word
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.text.terms import has_cjk, terms
from mnemobus.actors.memory.recall.citations import excerpt
from mnemobus.actors.memory.recall.objections import objection_in_dialogue, objection_to
from mnemobus.actors.memory.search.pipeline import Ranking
from mnemobus.actors.memory.search.ranker import MemoryCandidate

_READ_CHARACTERS = 1500
_MOST_VARIANTS = 6
_MAX_SCORE_GAP = 4.0
_LOOSE_MEANING, _LOOSE_COVERAGE = 1.0, 0.25


async def judge_strictly(
    index: HybridIndex, ranking: Ranking, candidates: Sequence[MemoryCandidate]
) -> list[str | None]:
    """Pass only what answers the question by itself."""
    query = ranking.query
    is_on_day = any(hit.is_on_day for hit in candidates)
    question = parse_question(query.subject if is_on_day else query.nameless)
    if not query.speakers and (name := _unknown_name(question, ranking.frequencies, candidates)):
        return [f"nothing in memory mentions {name}"] * len(candidates)
    texts = [_answer_text(hit, candidates[0].score, query.text) for hit in candidates]
    gains = [{}] * len(candidates) if query.speakers else await _cosine_gains(index, question, candidates, texts)
    objections: list[str | None] = []
    for hit, text, gain in zip(candidates, texts, gains, strict=True):
        record = hit.stored.record
        if is_on_day and not question.concepts:
            objections.append(None if hit.is_on_day else "is from another day")
        elif query.speakers:
            is_theirs = record.speaker in query.speakers or any(name in record.text for name in query.speakers)
            objections.append(objection_in_dialogue(question, text) if is_theirs else "was said by someone else")
        else:
            is_near = text.behind < _MAX_SCORE_GAP
            objections.append(objection_to(question, text, gain) if is_near else "is far behind the best")
    judged = list(zip(candidates, objections, strict=True))
    answers = [hit for hit, objection in judged if objection is None]
    return [_after_corrections(hit, objection, answers, question) for hit, objection in judged]


def judge_loosely(candidates: Sequence[MemoryCandidate]) -> list[str | None]:
    """Pass whatever a language model could use."""
    alike = {hit.stored.record.id for hit in candidates if _too_unlike(hit) is None}
    # A pattern is mostly the names of tools, so it comes along with the requests that it was learnt from.
    return [
        None if hit.stored.record.kind == "pattern" and alike & {*hit.stored.record.sources} else _too_unlike(hit)
        for hit in candidates
    ]


async def _cosine_gains(
    index: HybridIndex, question: ParsedQuestion, candidates: Sequence[MemoryCandidate], texts: Sequence[AnswerText]
) -> list[dict[Word, float]]:
    """For each hit, how much of its cosine it owes to each word of the question that the leading hits lack."""
    near = [text for text in texts[:4] if text.behind < _MAX_SCORE_GAP and text.meaning is not None]
    missing = list(dict.fromkeys(word for text in near for word in missing_concepts(question, text)))[:_MOST_VARIANTS]
    variants = [question.text[: word.start] + question.text[word.end :] for word in missing]
    embedded = await index.embedder.queries(variants) if variants else None
    if embedded is None or embedded.model != index.model:
        return [{}] * len(candidates)
    vectors = await index.vectors([hit.stored.n for hit in candidates])
    without = list(zip(missing, embedded.vectors, strict=True))
    return [
        {word: hit.match.cosine - float(variant @ vectors[hit.stored.n]) for word, variant in without}
        if hit.match.cosine is not None and hit.stored.n in vectors
        else {}
        for hit in candidates
    ]


def _answer_text(candidate: MemoryCandidate, best_score: float, question: str) -> AnswerText:
    record, prompt = candidate.stored.record, candidate.prompt
    labels = " ".join(filter(None, (record.key, record.category) if record.kind != "task" else ()))
    return AnswerText(
        text=excerpt(record.text, question, _READ_CHARACTERS),
        context=f"{labels.replace('_', ' ').replace('.', ' ')} {prompt.record.text[-300:] if prompt else ''}".strip(),
        meaning=None if candidate.match.cosine is None else candidate.match.meaning,
        behind=best_score - candidate.score,
        is_dated=record.origin == "import",
    )


def _unknown_name(
    question: ParsedQuestion, frequencies: Mapping[str, int], candidates: Sequence[MemoryCandidate]
) -> str | None:
    """Return a name in the question that no record has. In the other language it could be spelled any way."""
    if has_cjk(question.text) or any(has_cjk(hit.stored.record.text) for hit in candidates[:3]):
        return None
    names = [word.text for word in question.concepts if word.word_class == "name" and word.text.istitle()]
    return next((name for name in names if all(frequencies.get(term) == 0 for term in terms(name))), None)


def _after_corrections(
    candidate: MemoryCandidate, objection: str | None, answers: Sequence[MemoryCandidate], question: ParsedQuestion
) -> str | None:
    if question.is_about_the_past:
        return objection
    if candidate.outdated_by is not None:
        return "a later record corrects it"
    earlier = list(candidate.follows)
    for corrected in earlier:
        earlier += corrected.follows
    # A correction answers whatever the corrected record answered, though it may share no word with the question.
    return None if any(corrected in answers for corrected in earlier) else objection


def _too_unlike(candidate: MemoryCandidate) -> str | None:
    is_like = candidate.match.meaning > _LOOSE_MEANING or candidate.coverage > _LOOSE_COVERAGE
    return None if is_like or candidate.is_on_day or candidate.follows else "too unlike the question"
