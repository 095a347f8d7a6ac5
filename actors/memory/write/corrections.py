"""Finds the earlier fact that a new one supersedes, and the one that a "no, I meant…" amends."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from mnemobus.actors.lib.language.words import content_words
from mnemobus.actors.lib.reader.client import Comparison
from mnemobus.actors.lib.reader.evidence import differ_in_subject, is_of_a_relative
from mnemobus.actors.lib.reader.interpretation import split_facts
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.scores import fuse
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.store.index.signatures import Vector
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.reach import is_of_another_repository
from mnemobus.actors.memory.sql import StoredRecord, is_statement
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import HistoryRecord
from mnemobus.schemas.memory import FACT_KINDS, RecordFilter

_COMPARED = 5
_SURE = 0.7
"""A wrong retirement hides a true fact. Below this both stand, and a question settles it."""
_IN_CONTEXT = 0.3
"""The whole messages must not disagree: "89 a month" is no news of "112 a month" without their subjects."""
_LIKELY = 0.5
_SAME_SUBJECT, _FOR_A_SHARED_TERM = 0.33, 0.1
"""The least cosine. By itself the reader takes any terse note for a new value, as it must in "sorry, 5433"."""
_RULES_COMPARED = 8
_WORDS_OF_A_STATEMENT = 4
_LATELY = timedelta(minutes=15)


async def compare_with_held(
    index: HybridIndex, user: str, text: str, vector: Vector | str | None
) -> list[tuple[StoredRecord, Comparison]]:
    """Return the standing statements that are on a text's subject, each with what the text would do to it."""
    lookup = await IndexLookup.begin(index, user, terms(text), vector)
    if lookup is None:
        return []
    matches = await lookup.score(await lookup.candidates(2 * _COMPARED))
    fuse(list(matches.values()), "zscore")
    held = [
        stored for stored in await sql.by_numbers(index.db, matches) if _stands(stored) and stored.record.text != text
    ]
    held = [stored for stored in held if _is_on_subject(matches[stored.n].cosine, matches[stored.n].matched)]
    nearest = sorted(held, key=lambda stored: -matches[stored.n].relevance)[:_COMPARED]
    compared = await index.embedder.reader.compare([(stored.record.text, text) for stored in nearest])
    return list(zip(nearest, compared or (), strict=False))


def _is_on_subject(cosine: float | None, shared_terms: Iterable[str]) -> bool:
    shares_a_term = any(len(term) > 1 for term in shared_terms)
    return cosine is None or cosine + _FOR_A_SHARED_TERM * shares_a_term >= _SAME_SUBJECT


async def link_correction(index: HybridIndex, user: str, later: StoredRecord) -> None:
    """Mark at most one record as replaced. It stays searchable, below its correction."""
    record = later.record
    if not is_statement(later.entry) or record.key or await sql.predecessors(index.db, user, [record.id]):
        return
    compared = await compare_with_held(index, user, record.text, (await index.vectors([later.n])).get(later.n))
    superseded = [
        earlier
        for earlier, comparison in compared
        if comparison.supersedes > _SURE
        and earlier.order < later.order
        and earlier.entry.event != later.entry.event
        and (earlier.record.kind != "rule" or earlier.record.project == record.project)
        and not is_of_another_repository(earlier.record, record)
        and not differ_in_subject(earlier.record.text, record.text)
    ]
    contexts = await sql.messages_of(index.db, user, [later, *superseded])
    if contexts:
        pairs = [(contexts.get(old.n, old.record.text), contexts.get(later.n, record.text)) for old in superseded]
        again = await index.embedder.reader.compare(pairs) or ()
        superseded = [
            old
            for old, pair, own in zip(superseded, pairs, again, strict=False)
            if own.supersedes > _IN_CONTEXT and not is_of_a_relative(record.text, pair[1], unlike=pair[0])
        ]
    # With several, it is not clear which is meant.
    if len(superseded) != 1:
        return
    [earlier] = superseded
    classified = await index.embedder.reader.classify([earlier.record.text])
    # Whatever else it says would be marked as replaced too.
    if classified and len(split_facts(earlier.record.text, classified[0].spans)) == 1:
        async with index.db.transaction() as writer:
            # It may have been forgotten in the meantime.
            if await sql.by_numbers(writer, [later.n]):
                await sql.set_successor(writer, [(earlier.n, record.id)])


async def link_rule(index: HybridIndex, user: str, later: StoredRecord) -> None:
    """Mark the rule on the same matter as replaced. It takes less than a fact, as no question settles it later."""
    record = later.record
    rules = await sql.standing_rules(index.db, user, record.project)
    rivals = [old for old in rules if record.project in (None, old.record.project) and old.order < later.order]
    rivals = [old for old in rivals if old.entry.event != later.entry.event]
    vectors = await index.vectors([stored.n for stored in (later, *rivals)])
    if later.n in vectors:
        cosines = {n: float(vector @ vectors[later.n]) for n, vector in vectors.items()}
        shared = {old.n: set(terms(old.record.text)).intersection(terms(record.text)) for old in rivals}
        rivals = [old for old in rivals if _is_on_subject(cosines.get(old.n), shared[old.n])]
        rivals.sort(key=lambda old: -cosines.get(old.n, 0.0))
    compared = await index.embedder.reader.compare([(old.record.text, record.text) for old in rivals[:_RULES_COMPARED]])
    odds = {old.n: own.supersedes for old, own in zip(rivals, compared or (), strict=False)}
    if odds and odds[best := max(odds, key=odds.__getitem__)] > _LIKELY:
        async with index.db.transaction() as writer:
            if await sql.by_numbers(writer, [later.n]) and not await sql.predecessors(writer, user, [record.id]):
                await sql.set_successor(writer, [(best, record.id)])
    elif record.origin != "capture":
        await link_correction(index, user, later)


async def was_contradicted(index: HybridIndex, user: str, held: StoredRecord) -> bool:
    """Tell whether a later statement may give another value, so that to say this one again is to go back to it."""
    if not is_statement(held.entry):
        return False
    compared = await compare_with_held(index, user, held.record.text, (await index.vectors([held.n])).get(held.n))
    return any(other.order > held.order and comparison.supersedes > _LIKELY for other, comparison in compared)


async def amend(
    index: HybridIndex, envelope: Envelope, now: datetime, correction: str, history: Sequence[HistoryRecord]
) -> tuple[StoredRecord, str] | None:
    """Return the fact just discussed, and its text with the new value in place of the old.

    None if the correction fits no such fact, or names the subject of another.
    """
    targets = [stored for stored in await _just_discussed(index.db, envelope, now, history) if _stands(stored)]
    if states_by_itself(correction):
        held = await compare_with_held(index, envelope.user, correction, correction)
        named = [stored.n for stored, comparison in held if comparison.supersedes > _LIKELY]
        if named and {stored.n for stored in targets}.isdisjoint(named):
            return None
    compared = await index.embedder.reader.compare([(stored.record.text, correction) for stored in targets])
    for stored, comparison in sorted(zip(targets, compared or (), strict=False), key=lambda pair: -pair[1].supersedes):
        if comparison.supersedes > _LIKELY and comparison.old_values and comparison.new_values:
            new = comparison.new_values[-1]
            old = _most_like(correction[slice(*new)], stored.record.text, comparison.old_values)
            text = with_new_value(stored.record.text, old, correction, new)
            return (stored, text) if text != stored.record.text else None
    return None


def states_by_itself(correction: str) -> bool:
    """Tell whether it has words enough for a subject beside its value."""
    return len(content_words(correction[:500])) >= _WORDS_OF_A_STATEMENT


def _most_like(value: str, fact: str, spans: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """A number takes the place of a number, and a word that of a word."""
    alike = [span for span in spans if bool(re.search(r"\d", fact[slice(*span)])) == bool(re.search(r"\d", value))]
    return max(alike or spans, key=lambda span: span[1] - span[0])


def with_new_value(fact: str, old: tuple[int, int], correction: str, new: tuple[int, int]) -> str:
    (start, end), value = _whole_words(fact, old), correction[slice(*_whole_words(correction, new))]
    return fact[:start] + value + fact[end:]


def _whole_words(text: str, span: tuple[int, int]) -> tuple[int, int]:
    """Widen a span that starts or ends inside a word such as lin-dev or 10.2.0.14."""
    start, end = span
    for word in re.finditer(r"\w+(?:[-.:/@]\w+)*", text, re.ASCII):
        if word.start() < span[1] and span[0] < word.end():
            start, end = min(start, word.start()), max(end, word.end())
    return start, end


async def _just_discussed(
    db: Connection, envelope: Envelope, now: datetime, history: Sequence[HistoryRecord]
) -> list[StoredRecord]:
    if not history:
        # Each `ask` is a session of its own.
        recent = sql.passing(RecordFilter(kinds=FACT_KINDS, project=envelope.project, since=now - _LATELY))
        latest = await sql.listed(db, envelope.user, recent, None, 2)
        # After a crash, the correction's own fact may be there already.
        return [stored for stored in latest if stored.entry.event != envelope.id][:1]
    # A language model's sources are all that it was shown, and not what it spoke of.
    quoted = [source for reply in history[-1:] if reply.metadata.get("format") == "text" for source in reply.sources]
    said = [record.id for record in history[-2:] if record.role == "user"]
    found = [*await sql.by_ids(db, envelope.user, quoted), *await sql.of_turns(db, envelope.user, said)]
    return list({stored.n: stored for stored in found if stored.entry.searchable}.values())


def _stands(stored: StoredRecord) -> bool:
    is_request = stored.record.kind == "message" and stored.record.origin == "chat"
    return is_statement(stored.entry) and stored.record.replaced_by is None and not is_request
