"""What memory does between requests: summarising idle conversations, improving summaries, pruning."""

import time

import anyio
from msgspec.structs import replace

from mnemobus.actors.lib.language.summaries import importance
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import Entry
from mnemobus.actors.memory.summaries import model_summary
from mnemobus.actors.memory.summaries.conversations import Conversations
from mnemobus.actors.memory.write.corrections import compare_with_held
from mnemobus.actors.memory.write.entries import entry_for, guess_kind
from mnemobus.actors.memory.write.pipeline import write_fact
from mnemobus.actors.memory.write.rows import remove_rows
from mnemobus.bus import Bus, MnemobusError, logs
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.model import Complete
from mnemobus.schemas.sessions import SummaryWritten

_IMPORTANCE_THRESHOLD = 0.2
_RESTATES = 0.5
_PRUNE_SECONDS = 3600.0
_PAGE_ROWS = 200
_MESSAGES_SHOWN = 200
_MIN_MESSAGES_FOR_MODEL = 4
"""Messages. A shorter conversation is its own summary."""


class Upkeep:
    def __init__(self, bus: Bus, index: HybridIndex, conversations: Conversations) -> None:
        self._bus = bus
        self._db = index.db
        self._index = index
        self._conversations = conversations
        self._settings = bus.settings.memory

    async def run(self) -> None:
        idle_seconds, next_pruning = self._settings.idle_minutes * 60, 0.0
        while True:
            try:
                while rows := await sql.idle_sessions(self._db, time.time() - idle_seconds, _PAGE_ROWS):
                    for row in rows:
                        await self.close(row.user, row.session)
                if self._settings.prune_after_days and time.monotonic() >= next_pruning:
                    next_pruning = time.monotonic() + min(_PRUNE_SECONDS, idle_seconds * 10)
                    await self._prune()
            except Exception as error:
                # A full disk, most likely. It must not take searching down with it.
                logs.error("upkeep failed and will run again", error)
            await anyio.sleep(min(idle_seconds / 4, 30))

    async def close(self, user: str, session: str) -> None:
        await self._conversations.summarise(user, session)
        if self._settings.use_model and self._bus.settings.model.provider != "none":
            last = await sql.last_messages(self._db, user, session, _MIN_MESSAGES_FOR_MODEL)
            # Not for imports: thousands of conversations would each cost a call that nobody asked for.
            if len(last) == _MIN_MESSAGES_FOR_MODEL and last[-1].record.origin == "chat":
                for row in await sql.sessions(self._db, user, [session]):
                    if row.summary_id is not None:
                        event_id = derived_id(user, last[-1].record.id, "summary")
                        event = SummaryWritten(id=row.summary_id)
                        await self._bus.publish(event, event_id=event_id, user=user, session=session)

    async def improve(self, user: str, session: str, summary_id: str) -> str:
        """Have the model rewrite a summary and pick out facts. Returns what came of it."""
        found = await sql.by_ids(self._db, user, [summary_id])
        if not found:
            return "The summary has been superseded."
        summary = found[0].record
        messages = [stored.record for stored in await sql.last_messages(self._db, user, session, _MESSAGES_SHOWN)]
        prompt = model_summary.prompt_for(summary, messages, self._bus.settings.model.context_tokens // 2)
        try:
            offered = model_summary.read_reply((await self._bus.ask(Complete(messages=prompt))).content)
        except MnemobusError as error:
            return f"The model failed ({error.code}), so the extractive summary stays."
        facts = model_summary.supported_facts(offered.facts, messages)
        facts = [(text, message) for text, message in facts if not await self._is_held(user, text)]
        for text, message in facts:
            record_id, kind = derived_id(message.id, text), await guess_kind(self._index.embedder.reader, text)
            fact = replace(
                message, id=record_id, kind=kind, text=text, origin="derived", role=None, sources=(message.id,)
            )
            await write_fact(self._index, user, entry_for(fact, record_id))
        is_better = model_summary.is_better(offered.summary, summary.text, self._settings.summary_tokens)
        if is_better:
            await self._conversations.replace_summary(user, session, summary_id, offered.summary, offered.topics[:5])
        whose = "its" if is_better else "the extractive"
        return f"Kept {len(facts)} of the model's {len(offered.facts)} facts, and {whose} summary."

    async def _is_held(self, user: str, fact: str) -> bool:
        """In other words, perhaps."""
        compared = await compare_with_held(self._index, user, fact, fact)
        return any(comparison.restates > _RESTATES for _, comparison in compared)

    async def _prune(self) -> None:
        cutoff, after = time.time() - self._settings.prune_after_days * 86_400, 0
        while rows := await sql.summarised_before(self._db, cutoff, after, _PAGE_ROWS):
            after = rows[-1][1].n
            # Unlike forgetting, this leaves what was drawn from them.
            if pruned := [stored for _, stored in rows if _is_of_low_value(stored.entry)]:
                async with self._db.transaction() as writer:
                    await remove_rows(self._index, writer, pruned)


def _is_of_low_value(entry: Entry) -> bool:
    """Small talk and bare questions, and the agent's remarks with no figure, code or decision."""
    record = entry.record
    return not entry.informs or (record.role != "user" and importance(record.text, False) < _IMPORTANCE_THRESHOLD)
