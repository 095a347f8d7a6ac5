"""When a statement is written, finds the earlier one that it plainly corrects."""

from mnemobus.actors.lib.language.corrections import SURE, claims_in, confidence
from mnemobus.actors.lib.store.index.hybrid import HybridIndex
from mnemobus.actors.lib.store.index.search import IndexLookup
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.sql import StoredRecord, is_statement

_CANDIDATES = 12


async def link_correction(index: HybridIndex, user: str, later: StoredRecord) -> None:
    """Mark at most one record as replaced. It stays searchable, below its correction."""
    if not is_statement(later.entry) or later.record.key or await sql.predecessors(index.db, user, [later.record.id]):
        return
    vector = (await index.vectors([later.n])).get(later.n)
    search = await IndexLookup.begin(index, user, terms(later.record.text), vector)
    if search is None:
        return
    matches = await search.score(await search.candidates(_CANDIDATES))
    odds = {
        earlier.n: confidence(earlier.record.text, later.record.text, matches[earlier.n].cosine)
        for earlier in await sql.by_numbers(index.db, matches)
        if is_statement(earlier.entry)
        and earlier.record.replaced_by is None
        # Whatever else it says would be marked as replaced too.
        and len(claims_in(earlier.record.text)) == 1
        and (earlier.record.time, earlier.n) < (later.record.time, later.n)
    }
    if odds and odds[best := max(odds, key=odds.__getitem__)] > SURE:
        async with index.db.transaction() as writer:
            # It may have been forgotten in the meantime.
            if await sql.by_numbers(writer, [later.n]):
                await sql.set_successor(writer, [(best, later.record.id)])
