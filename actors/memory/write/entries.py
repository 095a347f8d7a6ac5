"""Decides what to store for something that was said."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal

from msgspec.structs import replace

from mnemobus.actors.lib.language.dates import find_dates
from mnemobus.actors.lib.language.sentences import mood_of, mood_of_message, sentences, statements
from mnemobus.actors.lib.language.user_traits import PREFERENCE
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.memory.sql import Entry
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import AgentReply, UserMessage
from mnemobus.schemas.memory import AddMemory, Origin, PastMessage, Record, RecordKind

_IMPORTED_FIELDS = ("id", "text", "role", "speaker", "session", "project", "sources")
_LONGEST_FACT = 500
_SCANNED = 4000


def entry_for_message(message: UserMessage, envelope: Envelope, now: datetime) -> Entry:
    """A message that only states things is kept as a fact."""
    fact = as_fact(message.content) if message.message_type != "question" else None
    record = record_for(envelope, now, fact_kind(fact) if fact else "message", fact or message.content, "chat")
    entry = entry_for(replace(record, role="user"), envelope.id, envelope.turn)
    # Its client says that it asks, though it reads like a statement.
    is_marked_question = message.message_type == "question" and mood_of_message(message.content) != "question"
    return replace(entry, informs=False) if is_marked_question else entry


def entry_for_reply(reply: AgentReply, envelope: Envelope, now: datetime) -> Entry:
    record = replace(record_for(envelope, now, "message", reply.content, "chat"), role="agent", sources=reply.sources)
    return entry_for(record, envelope.id, envelope.turn, searchable=not reply.citations)


def entry_for_fact(command: AddMemory, envelope: Envelope, now: datetime, older: Record | None) -> Entry:
    """A correction takes the key and the category of the `older` record."""
    record = replace(
        record_for(envelope, now, command.kind or fact_kind(command.text), command.text, "add"),
        key=command.key or (older.key if older and older.kind != "task" else None),
        category=command.category or (older.category if older else None),
        sources=command.sources,
    )
    entry = entry_for(record, envelope.id, envelope.turn)
    return replace(entry, digest=derived_id(command.text)) if command.verbatim else entry


def entry_for_import(past: PastMessage, event: str, now: datetime) -> Entry:
    given = {name: getattr(past, name) for name in _IMPORTED_FIELDS}
    return entry_for(Record(**given, time=past.time or now, kind="message", origin="import"), event)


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
        informs=not is_message or _has_mood(head, "statement", "instruction"),
        about=(spans[0].start.toordinal(), spans[0].end.toordinal()) if spans else None,
        digest=digest_of(record.text) if record.kind in ("fact", "preference", "pattern") else None,
    )


def fact_kind(text: str) -> Literal["fact", "preference"]:
    return "preference" if PREFERENCE.search(text[:_SCANNED]) else "fact"


def as_fact(message: str) -> str | None:
    """Return a short message that only states things, without any "remember that"; otherwise None."""
    if len(message) > _LONGEST_FACT or _has_mood(message, "question", "instruction"):
        return None
    stated = statements(message)
    return message[message.index(stated[0]) :].strip() if stated and stated[0] in message else None


def _has_mood(text: str, *moods: str) -> bool:
    return any(mood_of(sentence) in moods for sentence in sentences(text))


def digest_of(text: str) -> str:
    """The same for two texts that differ only in spacing, closing punctuation, or the case of plain words."""
    # A word with a digit or a symbol may be a password, whose case matters.
    words = [fold(word) if word.strip(",.'").isalpha() else word for word in text.strip().rstrip(".!。！").split()]
    return blake2b(" ".join(words).encode(), digest_size=10).hexdigest()
