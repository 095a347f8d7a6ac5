"""Goes from a message that answers to the facts of it that do."""

import dataclasses
import re
from collections.abc import Sequence

from mnemobus.actors.lib.language.sentences import mood_of
from mnemobus.actors.lib.reader.client import ReaderClient
from mnemobus.actors.lib.reader.evidence import in_context
from mnemobus.actors.lib.reader.interpretation import split_facts
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.recall.judge import Verdict
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.schemas.memory import FACT_KINDS

_EXPANDED = 3
_CLOSE_LOGIT = 1.5
_STATES, _FACT_STATES = 0.3, 0.02
"""An earlier version kept bare keywords as facts, so a fact too may state nothing."""


async def with_siblings(db: Connection, user: str, hits: Sequence[MemoryCandidate]) -> list[MemoryCandidate]:
    """Add the other facts of the leading hits' messages. "It costs 112 a month" shares no word with the question."""
    cut = {hit.stored.entry.turn or "": hit for hit in hits[::-1] if sql.is_cut_from_message(hit.stored)}
    if not cut:
        return list(hits)
    facts = [stored for stored in await sql.of_turns(db, user, cut) if stored.record.kind in FACT_KINDS]
    leading, known = [turn for turn, hit in cut.items() if hit in hits[:_EXPANDED]], {hit.stored.n for hit in hits}
    added = [
        dataclasses.replace(cut[stored.entry.turn or ""], stored=stored, follows=[])
        for stored in facts
        if stored.entry.turn in leading and stored.n not in known
    ]
    firsts = {stored.entry.turn: stored.record.text for stored in facts[::-1]}
    for hit in (*hits, *added):
        hit.first_fact = firsts.get(hit.stored.entry.turn)
    later = await sql.by_ids(db, user, [id_ for hit in added if (id_ := hit.stored.record.replaced_by)])
    blank = dataclasses.replace(hits[-1], follows=[], first_fact=None)
    return [*hits, *added, *(dataclasses.replace(blank, stored=stored) for stored in later if stored.n not in known)]


async def with_all_steps(db: Connection, user: str, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Quote the whole message of each that is a step, once. One step of a procedure would pass for all of it."""
    messages = await sql.messages_of(db, user, [verdict.hit.stored for verdict in verdicts])
    for verdict in verdicts:
        message = messages.get(verdict.hit.stored.n, "")
        if any(mood_of(part) == "instruction" for part in re.split("[,;:，；：]", message) if part):
            verdict.text = message
    return list({verdict.text: verdict for verdict in verdicts}.values())


async def narrow(reader: ReaderClient, question: str, verdicts: Sequence[Verdict]) -> None:
    """Look closer at the whole records that pass: one may state nothing, or several things."""
    passing = [verdict for verdict in verdicts if not verdict.objection and not verdict.hit.first_fact]
    whole = [verdict for verdict in passing if not verdict.hit.stored.record.speaker]
    for verdict, own in zip(whole, await reader.classify([verdict.text for verdict in whole]) or (), strict=False):
        record = verdict.hit.stored.record
        is_reply = verdict.hit.prompt is not None and record.origin == "import"
        least = _STATES if record.kind == "message" else _FACT_STATES - own.odds["correction"]
        if record.role == "user" and own.states + own.odds["todo_done"] < least and not is_reply:
            verdict.objection = "states nothing"
        elif len(facts := split_facts(verdict.text, own.spans)) > 1:
            texts = [facts[0], *(in_context(facts[0], fact) for fact in facts[1:])]
            scores = await reader.score("answers", [(question, text) for text in texts]) or [0.0] * len(facts)
            answering = [fact for fact, score in zip(facts, scores, strict=True) if score > max(scores) - _CLOSE_LOGIT]
            verdict.text = answering[0] if len(answering) == 1 else verdict.text
