"""Memory's handlers."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

import msgspec

from mnemobus.actors.memory import sql
from mnemobus.actors.memory.entries import as_fact, entry_for, fact_kind
from mnemobus.actors.memory.recalling import Recaller
from mnemobus.actors.memory.retrieval import Asker, Retriever
from mnemobus.actors.memory.writing import Writer
from mnemobus.actors.store.actor import PAGE_ROWS, StoreActor
from mnemobus.actors.store.embedding import EmbeddingClient
from mnemobus.actors.store.index import HybridIndex
from mnemobus.actors.text.dates import zone_named
from mnemobus.bus import InputError, on
from mnemobus.schemas.conversation import AgentReply, UserMessage
from mnemobus.schemas.memory import (
    AddMemory,
    Hit,
    ImportCounts,
    ImportMessages,
    Recall,
    Recollection,
    Record,
    SearchMemory,
    SearchResult,
)


class Memory(StoreActor[sql.Entry]):
    migrations = sql.MIGRATIONS
    row_type = sql.Entry
    uses_vectors = True

    async def setup(self) -> None:
        await super().setup()
        self._index = HybridIndex(self.db, sql.TABLE, EmbeddingClient(self.bus))
        await self._index.open()
        self._writer = Writer(self._index)
        self._retriever = Retriever(self._index, self.bus.settings.memory.fusion)
        self._recaller = Recaller(self._index, self._retriever)
        self.spawn(self._index.keep_filled)

    @on
    async def hear(self, message: UserMessage) -> None:
        envelope = self.envelope
        if envelope.forgotten or not message.content.strip():
            return
        fact = as_fact(message.content) if message.message_type != "question" else None
        record = Record(
            id=envelope.id,
            kind=fact_kind(fact) if fact else "message",
            text=fact or message.content,
            time=self._now(message.time_zone),
            origin="chat",
            role="user",
            session=envelope.session,
            project=envelope.project,
        )
        entry = entry_for(record, envelope.id, envelope.turn)
        if fact:
            await self._writer.add_fact(envelope.user, entry)
        else:
            await self._writer.add(envelope.user, [entry])

    @on
    async def overhear(self, reply: AgentReply) -> None:
        envelope = self.envelope
        # Without a model, a reply is a quotation or a notice, and no news.
        if envelope.forgotten or reply.format != "markdown":
            return
        record = Record(
            id=envelope.id,
            kind="message",
            text=reply.content,
            time=self._now(None),
            origin="chat",
            role="agent",
            session=envelope.session,
            project=envelope.project,
            sources=reply.sources,
        )
        entry = entry_for(record, envelope.id, envelope.turn, searchable=not reply.citations)
        await self._writer.add(envelope.user, [entry])

    @on
    async def add(self, command: AddMemory) -> str:
        envelope = self.envelope
        if not command.text.strip():
            raise InputError("The text to remember is empty. Give it some text.")
        record = Record(
            id=envelope.id,
            kind=command.kind or fact_kind(command.text),
            text=command.text,
            time=self._now(command.time_zone),
            origin="add",
            session=envelope.session,
            project=envelope.project,
            key=command.key,
            category=command.category,
        )
        held = await self._writer.add_fact(envelope.user, entry_for(record, envelope.id, envelope.turn))
        return held.record.id if held else record.id

    @on
    async def import_messages(self, command: ImportMessages) -> ImportCounts:
        envelope = self.envelope
        # The bus has blanked the text of any that were forgotten.
        texts = {past.id: past.text for past in command.past_messages if past.text.strip()}
        entries = [
            entry_for(
                Record(
                    **{**msgspec.structs.asdict(past), "time": past.time or self._now(None)},
                    kind="message",
                    origin="import",
                ),
                envelope.id,
            )
            for past in command.past_messages
            if past.text.strip()
        ]
        written = await self._writer.add(envelope.user, entries)
        # On a replay, what the first attempt wrote still counts as added.
        added = len(written.new) + sum(each.entry.event == envelope.id for each in written.known)
        conflicts = tuple(each.record.id for each in written.known if each.record.text != texts[each.record.id])
        return ImportCounts(added=added, skipped=len(command.past_messages) - added, conflicts=conflicts)

    @on
    async def search(self, query: SearchMemory) -> SearchResult:
        found = await self._retriever.find(await self._asker(query.time_zone), query.text, query.k, query.where)
        hits = tuple(
            Hit(
                **msgspec.structs.asdict(each.stored.record),
                score=round(each.score, 3),
                cosine=None if each.match.cosine is None else round(each.match.cosine, 3),
                coverage=round(each.coverage, 3),
            )
            for each in found.ranked[: query.k]
        )
        return SearchResult(hits=hits, notice=found.notice)

    @on
    async def recall(self, query: Recall) -> Recollection:
        recollection, reason, account = await self._recaller.recall(await self._asker(query.time_zone), query)
        if self.envelope.cause is not None:
            await self.decide(
                "search_memory",
                reason,
                type="memory_access",
                input={"query": query.text},
                output=account,
                sources=query.sources,
            )
        return recollection

    async def erase(self, user: str, ids: Sequence[str]) -> int:
        return await self._writer.erase(user, ids)

    async def export_rows(self, user: str) -> AsyncIterator[Sequence[sql.Entry]]:
        after = 0
        while rows := await sql.page(self.db, user, after, PAGE_ROWS):
            after = rows[-1].n
            yield [stored.entry for stored in rows]

    async def import_rows(self, user: str, rows: Sequence[sql.Entry]) -> int:
        return len((await self._writer.add(user, rows)).new)

    def _now(self, time_zone: str | None) -> datetime:
        """The event's own time, so that a replay reads "yesterday" as the first attempt did."""
        return (self.envelope.time or datetime.now(UTC)).astimezone(zone_named(time_zone))

    async def _asker(self, time_zone: str | None) -> Asker:
        envelope = self.envelope
        await self.bus.caught_up(self.name, UserMessage, AgentReply, before=envelope.turn)
        return Asker(envelope.user, self._now(time_zone), envelope.project, envelope.turn)
