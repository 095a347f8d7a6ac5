"""Decides which of a search's hits answer a question, and with which of their words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.language.words import words
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.evidence import confidence, features, in_context, is_of_a_relative, other_number
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory.excerpts import excerpt
from mnemobus.actors.memory.search.pipeline import Ranking
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.actors.memory.search.reranker import with_context

WEIGHTS = {
    "bias": -3.19,
    "answers": 0.69,
    "cosine": 5.64,
    "across": -0.96,
    "lacking": -0.68,
    "other_name": -0.8,
    "other_person": -0.09,
    "about_relative": -0.01,
    "form": 1.58,
}
"""A logistic model, fitted by `benchmarks.training.decisions`."""
THRESHOLD = 0.3
"""Half of the questions that it was fitted on have near misses only. In use, far fewer do."""
_SHORT_TEXT = 160
_SENTENCES = 3
_READ_CHARACTERS = 400
_IN_DIALOGUE = 3.0
"""A named person's talk answers in passing, so the reader's odds for it are raised by this much."""
_LOOSE_MEANING, _LOOSE_COVERAGE = 1.0, 0.25


@dataclass(eq=False)
class Verdict:
    hit: MemoryCandidate
    text: str
    """The part of the record that was judged."""
    confidence: float = 0.0
    objection: str | None = None
    """Why it is no answer."""


async def judge(
    reader: ReaderClient, ranking: Ranking, question: str, follows: Sequence[str], hits: Sequence[MemoryCandidate]
) -> list[Verdict] | None:
    """Return a verdict for each hit, or None if there is no reader."""
    query = ranking.query
    if query.speakers or all(hit.stored.record.speaker for hit in hits[:3]):
        return await _judge_dialogue(reader, ranking, hits)
    parts = [Verdict(hit, text) for hit in hits for text in _parts_to_read(hit.stored.record.text, query.text)]
    # The record says "today" where the question says "yesterday", and the search has matched the two.
    asked = [
        query.subject if part.hit.is_on_day and terms(query.subject) and not follows else question for part in parts
    ]
    pairs = [(" → ".join([*follows, own]), _with_labels(part)) for own, part in zip(asked, parts, strict=True)]
    scores = await reader.score("answers", pairs)
    if scores is None:
        return None
    # A first fact that answers by itself would lend its score to each fact that is read after it.
    answering = {part.text for part, score in zip(parts, scores, strict=True) if score > 0}
    leaning = [place for place, part in enumerate(parts) if part.hit.first_fact in answering - {part.text}]
    alone = await reader.score("answers", [(pairs[place][0], parts[place].text) for place in leaning]) or ()
    for place, score in zip(leaning, alone, strict=False):
        scores[place] = min(scores[place], score)
    for part, own, (_, text), score in zip(parts, asked, pairs, scores, strict=True):
        evidence = {"answers": score, "cosine": part.hit.match.cosine or 0.3, **features(own, text)}
        part.confidence = confidence(WEIGHTS, evidence)
        if number := other_number(question, f"{_with_labels(part)} {part.hit.stored.record.text}"):
            part.objection = f"does not mention {number}"
        elif not follows and is_of_a_relative(part.text, _with_labels(part), unlike=question):
            part.objection = "is about someone else"
        elif query.days and part.hit.stored.entry.about and not part.hit.is_on_day:
            part.objection = "is about another day"
        elif part.confidence < THRESHOLD:
            part.objection = "does not answer it"
    best = {part.hit: part for part in sorted(parts, key=lambda part: (not part.objection, part.confidence))}
    return [best[hit] for hit in hits]


async def _judge_dialogue(
    reader: ReaderClient, ranking: Ranking, hits: Sequence[MemoryCandidate]
) -> list[Verdict] | None:
    query = ranking.query
    verdicts = [Verdict(hit, excerpt(hit.stored.record.text, query.text, _READ_CHARACTERS)) for hit in hits]
    if not query.speakers and (name := _unknown_name(ranking)):
        return [Verdict(verdict.hit, verdict.text, 0.0, f"nothing in memory mentions {name}") for verdict in verdicts]
    scores = await reader.score("relevance", [(query.text, with_context(hit, _READ_CHARACTERS)) for hit in hits])
    if scores is None:
        return None
    for verdict, score in zip(verdicts, scores, strict=True):
        record = verdict.hit.stored.record
        odds = score + _IN_DIALOGUE * bool(query.speakers) - (hits[0].score - verdict.hit.score)
        verdict.confidence = 1 / (1 + math.exp(-odds / 2))
        is_theirs = record.speaker in query.speakers or any(name in record.text for name in query.speakers)
        if query.speakers and not is_theirs:
            verdict.objection = "was said by someone else"
        elif odds < 0:
            verdict.objection = "does not answer it"
    return verdicts


def _parts_to_read(text: str, question: str) -> list[str]:
    """Return a short text whole, and of a long one the sentences that share most words with the question."""
    if len(text) <= _SHORT_TEXT or len(parts := sentences(text[:20_000])) < 2:
        return [excerpt(text, question, _READ_CHARACTERS)]
    wanted = set(terms(question))
    best = sorted(parts, key=lambda part: -len(wanted.intersection(terms(part))))[:_SENTENCES]
    return [excerpt(part, question, _READ_CHARACTERS) for part in best]


def _with_labels(verdict: Verdict) -> str:
    """A key such as "editor", an earlier fact, or the question before may be all that names its subject."""
    record, prompt = verdict.hit.stored.record, verdict.hit.prompt
    if record.key and record.kind != "task":
        return f"{re.sub('[_.]', ' ', record.key)}: {verdict.text}"
    if verdict.hit.first_fact not in (None, record.text):
        return in_context(verdict.hit.first_fact or "", verdict.text)
    asks = prompt is not None and prompt.record.text.rstrip().endswith(("?", "？"))
    return f"{prompt.record.text[-120:]} {verdict.text}" if prompt and asks else verdict.text


def _unknown_name(ranking: Ranking) -> str | None:
    """Return a name in the question that no record has."""
    names = [word.text for word in words(ranking.query.subject) if word.word_class == "name" and word.text.istitle()]
    return next((name for name in names if all(ranking.frequencies.get(term) == 0 for term in terms(name))), None)


def judge_loosely(hits: Sequence[MemoryCandidate], question: str) -> list[Verdict]:
    """Pass whatever a language model could use, with no reader."""
    alike = {hit.stored.record.id for hit in hits if _is_alike(hit)}
    # The other facts of a message come along with the one that was found.
    messages = {hit.stored.entry.event for hit in hits if hit.first_fact and _is_alike(hit)}
    alike |= {hit.stored.record.id for hit in hits if hit.stored.entry.event in messages}
    verdicts = [Verdict(hit, excerpt(hit.stored.record.text, question)) for hit in hits]
    for verdict in verdicts:
        record = verdict.hit.stored.record
        # A pattern is mostly the names of tools, so it comes along with the requests that it was learnt from.
        if record.id not in alike and not (record.kind == "pattern" and alike.intersection(record.sources)):
            verdict.objection = "too unlike the question"
    return verdicts


def _is_alike(hit: MemoryCandidate) -> bool:
    return hit.match.meaning > _LOOSE_MEANING or hit.coverage > _LOOSE_COVERAGE or hit.is_on_day or bool(hit.follows)
