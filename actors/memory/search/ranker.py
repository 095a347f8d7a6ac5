"""Orders the records that a search has found.

The score is a weighted sum. The weights were fitted on conversations with known evidence, and rounded.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

from mnemobus.actors.lib.language.dates import find_dates
from mnemobus.actors.lib.store.index.scores import Match
from mnemobus.actors.lib.text.terms import has_cjk
from mnemobus.actors.memory.search.query_parser import MemoryQuery, SearchScope
from mnemobus.actors.memory.sql import StoredRecord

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
_IDENTIFIER_ROWS = 20
_RECENCY = 0.25
_SAME_PROJECT = 0.3
_FULL_LENGTH = 3.0


@dataclass(slots=True, eq=False)
class MemoryCandidate:
    stored: StoredRecord
    match: Match
    score: float = 0.0
    coverage: float = 0.0
    implied: float = 0.0
    """The coverage that its meaning suggests, if it is in the other language."""
    relevance: float = 0.0
    voice: str | None = None
    is_on_day: bool = False
    prompt: StoredRecord | None = None
    """What someone else said just before it."""
    first_fact: str | None = None
    """If it is one of a message's facts, the first of those. Only a recall sets it."""
    follows: "list[MemoryCandidate]" = field(default_factory=list)
    """The records that it corrects, or may."""


def rank(
    candidates: Sequence[MemoryCandidate],
    query: MemoryQuery,
    scope: SearchScope,
    weights: Mapping[str, float],
    frequencies: Mapping[str, int],
) -> list[MemoryCandidate]:
    """Set every score, and return the candidates best first."""
    share = cache(lambda matched: sum(weights[term] for term in matched))
    is_chinese = has_cjk(query.text)
    sessions: defaultdict[str | None, dict[int, MemoryCandidate]] = defaultdict(dict)
    for candidate in candidates:
        record = candidate.stored.record
        candidate.coverage = share(candidate.match.matched)
        candidate.implied = _implied_share(candidate.match) if has_cjk(record.text[:200]) != is_chinese else 0.0
        candidate.relevance = candidate.match.relevance + 4 * candidate.implied
        candidate.voice = record.speaker or record.role
        candidate.score = _score_alone(candidate)
        if candidate.stored.position:
            sessions[record.session][candidate.stored.position] = candidate
    for turns in sessions.values():
        whole = _BEST_OF_SESSION * max(0.0, *(turn.relevance for turn in turns.values()))
        whole += _WORDS_IN_SESSION * share(frozenset().union(*[turn.match.matched for turn in turns.values()]))
        for position, turn in turns.items():
            near = [turns.get(position + step) for step in (-2, -1, 1, 2)]
            if (near[1] and near[1].voice != turn.voice) or (near[2] and near[2].voice != turn.voice):
                nearby = turn.match.matched.union(*[other.match.matched for other in near[:3] if other])
                turn.score = whole + _score_in_dialogue(turn, near, share(nearby))
    # Terms such as a ticket's number, which nothing else can stand in for.
    rare = (term for term, rows in frequencies.items() if 0 < rows <= _IDENTIFIER_ROWS and not query.days)
    identifiers = {term for term in rare if len(term) > 3 and any(map(str.isdigit, term))}
    for candidate in candidates:
        candidate.score += _score_metadata(candidate, query, scope, identifiers)
    return sorted(candidates, key=lambda hit: (hit.score, hit.stored.n), reverse=True)


def _implied_share(match: Match) -> float:
    """Across languages, a lack of shared words is no evidence, so meaning stands in for them."""
    return min(max(min((match.meaning - 1) / 3, 3 * (match.cosine or 0) - 1), 0.0), 1.0)


def _score_alone(candidate: MemoryCandidate) -> float:
    """Score a record as if it were a whole conversation, so that it compares with turns of one."""
    share = max(candidate.coverage, candidate.implied)
    score = (_OWN + _BEST_OF_SESSION + 2 * _NEIGHBOUR) * candidate.relevance + _LENGTH * _FULL_LENGTH + _OPENS_SESSION
    # With no context to supply the other words, one word in common is more often chance than evidence.
    score += (_WORDS_NEARBY + _WORDS_IN_SESSION) * share * (2 * share - 1)
    return score + (0.0 if candidate.stored.entry.informs else _UNINFORMATIVE)


def _score_in_dialogue(
    candidate: MemoryCandidate, near: Sequence[MemoryCandidate | None], share_nearby: float
) -> float:
    """A turn often makes sense only with those around it: "Yes, last week" repeats no word of its subject."""
    record, (own_last, before, *after) = candidate.stored.record, near
    score = _OWN * candidate.relevance + _WORDS_NEARBY * max(share_nearby, candidate.implied)
    score += _NEIGHBOUR * sum([other.relevance for other in (own_last, *after) if other])
    score += _LENGTH * min(math.log1p(candidate.match.length), _FULL_LENGTH)
    score += _OPENS_SESSION * (candidate.stored.position == 1)
    score += _ENDS_IN_QUESTION * record.text.rstrip().endswith(("?", "？"))
    if before and before.voice != candidate.voice:
        candidate.prompt = before.stored
        if "?" in before.stored.record.text or "？" in before.stored.record.text:
            score += _ANSWERS_A_MATCHING_QUESTION * before.relevance
    return score + (0.0 if candidate.stored.entry.informs or record.speaker else _UNINFORMATIVE)


def _score_metadata(candidate: MemoryCandidate, query: MemoryQuery, scope: SearchScope, identifiers: set[str]) -> float:
    record = candidate.stored.record
    names_a_day = candidate.stored.entry.about is not None
    candidate.is_on_day = bool(query.days) and _is_on_day(candidate.stored, query)
    day_bonus = _SAYS_WHEN * query.asks_when + _NAMES_A_DAY * bool(record.speaker)
    score = _DAY * candidate.is_on_day + names_a_day * day_bonus
    if record.speaker:
        score += _SPEAKER * (record.speaker in query.speakers)
    elif query.speakers:
        score += _SPEAKER * any(name.split()[0].lower() in record.text.lower() for name in query.speakers)
    if identifiers:
        score += _IDENTIFIER * len(identifiers & candidate.match.matched) / len(identifiers)
    age = timedelta() if record.kind in ("preference", "rule") else max(scope.now - record.time, timedelta())
    score += _RECENCY * math.pow(0.5, age / HALF_LIFE)
    score += _SAME_PROJECT * (record.project is not None and record.project == scope.project)
    return score + _BY_AGENT * (record.role == "agent" and not record.speaker)


def _is_on_day(stored: StoredRecord, query: MemoryQuery) -> bool:
    said = stored.record.time.date()
    lag = timedelta(TELLING_LAG_DAYS if stored.record.speaker else 0)
    if any(start <= said < end + lag for start, end in query.days):
        return True
    named = find_dates(stored.record.text, said) if stored.entry.about else []
    # A year named in passing says little about any one day of it.
    narrow = [span for span in named if (span.end - span.start).days <= 92]
    return any(span.start < end and start < span.end for span in narrow for start, end in query.days)
