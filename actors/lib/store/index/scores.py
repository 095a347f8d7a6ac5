"""Scores one row against one query, by its words and by its meaning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Fusion = Literal["zscore", "rrf"]

_K1, _B = 1.2, 0.5
_KEYWORD_WEIGHT = 5.0
"""A row with every keyword gains as much as one whose cosine is five deviations above the mean."""
_RRF_OFFSET = 10


@dataclass(slots=True)
class Match:
    """The evidence for one row. Only `relevance` depends on the other rows."""

    matched: frozenset[str]
    length: int
    keywords: float
    """BM25 over the most that the query's terms could score in a row of average length."""
    cosine: float | None
    meaning: float
    """How many deviations the cosine lies above the user's other rows'. 0 without one."""
    relevance: float = 0.0


def term_weights(frequencies: Mapping[str, int], documents: int) -> dict[str, float]:
    """Return each term's share of the query, by inverse document frequency. They sum to 1."""
    idf = {term: math.log(1 + (documents - count + 0.5) / (count + 0.5)) for term, count in frequencies.items()}
    total = sum(idf.values()) or 1.0
    return {term: value / total for term, value in idf.items()}


def bm25(counts: Mapping[str, int], length: int, weights: Mapping[str, float], average_length: float) -> float:
    damping = _K1 * (1 - _B + _B * length / max(average_length, 1.0))
    return sum(weights[term] * count * (_K1 + 1) / (count + damping) for term, count in counts.items())


def fuse(matches: Sequence[Match], method: Fusion) -> None:
    """Set each match's `relevance`, on about the same scale with either method."""
    if method == "zscore":
        for match in matches:
            match.relevance = match.meaning + _KEYWORD_WEIGHT * match.keywords
        return
    for match in matches:
        match.relevance = 0.0
    by_keywords = sorted((match for match in matches if match.keywords), key=lambda match: -match.keywords)
    by_meaning = sorted((match for match in matches if match.cosine is not None), key=lambda match: -match.meaning)
    for ranking in (by_keywords, by_meaning):
        for rank, match in enumerate(ranking):
            match.relevance += 4 * _RRF_OFFSET / (_RRF_OFFSET + rank)
