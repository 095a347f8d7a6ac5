"""Scores one source's candidates, and merges what the sources found."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from mnemobus.actors.knowledge.query_parser import KnowledgeQuery
from mnemobus.actors.lib.text.terms import fold, has_cjk
from mnemobus.actors.lib.text.tokens import estimate_tokens
from mnemobus.schemas.knowledge import Passage
from mnemobus.schemas.settings import Source

_KEYWORD_SCALE = 14.0
_NEIGHBOURS = 6
_NEIGHBOUR_WEIGHT = 1.5
_CLEAR_LEAD = 7.0
_TOPICAL_TERMS = 5
_SAME_FILE_PENALTY = 3.0
_MAX_RELEVANCE_GAP = 0.45
_KEYWORD_WEIGHT = {"vector": 0.5, "document": 0.7}
THRESHOLD = 0.4
_ACROSS_LANGUAGES = 4.8
_USUAL_ODDS = {(False, False): 5.2, (True, True): 6.8}
"""By whether the query and the passage are Chinese. Unrelated texts in one language have higher cosines."""


@dataclass(frozen=True)
class Evidence:
    keywords: float
    """BM25 as a share of what the query could score."""
    cosine: float | None
    meaning: float
    """Deviations above the source's usual cosine."""
    terms: Sequence[str]


def rank(
    passages: Mapping[int, Passage], evidence: Mapping[int, Evidence], source: Source, query: KnowledgeQuery
) -> list[Passage]:
    numbers = [n for n in evidence if n in passages]
    if not numbers:
        return []
    share = _KEYWORD_WEIGHT[source.kind] if source.keyword_weight is None else source.keyword_weight
    own = [evidence[n] for n in numbers]
    scores = np.array([2 * ((1 - share) * item.meaning + share * _KEYWORD_SCALE * item.keywords) for item in own])
    is_chinese = has_cjk(query.text)
    # A Chinese word gives about three terms.
    if len(set(query.terms)) // (3 if is_chinese else 1) >= _TOPICAL_TERMS and len(own) > 2 * _NEIGHBOURS:
        scores = _with_neighbours(scores, own, [passages[n].source for n in numbers])
    hits, seen = [], Counter[str]()
    for at in np.argsort(-scores, kind="stable"):
        passage = passages[numbers[at]]
        # A file's second chunk says less that is new than another file's first.
        score = float(scores[at]) - _SAME_FILE_PENALTY * min(seen[passage.source], 2)
        seen[passage.source] += 1
        relevance = _relevance(own[at], share, (is_chinese, has_cjk(passage.text)))
        hits.append(replace(passage, score=round(score, 3), relevance=round(relevance, 3)))
    return sorted((hit for hit in hits if hit.relevance > 0), key=lambda hit: -hit.score)


def _relevance(evidence: Evidence, share: float, scripts: tuple[bool, bool]) -> float:
    """Either kind of evidence can make a passage relevant, and both together more so."""
    by_words = min(1.0, 2 * share) * min(1.0, evidence.keywords)
    if not evidence.cosine:
        return by_words
    usual = _USUAL_ODDS.get(scripts, _ACROSS_LANGUAGES)
    odds = 7 * evidence.cosine + 0.45 * min(evidence.meaning, 5) + 4 * evidence.keywords - usual
    return 1 - (1 - by_words) * (1 - min(1.0, 2 - 2 * share) / (1 + math.exp(-odds)))


def _with_neighbours(scores: np.ndarray, evidence: Sequence[Evidence], files: Sequence[str]) -> np.ndarray:
    """Passages on one topic are relevant together, so each borrows from those that it is worded like.

    A question with one clear answer, or one that no passage shares words with, gains nothing by that.
    """
    best = int(scores.argmax())
    is_other = np.array(files)[:, None] != np.array(files)
    lead = scores[best] - scores[is_other[best]].max(initial=-np.inf)
    weight = _NEIGHBOUR_WEIGHT * max(0.0, 1 - lead / _CLEAR_LEAD) ** 0.5
    if not weight or sum(item.keywords > 0.15 for item in evidence) < _NEIGHBOURS:
        return scores
    spread = Counter(term for item in evidence for term in set(item.terms))
    columns = {term: column for column, term in enumerate(term for term, count in spread.items() if count > 1)}
    counts = np.zeros((len(evidence), len(columns) + 1), np.float32)
    for row, item in enumerate(evidence):
        np.add.at(counts[row], [columns.get(term, -1) for term in item.terms], 1)
    rarity = np.log(1 + len(evidence) / np.array([spread[term] for term in columns], np.float32))
    vectors = np.log1p(counts[:, :-1]) * rarity
    unshared = counts[:, -1] * (math.log(2) * math.log(1 + len(evidence))) ** 2
    lengths = np.sqrt((vectors**2).sum(axis=1) + unshared) + 1e-9
    alike = vectors @ vectors.T / lengths / lengths[:, None] * is_other
    near = np.where(alike >= np.sort(alike)[:, [-_NEIGHBOURS]], alike, 0) ** 2
    borrowed = near @ scores / (near.sum(axis=1) + 1e-9)
    return np.asarray(scores + weight * (borrowed - np.median(borrowed)))


def within_limits(hits: Sequence[Passage], source: Source) -> list[Passage]:
    """Apply a source's threshold, top-k and token cap."""
    threshold = THRESHOLD if source.threshold is None else source.threshold
    kept = [hit for hit in hits if hit.relevance >= threshold]
    if source.threshold is None and kept:
        best = max(hit.relevance for hit in kept)
        kept = [hit for hit in kept if hit.relevance >= best - _MAX_RELEVANCE_GAP]
    token_budget, fitted = source.max_tokens, list[Passage]()
    for hit in kept[: source.top_k]:
        cost = estimate_tokens(hit.text)
        if cost > token_budget and not fitted:
            return [replace(hit, text=hit.text[: len(hit.text) * token_budget // cost])]
        if cost <= token_budget:
            token_budget -= cost
            fitted.append(hit)
    return fitted


def merge(hits: Sequence[Passage], sources: Mapping[str, Source], trims: bool) -> list[Passage]:
    """Order by priority and score, and drop each text that a better hit has. With `trims`, cut overlaps too."""
    kept: dict[str, Passage] = {}
    for hit in sorted(hits, key=lambda hit: (-sources[hit.collection].priority, -hit.score)):
        key = "".join(fold(hit.text).split())
        for other in kept.values() if trims else ():
            hit = _without_overlap(hit, other)
        if hit.text.strip():
            kept.setdefault(key, hit)
    return list(kept.values())


def _without_overlap(hit: Passage, other: Passage) -> Passage:
    end, other_end = hit.start + len(hit.text), other.start + len(other.text)
    is_same_page = (hit.source, hit.page) == (other.source, other.page) and "/" in hit.source
    if not is_same_page or end <= other.start or other_end <= hit.start:
        return hit
    if other.start <= hit.start:
        return replace(hit, text=hit.text[other_end - hit.start :], start=other_end)
    return replace(hit, text=hit.text[: other.start - hit.start])
