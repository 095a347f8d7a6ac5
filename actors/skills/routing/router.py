"""Scores every skill for a text, on a scale that its own examples calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnemobus.actors.lib.text.overlap import Array, Overlap, letter_runs
from mnemobus.actors.lib.text.regression import Regression
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.skills.routing.examples import Chain, Example

_USUAL_THRESHOLD = 0.27
_SPREAD = 0.08
_MISSED_SHARE = 0.02
_SCALING = 0.4
_SHIPPED_MARGIN = 0.06
"""The built-in skills are offered every message of a conversation, so they need a little more."""
_COVERED_COSINE = 0.55
_DIRECT, _TERMS, _RUNS, _MEANING, _UNRELATED_COSINE, _DESCRIPTION_SHARE = 0.9, 0.9, 0.5, 1.2, 0.25, 0.7
_UNSEEN = 0.3


@dataclass(frozen=True)
class Scores:
    evidence: Array
    """For each skill. About 1 for one of its own examples, and 0 for an unrelated text."""
    support: Array
    """For each of the router's chains, as a whole."""


@dataclass(frozen=True)
class Wording:
    """How like each example and each description a text is worded. It needs no vector."""

    examples: Array
    descriptions: Array


class Router:
    def __init__(self, names: Sequence[str], examples: Sequence[Example], vectors: Array | None) -> None:
        """`vectors` has a row for each example. With None, routing is by words alone."""
        self.names = list(names)
        self.index = {name: number for number, name in enumerate(names)}
        kept = _without_covered_background(examples, vectors)
        self.examples = examples = [examples[row] for row in kept]
        vectors = None if vectors is None else vectors[kept]
        known_chains = (example.steps for example in examples if example.steps)
        self.chains: list[Chain] = list(dict.fromkeys([*((name,) for name in names), *known_chains]))
        self.members = np.zeros((len(self.chains), len(names)), np.float32)
        """Which skills each chain holds."""
        for number, chain in enumerate(self.chains):
            self.members[number, [self.index[name] for name in chain]] = 1
        numbers = {chain: number for number, chain in enumerate(self.chains)}
        labels = [numbers.get(example.steps) for example in examples]
        self._regression = Regression([example.text for example in examples], vectors, labels, len(self.chains))
        requests = [
            row for row, example in enumerate(examples) if example.kind in ("example", "lesson") and example.steps
        ]
        wanted = self.members[[numbers[examples[row].steps] for row in requests]]
        self._descriptions = _Descriptions(self.index, examples, vectors, wanted.sum(axis=0))
        self._scale, self.threshold = _calibrate(self._regression.left_out[requests] @ self.members, wanted)
        shipped = {example.steps[0] for example in examples if example.is_shipped and example.kind == "description"}
        self._margin = np.array([_SHIPPED_MARGIN * (name in shipped) for name in names], np.float32)

    def wording(self, text: str) -> Wording:
        return Wording(self._regression.wording(text), self._descriptions.wording(text))

    def score(self, wording: Wording, vector: Array | None) -> Scores:
        support = self._regression.predict(wording.examples, vector)
        direct = self._descriptions.match(wording.descriptions, vector)
        return Scores(support @ self.members * self._scale + direct - self._margin, support)

    def confidence(self, evidence: float) -> float:
        """Return a score from 0 to 1, which is a half at the threshold."""
        return round(float(1 / (1 + np.exp(np.clip((self.threshold - evidence) / _SPREAD, -30, 30)))), 4)

    def evidence_for(self, confidence: float) -> float:
        odds = np.clip(confidence, 1e-12, 1 - 1e-12)
        return float(self.threshold + _SPREAD * np.log(odds / (1 - odds)))


class _Descriptions:
    """Matches names, descriptions and capabilities directly. It matters for a skill with few examples."""

    def __init__(
        self, index: dict[str, int], examples: Sequence[Example], vectors: Array | None, counts: Array
    ) -> None:
        rows = [row for row, example in enumerate(examples) if example.kind in ("name", "description")]
        texts = [examples[row].text for row in rows]
        self._skills = np.array([index[examples[row].steps[0]] for row in rows])
        self._is_name = np.array([examples[row].kind == "name" for row in rows])
        self._has_name = np.isin(np.arange(len(index)), self._skills[self._is_name])
        self._vectors = None if vectors is None else vectors[rows, -1]
        self._terms, self._runs = (Overlap(terms, texts, unseen=_UNSEEN), Overlap(letter_runs, texts, unseen=_UNSEEN))
        self._weights = (_DIRECT / (1 + counts) ** 2).astype(np.float32)

    def wording(self, text: str) -> Array:
        return _TERMS * self._terms(text) + _RUNS * self._runs(text)

    def match(self, similarity: Array, vector: Array | None) -> Array:
        if self._vectors is not None and vector is not None:
            similarity = similarity + _MEANING * (self._vectors @ vector[-1] - _UNRELATED_COSINE)
        described, named = np.full((2, len(self._weights)), -1, np.float32)
        np.maximum.at(described, self._skills[~self._is_name], similarity[~self._is_name])
        np.maximum.at(named, self._skills[self._is_name], similarity[self._is_name])
        blended = np.where(self._has_name, _DESCRIPTION_SHARE * described + (1 - _DESCRIPTION_SHARE) * named, described)
        return np.asarray(self._weights * blended, np.float32)


def _without_covered_background(examples: Sequence[Example], vectors: Array | None) -> list[int]:
    """A text that stands for "no skill" is dropped where a user's skill does just that."""
    own = [row for row, example in enumerate(examples) if example.steps and not example.is_shipped]
    background = [row for row, example in enumerate(examples) if example.kind == "background"]
    if not own or not background:
        return list(range(len(examples)))
    if vectors is None:
        overlap = Overlap(terms, [examples[row].text for row in own])
        nearest = np.array([2 * overlap(examples[row].text).max() for row in background])
    else:
        nearest = (vectors[background, -1] @ vectors[own, -1].T).max(axis=1)
    covered = {row for row, cosine in zip(background, nearest, strict=True) if cosine > _COVERED_COSINE}
    return [row for row in range(len(examples)) if row not in covered]


def _calibrate(left_out: Array, wanted: Array) -> tuple[Array, float]:
    """Return a scale for each skill and the threshold, from how the examples score when each is left out.

    A skill whose examples are varied scores its own requests low, and is scaled up. The threshold is what
    nearly all rightly routed examples reach. It never rises above its usual place, and with
    few examples it stays near there.
    """
    counts = wanted.sum(axis=0)
    own_scores = np.maximum((left_out * wanted).sum(axis=0) / np.maximum(counts, 1), 0) + 0.1
    is_known = counts >= 3
    if not is_known.any():
        return np.ones_like(counts), _USUAL_THRESHOLD
    scale = np.where(is_known, (np.median(own_scores[is_known]) / own_scores) ** _SCALING, 1).astype(np.float32)
    scaled = left_out * scale
    right = scaled.max(axis=1)[wanted[np.arange(len(wanted)), scaled.argmax(axis=1)] > 0]
    trust = len(right) / (len(right) + 20)
    measured = float(np.quantile(right, _MISSED_SHARE)) if len(right) else 0
    return scale, min(trust * measured + (1 - trust) * _USUAL_THRESHOLD, _USUAL_THRESHOLD)
