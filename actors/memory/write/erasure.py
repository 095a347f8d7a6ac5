"""Erases records for good, with all that derives from them."""

from collections.abc import Collection, Sequence

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import StoredRecord
from mnemobus.actors.memory.write.rows import remove_rows


async def erase_records(index: HybridIndex, user: str, ids: Collection[str]) -> int:
    async with index.db.transaction() as writer:
        doomed_ids = await sql.with_derived(writer, user, ids)
        await tombstones.bury(writer, user, doomed_ids)
        doomed = await sql.by_ids(writer, user, doomed_ids)
        touched = {each.record.session for each in doomed if each.position or each.record.kind == "summary"}
        rows = await sql.sessions(writer, user, [session for session in touched if session])
        stale = await sql.by_ids(writer, user, {row.summary_id or "" for row in rows} - set(doomed_ids))
        await _pass_on_corrections(index, writer, user, doomed)
        await remove_rows(index, writer, doomed + stale)
        await sql.recount_sessions(writer, user, [row.session for row in rows])
        await sql.unlink(writer, user, doomed_ids)
        await index.purge(writer)
    index.forget_signatures()
    return len(doomed)


async def _pass_on_corrections(
    index: HybridIndex, writer: Connection, user: str, doomed: Sequence[StoredRecord]
) -> None:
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
            await index.add(writer, user, [older.n])
            index.wake()
