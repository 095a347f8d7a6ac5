"""Puts a correction above what it corrects. The question helps: it says which subject is meant."""

from collections.abc import Mapping, Sequence

from mnemobus.actors.lib.language.answers import AnswerText, contradiction
from mnemobus.actors.lib.language.contrasts import has_word
from mnemobus.actors.lib.language.corrections import POSSIBLE, claims_in, confidence, is_worth_weighing
from mnemobus.actors.lib.language.questions import parse_question
from mnemobus.actors.lib.language.words import content_words
from mnemobus.actors.lib.store.index.signatures import Vector
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.actors.memory.sql import is_statement

_COMPARED = 6
"""Only the leading hits are compared with each other."""


def rows_to_compare(ranked: Sequence[MemoryCandidate]) -> list[int]:
    """Return the rows whose vectors `latest_first` needs."""
    statements = [hit.stored.n for hit in ranked[:_COMPARED] if is_statement(hit.stored.entry)]
    return statements if len(statements) > 1 else []


def latest_first(query: str, ranked: Sequence[MemoryCandidate], vectors: Mapping[int, Vector]) -> list[MemoryCandidate]:
    """`ranked` must hold the successors of its leading hits. Sets their scores, and returns it in the new order."""
    if not rows_to_compare(ranked) and not any(hit.stored.record.replaced_by for hit in ranked):
        return list(ranked)
    question = parse_question(query)
    by_id = {hit.stored.record.id: hit for hit in ranked}
    leading = [hit for hit in ranked[:_COMPARED] if is_statement(hit.stored.entry)]

    def fits(candidate: MemoryCandidate) -> bool:
        return contradiction(question, AnswerText(candidate.stored.record.text)) is None

    def may_correct(old: MemoryCandidate, new: MemoryCandidate) -> bool:
        if (new.stored.record.time, new.stored.n) <= (old.stored.record.time, old.stored.n):
            return False
        pair = [vectors[hit.stored.n] for hit in (old, new) if hit.stored.n in vectors]
        cosine = float(pair[0] @ pair[1]) if len(pair) == 2 else None
        claims, later = claims_in(old.stored.record.text), new.stored.record.text
        # Of a record that says several things, only the one that is asked about.
        earlier = max(claims, key=lambda claim: sum(has_word(claim, concept) for concept in question.concepts))
        cosine = cosine if len(claims) == 1 else None
        if not is_worth_weighing(later, cosine) or confidence(earlier, later, cosine) <= POSSIBLE:
            return False
        # A query that has the old value itself is looking for that record.
        seeks_old = any(has_word(query, value) and not has_word(later, value) for value in content_words(earlier)[-1:])
        return fits(new) and not (seeks_old and question.shape is None)

    waiting = [hit for hit in ranked if hit.stored.record.replaced_by] + leading[:1]
    for old in waiting:
        new = by_id.get(old.stored.record.replaced_by or "")
        if new is not None and (fits(new) or not fits(old)):
            old.outdated_by = new
        elif leading and old is leading[0] and not (question.is_about_the_past or old.is_on_day):
            new = next((hit for hit in leading[1:] if may_correct(old, hit)), None)
        else:
            continue
        if new is not None:
            new.follows.append(old)
            if new.score <= old.score and not question.is_about_the_past:
                new.score = old.score + 0.01
                waiting += [new] * bool(new.stored.record.replaced_by)
    return sorted(ranked, key=lambda hit: hit.score, reverse=True)
