"""From a lead to what should be shown: a fact as it stands now, or the talk in which a matter was settled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.language.summaries import decision_odds
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.store.index.signatures import Vector
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.catalogue import history_of
from mnemobus.actors.memory.excerpts import with_key
from mnemobus.actors.memory.reach import reaches
from mnemobus.actors.memory.search.query_parser import SearchScope
from mnemobus.actors.memory.sql import StoredRecord
from mnemobus.actors.memory.supply.leads import IsAllowed, Lead, find_leads
from mnemobus.actors.memory.tasks import task_id_of, tasks_by_ids
from mnemobus.schemas.capture import Offer

_ON_TOPIC = 0.42
"""The cosine with the prompt, or with what has been said on the matter so far."""
_SAME_MATTER = 0.5
_TERSE_BYTES = 60
"""A shorter message, such as "Seven. Eight trips it.", takes its subject from the one before."""
_LONGEST_DETOUR = 2
_AMENDMENTS = 3
_LONGEST_LINE = 700
_READ_CHARACTERS = 6000


@dataclass(frozen=True)
class Stretch:
    """The messages of one conversation that are on one matter."""

    messages: list[StoredRecord]
    centre: Vector | None


async def fact_offers(db: Database, scope: SearchScope, lead: Lead, reason: str) -> list[Offer]:
    record = lead.best.record
    if record.replaced_by:
        current = [version.id for version in (await history_of(db, scope.user, record.id)).history if not version.until]
        record, reason = (
            (await sql.by_ids(db, scope.user, current[-1:] or [record.id]))[0].record,
            f"replaces what {reason}",
        )
    text = with_key(record)
    for task in await tasks_by_ids(db, scope.user, [task_id_of(record)]) if record.kind == "task" else ():
        text = " ".join(filter(None, (f"{task.status} task:", task.title, task.description, task.result)))
    offer = Offer(
        id=record.id, text=_gist(text), time=record.time, heading="Facts", score=2 + 4 * lead.confidence, reason=reason
    )
    return [offer] * reaches(record, scope.project)


async def stretch_of(index: HybridIndex, lookup: IndexLookup, user: str, lead: Lead, is_allowed: IsAllowed) -> Stretch:
    """Follow the talk outwards from the best hit, until it has turned to something else."""
    first, last = lead.span
    window = await sql.messages_after(index.db, user, lead.best.record.session or "", first - 1, last - first + 1)
    exchanges: list[list[StoredRecord]] = []
    for stored in filter(is_allowed, window):
        if (
            not exchanges
            or (stored.record.role == "user" and exchanges[-1][-1].record.role != "user")
            or stored.record.origin == "chat"
        ):
            exchanges.append([])
        exchanges[-1].append(stored)
    vectors = await index.vectors([stored.n for stored in window])
    start = next((at for at, exchange in enumerate(exchanges) if any(own.n == lead.best.n for own in exchange)), None)
    if start is None:
        return Stretch([lead.best], None)
    chosen, hits = {start}, {hit.stored.n for hit in lead.hits[:3]}

    def centre() -> Vector | None:
        own = [vectors[stored.n] for at in chosen for stored in exchanges[at] if stored.n in vectors]
        return np.sum(own, axis=0) / np.linalg.norm(np.sum(own, axis=0)) if own else None

    def is_on_topic(exchange: Sequence[StoredRecord]) -> bool:
        subjects = [vector for vector in (lookup.vector, centre()) if vector is not None]
        cosines = [float(vectors[own.n] @ subject) for own in exchange if own.n in vectors for subject in subjects]
        return max(cosines, default=1.0) >= _ON_TOPIC or any(stored.n in hits for stored in exchange)

    for steps in (range(start + 1, len(exchanges)), range(start - 1, -1, -1)):
        detour: list[int] = []
        for at in steps:
            is_answer = at - 1 in chosen and _is_answer(exchanges[at - 1][-1], exchanges[at][0])
            if is_answer or is_on_topic(exchanges[at]):
                chosen.update([*detour, at])
                detour.clear()
            elif len(detour) == _LONGEST_DETOUR:
                break
            else:
                detour.append(at)
    return Stretch([stored for at in sorted(chosen) for stored in exchanges[at]], centre())


def _is_answer(before: StoredRecord, said: StoredRecord) -> bool:
    is_asked = before.record.text.rstrip().endswith(("?", "？")) or len(said.record.text.encode()) < _TERSE_BYTES
    return is_asked and before.record.role == "agent"


async def amendments_of(
    index: HybridIndex, lookup: IndexLookup, scope: SearchScope, stretch: Stretch, is_allowed: IsAllowed
) -> list[Stretch]:
    """Return later talk on the same matter. It is worded like the decision, and maybe not at all like the prompt."""
    if stretch.centre is None:
        return []
    said, last = " ".join(stored.record.text[:300] for stored in stretch.messages), stretch.messages[-1]
    again = await IndexLookup.begin(index, scope.user, terms(said), stretch.centre)
    if again is None:
        return []
    leads = await find_leads(
        index, again, scope.user, scope.project, lambda own: own.order > last.order and is_allowed(own), widens=False
    )
    # By its best message, since a "Done." beside it says nothing of the matter.
    alike = [lead for lead in leads if lead.is_talk and (lead.hits[0].match.cosine or 0.0) >= _SAME_MATTER]
    return [await stretch_of(index, again, scope.user, lead, is_allowed) for lead in alike[:_AMENDMENTS]]


async def talk_offers(db: Database, user: str, stretch: Stretch, confidence: float, reason: str) -> list[Offer]:
    """The user's words and the agent's last ones settle a matter. Its first ones are mostly proposals."""
    messages, offers = stretch.messages, []
    cut = await sql.of_turns(db, user, {stored.entry.turn for stored in messages if stored.entry.turn})
    last_reply = next((stored for stored in reversed(messages) if stored.record.role == "agent"), None)
    for place, stored in enumerate(messages):
        record, text = stored.record, stored.record.text
        # A rule or a fact is supplied as that, and only while it stands.
        for part in (own.record for own in cut if own.record.sources == (record.id,)):
            text = text.replace(part.text, "")
        is_settling = stored is last_reply or (record.role == "user" and place > 0)
        score = 4 * confidence + 1.0 * is_settling + 0.5 * (stored is last_reply) + 0.5 * place / len(messages)
        if text.strip() and record.kind == "message" and not record.replaced_by:
            heading, speaker = record.session or "", record.speaker or record.role or ""
            offers.append(
                Offer(
                    id=record.id,
                    text=_gist(text),
                    time=record.time,
                    heading=heading,
                    speaker=speaker,
                    score=score,
                    reason=reason,
                )
            )
    return offers


def _gist(text: str) -> str:
    """Return a short text whole, and of a long one its decisions and figures, before its code."""
    if len(text) <= _LONGEST_LINE:
        return text
    parts = [
        part[:_LONGEST_LINE] for part in sentences(text[:_READ_CHARACTERS] + "\n" + text[_READ_CHARACTERS:][-1000:])
    ]

    def worth(at: int) -> float:
        part = parts[at]
        is_marked = any(character.isdigit() or character == "`" for character in part)
        return (
            decision_odds(part) + 0.7 * is_marked + (at < 2) + 0.5 * (at == len(parts) - 1) - 2 * part.startswith("```")
        )

    kept, room = [], _LONGEST_LINE
    for at in sorted(range(len(parts)), key=worth, reverse=True):
        if len(parts[at]) <= room:
            room -= len(parts[at]) + 3
            kept.append(at)
    return " ".join("… " * (at > 0 and at - 1 not in kept) + parts[at] for at in sorted(kept))
