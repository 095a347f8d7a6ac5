"""A write to memory. It returns once rows and keywords are committed, and vectors are in or marked pending."""

from collections.abc import Sequence

from msgspec.structs import replace

from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.reach import is_of_another_repository
from mnemobus.actors.memory.sql import Entry, StoredRecord
from mnemobus.actors.memory.write.corrections import link_correction, link_rule, was_contradicted
from mnemobus.actors.memory.write.rows import Written, insert_rows, supersede


async def write_records(
    index: HybridIndex,
    user: str,
    entries: Sequence[Entry],
    links: Sequence[tuple[str, str]] = (),
    *,
    embeds: bool = True,
) -> Written:
    """Store entries as they are. Without `embeds`, their vectors follow in the background."""
    async with index.db.transaction() as writer:
        written = await insert_rows(index, writer, user, entries)
        await sql.link(writer, user, links)
    if embeds:
        await index.embed([stored.n for stored in (*written.new, *written.known)])
    else:
        index.wake()
    return written


async def write_fact(
    index: HybridIndex, user: str, entry: Entry, supersedes: str | None = None, *, is_news: bool = False
) -> str:
    """Store a fact once, in place of what it corrects. Returns the id of the record that holds it.

    `is_news` stores it even if the same text is held.
    """
    record = entry.record
    if not is_news and record.key is None and (repeated := await _find_duplicate(index.db, user, entry)):
        is_news = await was_contradicted(index, user, repeated)
    async with index.db.transaction() as writer:
        held = duplicate = None if is_news else await _find_duplicate(writer, user, entry)
        if duplicate is not None:
            await _note_repetition(index, writer, user, entry, duplicate.record.id)
        else:
            written = await insert_rows(index, writer, user, [entry])
            held = next(iter(written.new + written.known), None)
            if written.new and record.key is not None:
                await supersede(index, writer, user, "key = ?", record.key, record.id)
    if held is None:
        # It has been forgotten already.
        return record.id
    if duplicate is None:
        await index.embed([held.n])
        await (link_rule if record.kind == "rule" else link_correction)(index, user, held)
    if supersedes is not None:
        async with index.db.transaction() as writer:
            await supersede(index, writer, user, "id = ?", supersedes, held.record.id)
    return held.record.id


async def _find_duplicate(db: Connection, user: str, entry: Entry) -> StoredRecord | None:
    record = entry.record
    same = await sql.select(db, user, "digest = ? AND replaced_by IS NULL AND id <> ?", entry.digest, record.id)
    # A rule is held already only as a rule that holds here.
    same = [old for old in same if old.record.project in (None, record.project) or old.record.kind != "rule"]
    same = [old for old in same if old.record.kind == "rule" or record.kind != "rule"]
    same = [old for old in same if not is_of_another_repository(old.record, record)]
    # "I ran 5 km today" is news each day that it is said.
    return next((old for old in same if record.key in (None, old.record.key) and old.entry.about == entry.about), None)


async def _note_repetition(index: HybridIndex, writer: Connection, user: str, entry: Entry, original_id: str) -> None:
    # The repetition's own event has the text too, and must be forgotten with the fact.
    await sql.link(writer, user, [(original_id, entry.record.id), (original_id, entry.event)])
    if entry.record.role is not None:
        message = replace(entry.record, kind="message", sources=(original_id,))
        await insert_rows(index, writer, user, [replace(entry, record=message, searchable=False, digest=None)])
