"""Reads a search query: whose words it asks about, which days, and what is left to match."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from mnemobus.actors.lib.language.dates import DateSpan, find_dates
from mnemobus.actors.lib.language.questions import ASKS_WHEN, ROLE_NAMES
from mnemobus.actors.lib.text.stop_words import ENGLISH_STOP_WORDS
from mnemobus.actors.lib.text.terms import has_cjk

_LONGEST_QUERY = 4000
_OPEN_YEARS = 8
_MAX_SPANS = 3


@dataclass(frozen=True)
class SearchScope:
    """Whose memory is searched, and from when and where."""

    user: str
    now: datetime
    """In the user's zone."""
    project: str | None = None
    turn: str | None = None
    """Its own records are left out."""
    as_of: datetime | None = None
    """Memory is taken as it stood just before this time."""


@dataclass(frozen=True)
class MemoryQuery:
    text: str
    subject: str
    """The text without the speakers' names and the dates."""
    nameless: str
    """The text without the speakers' names."""
    as_spoken: str
    """As its speaker would put it: people do not call themselves by name."""
    speakers: frozenset[str]
    days: tuple[tuple[date, date], ...]
    asks_when: bool


def parse_query(text: str, known_speakers: Sequence[str], today: date) -> MemoryQuery:
    text = text[:_LONGEST_QUERY]
    named, nameless, as_spoken = set(), text, text
    lowered = text.lower()
    for speaker in known_speakers:
        first_name = speaker.split()[0].lower() if speaker.strip() else ""
        if len(first_name) < 2 or first_name not in lowered or speaker.lower() in ROLE_NAMES:
            continue
        pattern = _name_pattern(speaker)
        if pattern.search(text):
            named.add(speaker)
            nameless = pattern.sub(" ", nameless)
            as_spoken = pattern.sub(lambda match: "我" if has_cjk(text) else "my" if match[1] else "I", as_spoken)
    spans = find_dates(nameless, today)[:_MAX_SPANS]
    subject = nameless
    for span in reversed(spans):
        subject = f"{subject[: span.position[0]]} {subject[span.position[1] :]}"
    days = tuple(day_range for span in spans for day_range in _possible_days(span))
    return MemoryQuery(text, subject, nameless, as_spoken, frozenset(named), days, bool(ASKS_WHEN.search(text)))


def _name_pattern(speaker: str) -> re.Pattern[str]:
    forms = dict.fromkeys([speaker.strip(), speaker.split()[0]])
    # A name that is also a common word, such as Will, counts only with its capital.
    flags = 0 if speaker.split()[0].lower() in ENGLISH_STOP_WORDS | {"may"} else re.IGNORECASE
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, forms))})(['’]s)?(?![A-Za-z0-9])", flags)


def _possible_days(span: DateSpan) -> list[tuple[date, date]]:
    days = [(span.start, span.end)]
    for back in range(1, _OPEN_YEARS if span.is_year_open else 0):
        start = date(span.start.year - back, span.start.month, 1) + (span.start - span.start.replace(day=1))
        days.append((start, start + (span.end - span.start)))
    return days
