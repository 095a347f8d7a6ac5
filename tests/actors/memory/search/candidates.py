"""Records as a search finds them."""

from datetime import UTC, datetime, timedelta

from mnemobus.actors.lib.store.index.scores import Match
from mnemobus.actors.memory.search.ranker import MemoryCandidate
from mnemobus.actors.memory.sql import StoredRecord
from mnemobus.actors.memory.write.entries import entry_for
from mnemobus.schemas import Record

NOW = datetime(2026, 5, 13, 12, tzinfo=UTC)


def stored(n, text, days_ago=0, position=None, kind="fact", **fields):
    record = Record(id=f"r{n}", kind=kind, text=text, time=NOW - timedelta(days_ago), origin="chat", **fields)
    return StoredRecord(n=n, position=position, entry=entry_for(record, record.id), record=record)


def candidate(n, text, matched=(), relevance=1.0, score=0.0, **fields):
    match = Match(matched=frozenset(matched), length=5, keywords=0.0, cosine=None, meaning=0.0, relevance=relevance)
    return MemoryCandidate(stored(n, text, **fields), match, score)
