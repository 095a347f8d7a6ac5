"""Orders the records that a search has found.

The score is a weighted sum. The weights were fitted on conversations with known evidence, and rounded.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from mnemobus.actors.memory.sql import Stored
from mnemobus.actors.memory.understanding import Query
from mnemobus.actors.store.scoring import Match
from mnemobus.actors.text.dates import find_dates
from mnemobus.actors.text.terms import has_cjk

HALF_LIFE = timedelta(days=30)
TELLING_LAG_DAYS = 7
"""People mostly tell of a thing within this many days of it."""

_OWN = 0.4
_BEST_OF_SESSION = 0.3
_WORDS_NEARBY = 2.5
_WORDS_IN_SESSION = 1.5
_ANSWERS_A_MATCHING_QUESTION = 0.25
_NEIGHBOUR = 0.08
_SPEAKER = 2.5
_DAY = 4.0
_SAYS_WHEN = 1.5
_NAMES_A_DAY = 0.5
_OPENS_SESSION = 0.8
_LENGTH = 0.5
_ENDS_IN_QUESTION = -0.5
_UNINFORMATIVE = -4.0
_BY_AGENT = -1.0
_IDENTIFIER = 6.0
_RECENCY = 0.25
_SAME_PROJECT = 0.3
_FULL_LENGTH = 3.0


@dataclass(slots=True, eq=False)
class Candidate:
    stored: Stored
    match: Match
    score: float = 0.0
    coverage: float = 0.0
    is_on_day: bool = False
    prompt: Stored | None = None
    """What someone else said just before it."""
    outdated_by: "Candidate | None" = None
    follows: "list[Candidate]" = field(default_factory=list)
    """The records that it corrects, or may."""


@dataclass(frozen=True)
class Asking:
    """The query, and where and when it is asked."""

    query: Query
    weights: Mapping[str, float]
    identifiers: frozenset[str]
    """Query terms such as a ticket's number, which nothing else can stand in for."""
    now: datetime
    project: str | None


def rank(candidates: Sequence[Candidate], asking: Asking) -> list[Candidate]:
    """Set every score, and return the candidates best first."""
    by_place = {(c.stored.record.session, c.stored.position): c for c in candidates if c.stored.position}
    best: defaultdict[str | None, float] = defaultdict(float)
    words: defaultdict[str | None, set[str]] = defaultdict(set)
    for (session, _), candidate in by_place.items():
        best[session] = max(best[session], _relevance(candidate, asking))
        words[session] |= candidate.match.matched
    for candidate in candidates:
        session, position = candidate.stored.record.session, candidate.stored.position
        near = {step: by_place.get((session, position + step)) for step in (-2, -1, 1, 2)} if position else {}
        candidate.coverage = _share(candidate.match.matched, asking)
        if any(other and _voice(other) != _voice(candidate) for other in (near.get(-1), near.get(1))):
            score = _in_dialogue(candidate, near, asking)
            score += _BEST_OF_SESSION * best[session] + _WORDS_IN_SESSION * _share(words[session], asking)
        else:
            score = _alone(candidate, asking)
        candidate.score = score + _circumstances(candidate, asking)
    return sorted(candidates, key=lambda c: (c.score, c.stored.record.time, c.stored.n), reverse=True)


def _voice(candidate: Candidate) -> str | None:
    return candidate.stored.record.speaker or candidate.stored.record.role


def _share(matched: Iterable[str], asking: Asking) -> float:
    return sum(asking.weights[term] for term in matched)


def _implied_share(candidate: Candidate, asking: Asking) -> float:
    """Across languages, a lack of shared words is no evidence, so meaning stands in for them."""
    if has_cjk(candidate.stored.record.text[:200]) == has_cjk(asking.query.text):
        return 0.0
    return min(max(min((candidate.match.meaning - 1) / 3, 3 * (candidate.match.cosine or 0) - 1), 0.0), 1.0)


def _relevance(candidate: Candidate | None, asking: Asking) -> float:
    return candidate.match.relevance + 4 * _implied_share(candidate, asking) if candidate else 0.0


def _alone(candidate: Candidate, asking: Asking) -> float:
    """Score a record as if it were a whole conversation, so that it compares with turns of one."""
    share = max(candidate.coverage, _implied_share(candidate, asking))
    score = (_OWN + _BEST_OF_SESSION + 2 * _NEIGHBOUR) * _relevance(candidate, asking)
    # With no context to supply the other words, one word in common is more often chance than evidence.
    score += (_WORDS_NEARBY + _WORDS_IN_SESSION) * share * (2 * share - 1) + _LENGTH * _FULL_LENGTH + _OPENS_SESSION
    return score + (0.0 if candidate.stored.entry.informs else _UNINFORMATIVE)


def _in_dialogue(candidate: Candidate, near: Mapping[int, Candidate | None], asking: Asking) -> float:
    """A turn often makes sense only with those around it: "Yes, last week" repeats no word of its subject."""
    record, before = candidate.stored.record, near[-1]
    nearby = candidate.match.matched.union(*(c.match.matched for step in (-2, -1, 1) if (c := near[step])))
    score = _OWN * _relevance(candidate, asking)
    score += _WORDS_NEARBY * max(_share(nearby, asking), _implied_share(candidate, asking))
    score += _NEIGHBOUR * sum(_relevance(near[step], asking) for step in (-2, 1, 2))
    score += _LENGTH * min(math.log1p(candidate.match.length), _FULL_LENGTH)
    score += _OPENS_SESSION * (candidate.stored.position == 1)
    score += _ENDS_IN_QUESTION * record.text.rstrip().endswith(("?", "？"))
    if before and _voice(before) != _voice(candidate):
        candidate.prompt = before.stored
        if "?" in before.stored.record.text or "？" in before.stored.record.text:
            score += _ANSWERS_A_MATCHING_QUESTION * _relevance(before, asking)
    return score + (0.0 if candidate.stored.entry.informs or record.speaker else _UNINFORMATIVE)


def _circumstances(candidate: Candidate, asking: Asking) -> float:
    record, query = candidate.stored.record, asking.query
    names_a_day = candidate.stored.entry.about is not None
    candidate.is_on_day = bool(query.days) and _is_on_day(candidate.stored, query)
    score = _DAY * candidate.is_on_day + names_a_day * (
        _SAYS_WHEN * query.asks_when + _NAMES_A_DAY * bool(record.speaker)
    )
    if record.speaker:
        score += _SPEAKER * (record.speaker in query.speakers)
    elif query.speakers:
        score += _SPEAKER * any(name.split()[0].lower() in record.text.lower() for name in query.speakers)
    if asking.identifiers:
        score += _IDENTIFIER * len(asking.identifiers & candidate.match.matched) / len(asking.identifiers)
    age = timedelta() if record.kind == "preference" else max(asking.now - record.time, timedelta())
    score += _RECENCY * math.pow(0.5, age / HALF_LIFE)
    score += _SAME_PROJECT * (record.project is not None and record.project == asking.project)
    return score + _BY_AGENT * (record.role == "agent" and not record.speaker)


def _is_on_day(stored: Stored, query: Query) -> bool:
    said = stored.record.time.date()
    named = find_dates(stored.record.text, said) if stored.entry.about else []
    # A year named in passing says little about any one day of it.
    narrow = [span for span in named if (span.end - span.start).days <= 92]
    return any(
        start <= said < end
        or (end <= said < end + timedelta(TELLING_LAG_DAYS) and bool(stored.record.speaker))
        or any(span.start < end and start < span.end for span in narrow)
        for start, end in query.days
    )
