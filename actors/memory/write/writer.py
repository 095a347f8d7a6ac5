"""Writes records and keeps the index in step with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import Entry, SessionRow, StoredRecord
from mnemobus.actors.memory.write.corrections import link_correction


@dataclass(frozen=True)
class Written:
    new: list[StoredRecord]
    known: list[StoredRecord]
    """Those whose ids were held already, as they are held."""


class Writer:
    """Every write can be repeated: an id that is held or forgotten adds nothing."""

    def __init__(self, index: HybridIndex) -> None:
        self._index = index
        self._db = index.db

    async def add(self, user: str, entries: Sequence[Entry], links: Sequence[tuple[str, str]] = ()) -> Written:
        """Return once rows and keywords are committed, and vectors are in or marked pending."""
        async with self._db.transaction() as writer:
            written = await self._insert(writer, user, entries)
            await sql.link(writer, user, links)
        await self._index.embed([stored.n for stored in (*written.new, *written.known)])
        return written

    async def add_fact(self, user: str, entry: Entry) -> StoredRecord | None:
        """Add a fact unless it is held already. Returns the record that holds it; None if forgotten."""
        record = entry.record
        async with self._db.transaction() as writer:
            same = await sql.select(
                writer, user, "digest = ? AND replaced_by IS NULL AND id <> ?", entry.digest, record.id
            )
            # "I ran 5 km today" is news each day that it is said.
            same = [each for each in same if record.key in (None, each.record.key) and each.entry.about == entry.about]
            if same:
                # The repetition's own event has the text too, and must be forgotten with the fact.
                await sql.link(writer, user, [(same[0].record.id, record.id)])
                if record.role is not None:
                    said = replace(record, kind="message", sources=(same[0].record.id,))
                    await self._insert(writer, user, [replace(entry, record=said, searchable=False, digest=None)])
                return same[0]
            written = await self._insert(writer, user, [entry])
            if written.new and record.key is not None:
                await self._retire(writer, user, "key = ?", record.key, record.id)
        held = next(iter(written.new + written.known), None)
        if held is not None:
            await self._index.embed([held.n])
            await link_correction(self._index, user, held)
        return held

    async def replace(self, user: str, older: str, successor: str) -> None:
        async with self._db.transaction() as writer:
            await self._retire(writer, user, "id = ?", older, successor)

    async def set_summary(self, row: SessionRow, position: int, summary: Entry | None, topics: Sequence[str]) -> None:
        """Put a session's summary record in place of its last."""
        user, new = row.user, []
        async with self._db.transaction() as writer:
            await self._remove(writer, await sql.by_ids(writer, user, [row.summary_id or ""]))
            if summary is not None:
                new = (await self._insert(writer, user, [summary])).new
                # It derives from the summary before it and from the messages since, and goes when any of them does.
                since = await sql.select(
                    writer, user, "session = ? AND position > ?", row.session, row.summarised if row.summary_id else 0
                )
                sources = [row.summary_id] * bool(row.summary_id) + [each.record.id for each in since]
                await sql.link(writer, user, [(str(source), summary.record.id) for source in sources])
            await sql.save_summary(writer, row, position, summary.record.id if summary else None, topics)
        await self._index.embed([each.n for each in new])

    async def prune(self, doomed: Sequence[StoredRecord]) -> None:
        """Remove records for lack of value. Unlike forgetting, it leaves what was drawn from them."""
        if doomed:
            async with self._db.transaction() as writer:
                await self._remove(writer, doomed)

    async def _retire(self, writer: Connection, user: str, chosen: str, value: str, successor: str) -> None:
        older = await sql.select(
            writer, user, f"{chosen} AND coalesce(replaced_by, ?) = ? AND id <> ?", value, *[successor] * 3
        )
        await sql.set_successor(writer, [(each.n, successor) for each in older])
        await self._index.remove(writer, [each.n for each in older])
        await sql.set_searchable(writer, [each.n for each in older], False)

    async def _insert(self, writer: Connection, user: str, entries: Sequence[Entry]) -> Written:
        known = await sql.by_ids(writer, user, [entry.record.id for entry in entries])
        named = {name for entry in entries for name in (entry.record.id, entry.turn, *entry.record.sources)}
        forgotten = await tombstones.among(writer, user, named)
        seen, fresh = {stored.record.id for stored in known}, []
        for entry in entries:
            if not forgotten.isdisjoint((entry.record.id, entry.turn, *entry.record.sources)):
                forgotten.add(entry.record.id)
            elif entry.record.id not in seen:
                seen.add(entry.record.id)
                fresh.append(entry)
        await tombstones.bury(writer, user, forgotten)
        new = await sql.insert(writer, user, fresh) if fresh else []
        await self._index.add(writer, user, [each.n for each in new if each.entry.searchable])
        return Written(new, known)

    async def erase(self, user: str, ids: Collection[str]) -> int:
        async with self._db.transaction() as writer:
            doomed_ids = await sql.with_derived(writer, user, ids)
            await tombstones.bury(writer, user, doomed_ids)
            doomed = await sql.by_ids(writer, user, doomed_ids)
            touched = {each.record.session for each in doomed if each.position or each.record.kind == "summary"}
            rows = await sql.sessions(writer, user, [session for session in touched if session])
            stale = await sql.by_ids(writer, user, {row.summary_id or "" for row in rows} - set(doomed_ids))
            await self._pass_on_corrections(writer, user, doomed)
            await self._remove(writer, doomed + stale)
            await sql.recount_sessions(writer, user, [row.session for row in rows])
            await sql.unlink(writer, user, doomed_ids)
            await self._index.purge(writer)
        self._index.forget_signatures()
        return len(doomed)

    async def _remove(self, writer: Connection, doomed: Sequence[StoredRecord]) -> None:
        if doomed:
            await self._index.remove(writer, [stored.n for stored in doomed])
            await sql.delete(writer, [stored.n for stored in doomed])

    async def _pass_on_corrections(self, writer: Connection, user: str, doomed: Sequence[StoredRecord]) -> None:
        """What a forgotten record replaced is now replaced by that one's successor, or stands again."""
        successors = {stored.record.id: stored.record.replaced_by for stored in doomed}
        for older in await sql.predecessors(writer, user, successors):
            if older.record.id in successors:
                continue
            successor = older.record.replaced_by
            while successor in successors:
                successor = successors[successor]
            await sql.set_successor(writer, [(older.n, successor)])
            if successor is None and not older.entry.searchable:
                await sql.set_searchable(writer, [older.n], True)
                await self._index.add(writer, user, [older.n])
                self._index.wake()
