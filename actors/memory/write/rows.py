"""Adds and removes rows in the caller's transaction, and keeps the index in step."""

from collections.abc import Sequence
from dataclasses import dataclass

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import Entry, StoredRecord


@dataclass(frozen=True)
class Written:
    new: list[StoredRecord]
    known: list[StoredRecord]
    """Those whose ids were held already, as they are held."""


async def insert_rows(index: HybridIndex, writer: Connection, user: str, entries: Sequence[Entry]) -> Written:
    """An id that is held or forgotten adds nothing, so every write can be repeated."""
    known = await sql.by_ids(writer, user, [entry.record.id for entry in entries])
    named = {name for entry in entries for name in (entry.record.id, entry.turn, *entry.record.sources)}
    forgotten = await tombstones.forgotten_among(writer, user, named)
    seen, fresh = {stored.record.id for stored in known}, []
    for entry in entries:
        if not forgotten.isdisjoint((entry.record.id, entry.turn, *entry.record.sources)):
            forgotten.add(entry.record.id)
        elif entry.record.id not in seen:
            seen.add(entry.record.id)
            fresh.append(entry)
    await tombstones.add(writer, user, forgotten)
    new = await sql.insert(writer, user, fresh) if fresh else []
    await index.add(writer, user, [stored.n for stored in new if stored.entry.searchable])
    return Written(new, known)


async def supersede(
    index: HybridIndex, writer: Connection, user: str, condition: str, value: str, successor: str
) -> None:
    clause = f"{condition} AND coalesce(replaced_by, ?) = ? AND id <> ?"
    numbers = [stored.n for stored in await sql.select(writer, user, clause, value, *[successor] * 3)]
    await sql.set_successor(writer, [(n, successor) for n in numbers])
    await index.remove(writer, numbers)
    await sql.set_searchable(writer, numbers, False)


async def remove_rows(index: HybridIndex, writer: Connection, rows: Sequence[StoredRecord]) -> None:
    if rows:
        await index.remove(writer, [stored.n for stored in rows])
        await sql.delete(writer, [stored.n for stored in rows])
