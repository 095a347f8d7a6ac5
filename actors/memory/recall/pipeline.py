"""Answers a `recall`: searches, judges the best hits, and gives an account of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from mnemobus.actors.lib.language.answers import AnswerText, missing_concepts
from mnemobus.actors.lib.language.questions import ParsedQuestion, parse_question
from mnemobus.actors.lib.language.words import Word
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.text.terms import has_cjk, terms
from mnemobus.actors.memory.recall.citations import cite, excerpt
from mnemobus.actors.memory.recall.judge import objection_in_dialogue, objection_to
from mnemobus.actors.memory.search.pipeline import Asker, Found, Retriever
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.actors.memory.tasks import Tasks, task_id_of
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.memory import Recall, Recollection

_RUNNERS_UP = 4
_SHOWN_CHARACTERS = 160
_READ_CHARACTERS = 1500
_MAX_PULLS = 6
_FAR_BEHIND = 4.0
_LOOSE_MEANING, _LOOSE_COVERAGE = 1.0, 0.25


@dataclass(frozen=True)
class Account:
    recollection: Recollection
    reason: str
    hits: dict[str, list[dict[str, Any]]]
    """Those kept and those passed over, for the decision graph."""


class Recaller:
    def __init__(self, index: HybridIndex, retriever: Retriever, tasks: Tasks) -> None:
        self._index = index
        self._retriever = retriever
        self._tasks = tasks

    async def recall(self, asker: Asker, query: Recall) -> Account:
        size = query.limit + _RUNNERS_UP
        found = await self._retriever.find(asker, query.text, size + len(query.without))
        # The user's own earlier question is never its answer.
        usable = [
            each for each in found.ranked if each.stored.entry.informs and each.stored.record.id not in query.without
        ]
        candidates = usable[:size]
        objections = await self._judge(found, candidates) if query.strict else _loosely(candidates)
        kept = [each for each, objection in zip(candidates, objections, strict=True) if objection is None][
            : query.limit
        ]
        hits: dict[str, list[dict[str, Any]]] = {"kept": [], "passed_over": []}
        for candidate, objection in zip(candidates, objections, strict=True):
            reason = None if candidate in kept else objection or f"only the best {query.limit} are taken"
            hits["passed_over" if reason else "kept"].append(_shown(candidate, query.text, reason))
        citations = await self._citations(asker.user, kept, query.text)
        reason = f"Kept {len(kept)} of the {len(candidates)} best matches." if candidates else "Memory holds nothing."
        return Account(
            Recollection(citations=citations, notice=found.notice, scores=tuple(round(each.score, 2) for each in kept)),
            f"{reason} {found.notice or ''}".strip(),
            hits,
        )

    async def _judge(self, found: Found, candidates: Sequence[MemoryCandidate]) -> list[str | None]:
        query = found.query
        is_on_day = any(each.is_on_day for each in candidates)
        question = parse_question(query.subject if is_on_day else query.nameless)
        if not query.speakers and (stranger := _stranger(question, found.frequencies, candidates)):
            return [f"nothing in memory mentions {stranger}"] * len(candidates)
        passages = [_passage(each, candidates[0].score, query.text) for each in candidates]
        pulls = [{}] * len(candidates) if query.speakers else await self._pulls(question, candidates, passages)
        own: list[str | None] = []
        for candidate, passage, pull in zip(candidates, passages, pulls, strict=True):
            record = candidate.stored.record
            if is_on_day and not question.concepts:
                own.append(None if candidate.is_on_day else "is from another day")
            elif query.speakers:
                is_theirs = record.speaker in query.speakers or any(name in record.text for name in query.speakers)
                own.append(objection_in_dialogue(question, passage) if is_theirs else "was said by someone else")
            else:
                own.append(
                    objection_to(question, passage, pull) if passage.behind < _FAR_BEHIND else "is far behind the best"
                )
        answers = [candidate for candidate, objection in zip(candidates, own, strict=True) if objection is None]
        return [
            _after_corrections(candidate, objection, answers, question)
            for candidate, objection in zip(candidates, own, strict=True)
        ]

    async def _pulls(
        self, question: ParsedQuestion, candidates: Sequence[MemoryCandidate], passages: Sequence[AnswerText]
    ) -> list[dict[Word, float]]:
        near = [passage for passage in passages[:4] if passage.behind < _FAR_BEHIND and passage.meaning is not None]
        missing = list(dict.fromkeys(word for each in near for word in missing_concepts(question, each)))[:_MAX_PULLS]
        text = question.text
        variants = [text[: word.start] + text[word.end :] for word in missing]
        embedded = await self._index.embedder.queries(variants) if variants else None
        vectors = await self._index.vectors([each.stored.n for each in candidates]) if embedded else {}
        return [
            {
                word: each.match.cosine - float(variant @ vectors[each.stored.n])
                for word, variant in zip(missing, embedded.vectors, strict=True)
            }
            if embedded
            and embedded.model == self._index.model
            and each.match.cosine is not None
            and each.stored.n in vectors
            else {}
            for each in candidates
        ]

    async def _citations(self, user: str, kept: Sequence[MemoryCandidate], question: str) -> tuple[Citation, ...]:
        """A part of a task is cited as the whole task: a title without its result is little use."""
        records = [each.stored.record for each in kept]
        task_ids = [task_id_of(record) for record in records if record.kind == "task"]
        tasks = {task.id: task for task in await self._tasks.by_ids(user, task_ids)} if task_ids else {}
        citations: dict[str, Citation] = {}
        for record in records:
            task = tasks.get(task_id_of(record)) if record.kind == "task" else None
            if task is not None:
                text = "\n".join(filter(None, (task.title, task.description, task.result and f"→ {task.result}")))
                citations.setdefault(task.id, cite(replace(record, id=task.id, text=text, key=None), question))
            else:
                citations[record.id] = cite(record, question)
        return tuple(citations.values())


def _passage(candidate: MemoryCandidate, best_score: float, question: str) -> AnswerText:
    record, prompt = candidate.stored.record, candidate.prompt
    labels = " ".join(filter(None, (record.key, record.category) if record.kind != "task" else ()))
    return AnswerText(
        text=excerpt(record.text, question, _READ_CHARACTERS),
        context=f"{labels.replace('_', ' ').replace('.', ' ')} {prompt.record.text[-300:] if prompt else ''}".strip(),
        meaning=None if candidate.match.cosine is None else candidate.match.meaning,
        behind=best_score - candidate.score,
        is_dated=record.origin == "import",
    )


def _stranger(
    question: ParsedQuestion, frequencies: Mapping[str, int], candidates: Sequence[MemoryCandidate]
) -> str | None:
    """Return a name in the question that no record has. In the other language it could be spelled any way."""
    if has_cjk(question.text) or any(has_cjk(each.stored.record.text) for each in candidates[:3]):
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
    for each in earlier:
        earlier += each.follows
    # A correction answers whatever the corrected record answered, though it may share no word with the question.
    return None if any(each in answers for each in earlier) else objection


def _loosely(candidates: Sequence[MemoryCandidate]) -> list[str | None]:
    """A pattern is mostly the names of tools, so it comes along with the requests that it was learnt from."""
    alike = {each.stored.record.id for each in candidates if _too_unlike(each) is None}
    return [
        None
        if each.stored.record.kind == "pattern" and alike.intersection(each.stored.record.sources)
        else _too_unlike(each)
        for each in candidates
    ]


def _too_unlike(candidate: MemoryCandidate) -> str | None:
    is_like = candidate.match.meaning > _LOOSE_MEANING or candidate.coverage > _LOOSE_COVERAGE
    return None if is_like or candidate.is_on_day or candidate.follows else "too unlike the question"


def _shown(candidate: MemoryCandidate, question: str, reason: str | None) -> dict[str, Any]:
    return {
        "id": candidate.stored.record.id,
        "text": excerpt(candidate.stored.record.text, question, _SHOWN_CHARACTERS),
        "score": round(candidate.score, 2),
        "cosine": None if candidate.match.cosine is None else round(candidate.match.cosine, 2),
        "coverage": round(candidate.coverage, 2),
        "reason": reason,
    }
