"""Recalls that want many records, or ones that no search finds: a period's notes, a list, an old value."""

from collections.abc import Sequence
from datetime import datetime, time

from msgspec.structs import replace

from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.index.scores import Match
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.excerpts import excerpt
from mnemobus.actors.memory.recall.judge import Verdict
from mnemobus.actors.memory.search.pipeline import Ranking
from mnemobus.actors.memory.search.query_parser import SearchScope
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.actors.memory.sql import StoredRecord, is_statement
from mnemobus.schemas.memory import FACT_KINDS, Recall, RecordFilter

_MOST = 200


async def overview_of(db: Connection, scope: SearchScope, query: Recall, ranking: Ranking) -> list[Verdict] | None:
    """Return all that the user stated, or did so in the days named. None if the question has a subject to judge by."""
    # The subject of "what do you know about me?" is a word that no search goes by.
    if terms(query.subject) or (query.wants == "list" and not query.subject):
        return None
    spans = ranking.query.days[:1] if query.wants == "recap" else ()
    since, until = [datetime.combine(day, time(), scope.now.tzinfo) for span in spans for day in span] or (None, None)
    until = min(filter(None, (until, scope.as_of)), default=None)
    where = RecordFilter(kinds=FACT_KINDS[:3], current=scope.as_of is None, since=since, until=until)
    found = await sql.listed(db, scope.user, sql.passing(where), None, _MOST)
    if spans:
        found += await sql.listed(
            db, scope.user, sql.passing(replace(where, kinds=("message",), origin="import")), None, _MOST
        )
    successors = await sql.by_ids(db, scope.user, [id_ for stored in found if (id_ := stored.record.replaced_by)])
    to_come = {later.record.id for later in successors if scope.as_of and later.record.time >= scope.as_of}
    stated = [
        stored
        for stored in found
        if is_statement(stored.entry)
        and (stored.record.replaced_by in to_come if stored.record.replaced_by else stored.entry.searchable)
    ]
    return [_unsearched(stored) for stored in sorted(stated, key=lambda stored: stored.order, reverse=True)]


def pass_those_that_name(subject: str, verdicts: Sequence[Verdict]) -> None:
    """A record that has every word of a list's subject belongs in it."""
    wanted = set(terms(subject))
    for verdict in verdicts:
        if wanted and verdict.objection == "does not answer it" and wanted <= set(terms(verdict.text)):
            verdict.objection = None


async def retired_versions(db: Connection, scope: SearchScope, standing: Sequence[Verdict]) -> list[Verdict]:
    """Return what these replaced, latest first. A value that was replaced by its key has left the index."""
    ids = [verdict.hit.stored.record.id for verdict in standing]
    versions = await sql.predecessors(db, scope.user, ids) if ids else []
    return [_unsearched(stored) for stored in sorted(versions, key=lambda stored: stored.order, reverse=True)]


def _unsearched(stored: StoredRecord) -> Verdict:
    return Verdict(MemoryCandidate(stored, Match(frozenset(), 0, 0.0, None, 0.0)), excerpt(stored.record.text, ""), 1.0)
