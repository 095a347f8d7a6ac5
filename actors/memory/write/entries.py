"""Decides what to store for something that was said."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal

from msgspec.structs import replace

from mnemobus.actors.lib.language.dates import find_dates
from mnemobus.actors.lib.language.sentences import mood_of, sentences
from mnemobus.actors.lib.reader.client import STATEMENT_KINDS, ReaderClient
from mnemobus.actors.lib.reader.interpretation import Interpretation
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.memory.sql import Entry
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import AgentReply
from mnemobus.schemas.memory import FACT_KINDS, AddMemory, Origin, PastMessage, Record, RecordKind
from mnemobus.schemas.reader import MessageKind

_IMPORTED_FIELDS = ("id", "text", "role", "speaker", "session", "project", "sources")
EVERYWHERE = 0.6
"""How sure the reader must be that a rule is meant for every project."""
_SCANNED = 4000


def entries_for_message(content: str, meaning: Interpretation, envelope: Envelope, now: datetime) -> list[Entry]:
    """Return the message's entry, and then those of its facts. One that is a single fact is kept as that."""
    message = replace(record_for(envelope, now, "message", content, "chat"), role="user")
    facts = [replace(message, kind=record_kind(kind), text=text) for kind, text in meaning.facts]
    is_statement = meaning.kind in STATEMENT_KINDS
    if is_statement and len(facts) == 1:
        return [entry_for(facts[0], envelope.id, envelope.turn)]
    # Whatever is drawn from it is what a search should find.
    is_whole = meaning.is_note or not (facts or meaning.kind == "todo")
    entry = entry_for(message, envelope.id, envelope.turn, searchable=is_whole)
    parts = [replace(fact, id=derived_id(message.id, fact.text), role=None, sources=(message.id,)) for fact in facts]
    return [
        replace(entry, informs=is_statement or meaning.is_note or meaning.kind in ("request", "correction")),
        *(entry_for(part, envelope.id, envelope.turn) for part in parts),
    ]


def entry_for_reply(reply: AgentReply, envelope: Envelope, now: datetime) -> Entry:
    record = replace(record_for(envelope, now, "message", reply.content, "chat"), role="agent", sources=reply.sources)
    return entry_for(record, envelope.id, envelope.turn, searchable=not reply.citations)


def entry_for_fact(command: AddMemory, envelope: Envelope, now: datetime, older: Record | None) -> Entry:
    """A correction takes the key and the category of the `older` record."""
    record = replace(
        record_for(envelope, now, command.kind or "fact", command.text, "add"),
        key=command.key or (older.key if older and older.kind != "task" else None),
        category=command.category or (older.category if older else None),
        sources=command.sources,
    )
    is_for_everywhere = record.kind == "rule" and (command.everywhere or (older is not None and older.project is None))
    entry = entry_for(replace(record, project=None) if is_for_everywhere else record, envelope.id, envelope.turn)
    return replace(entry, digest=derived_id(command.text)) if command.verbatim else entry


def entry_for_import(past: PastMessage, event: str, now: datetime) -> Entry:
    given = {name: getattr(past, name) for name in _IMPORTED_FIELDS}
    return entry_for(
        Record(**given, time=past.time or now, kind="message", origin="import", category=past.agent), event
    )


def record_for(envelope: Envelope, now: datetime, kind: RecordKind, text: str, origin: Origin) -> Record:
    session, project = envelope.session, envelope.project
    return Record(id=envelope.id, kind=kind, text=text, time=now, origin=origin, session=session, project=project)


def entry_for(record: Record, event: str, turn: str | None = None, *, searchable: bool = True) -> Entry:
    head = record.text[:_SCANNED]
    is_message = record.kind == "message"
    spans = find_dates(head, record.time.date())
    return Entry(
        record=record,
        event=event,
        turn=turn,
        searchable=searchable,
        informs=not is_message or any(mood_of(part) in ("statement", "instruction") for part in sentences(head)),
        about=(spans[0].start.toordinal(), spans[0].end.toordinal()) if spans else None,
        digest=digest_of(record.text) if record.kind in FACT_KINDS else None,
    )


def record_kind(kind: MessageKind) -> Literal["fact", "preference", "rule"]:
    return "rule" if kind == "rule" else "preference" if kind in ("preference", "concise", "detailed") else "fact"


async def guess_kind(reader: ReaderClient, text: str) -> Literal["fact", "preference"]:
    classified = await reader.classify([text])
    return "preference" if classified and record_kind(classified[0].kind) == "preference" else "fact"


def digest_of(text: str) -> str:
    """The same for two texts that differ only in spacing, closing punctuation, or the case of plain words."""
    # A word with a digit or a symbol may be a password, whose case matters.
    words = [fold(word) if word.strip(",.'").isalpha() else word for word in text.strip().rstrip(".!。！").split()]
    return blake2b(" ".join(words).encode(), digest_size=10).hexdigest()
