"""Decides what to store for something that was said."""

from hashlib import blake2b
from typing import Literal

from mnemobus.actors.lib.language.dates import find_dates
from mnemobus.actors.lib.language.sentences import mood_of, sentences, statements
from mnemobus.actors.lib.language.user_traits import PREFERENCE
from mnemobus.actors.lib.text.terms import fold
from mnemobus.actors.memory.sql import Entry
from mnemobus.schemas.memory import Record

_LONGEST_FACT = 500
_SCANNED = 4000


def entry_for(record: Record, event: str, turn: str | None = None, *, searchable: bool = True) -> Entry:
    head = record.text[:_SCANNED]
    is_message = record.kind == "message"
    spans = find_dates(head, record.time.date())
    return Entry(
        record=record,
        event=event,
        turn=turn,
        searchable=searchable,
        informs=not is_message or any(mood_of(each) in ("statement", "instruction") for each in sentences(head)),
        about=(spans[0].start.toordinal(), spans[0].end.toordinal()) if spans else None,
        digest=digest_of(record.text) if record.kind in ("fact", "preference", "pattern") else None,
    )


def fact_kind(text: str) -> Literal["fact", "preference"]:
    return "preference" if PREFERENCE.search(text[:_SCANNED]) else "fact"


def as_fact(message: str) -> str | None:
    """Return a short message that only states things, without any "remember that"; otherwise None."""
    if len(message) > _LONGEST_FACT or any(mood_of(each) in ("question", "instruction") for each in sentences(message)):
        return None
    stated = statements(message)
    return message[message.index(stated[0]) :].strip() if stated and stated[0] in message else None


def digest_of(text: str) -> str:
    """The same for two texts that differ only in spacing, closing punctuation, or the case of plain words."""
    # A word with a digit or a symbol may be a password, whose case matters.
    words = [fold(word) if word.strip(",.'").isalpha() else word for word in text.strip().rstrip(".!。！").split()]
    return blake2b(" ".join(words).encode(), digest_size=10).hexdigest()
