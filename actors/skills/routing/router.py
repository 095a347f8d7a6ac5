"""Scores every skill for a text, on a scale that its own examples calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnemobus.actors.skills.routing.examples import Chain, Example
from mnemobus.actors.skills.routing.features import Array, Overlap, letter_runs
from mnemobus.actors.skills.routing.regression import Regression
from mnemobus.actors.text.terms import terms

P = dict(
    cover=0.55,
    cos0=0.25,
    cos=1.0,
    terms=0.9,
    runs=0.5,
    direct=0.6,
    floor=0.0,
    scale=0.4,
    q=0.05,
    prior=0.3,
    top=0.36,
    desc=0.6,
)


@dataclass(frozen=True)
class Scores:
    evidence: Array
    """For each skill. About 1 for one of its own examples, and 0 for an unrelated text."""
    support: Array
    """For each of the router's chains, as a whole."""


class Router:
    def __init__(self, names: Sequence[str], examples: Sequence[Example], vectors: Array | None) -> None:
        """`vectors` has a row for each example. With None, routing is by words alone."""
        self.names = list(names)
        self.index = {name: number for number, name in enumerate(names)}
        kept = _without_covered_background(examples, vectors)
        self.examples = examples = [examples[row] for row in kept]
        vectors = None if vectors is None else vectors[kept]
        self.chains: list[Chain] = list(
            dict.fromkeys([*((name,) for name in names), *(each.steps for each in examples if each.steps)])
        )
        self.members = np.zeros((len(self.chains), len(names)), np.float32)
        """Which skills each chain holds."""
        for number, chain in enumerate(self.chains):
            self.members[number, [self.index[name] for name in chain]] = 1
        numbers = {chain: number for number, chain in enumerate(self.chains)}
        labels = [numbers.get(each.steps) for each in examples]
        self._regression = Regression([each.text for each in examples], vectors, labels, len(self.chains))
        requests = [row for row, each in enumerate(examples) if each.kind in ("example", "lesson") and each.steps]
        wanted = self.members[[numbers[examples[row].steps] for row in requests]]
        self.dbg = (
            self._regression.left_out[[r for r, e in enumerate(examples) if not e.steps]] @ self.members,
            self._regression.left_out[requests] @ self.members,
            wanted,
        )
        self._descriptions = _Descriptions(self.index, examples, vectors, wanted.sum(axis=0))
        self._scale, self.bar, self._spread = _calibrated(self._regression.left_out[requests] @ self.members, wanted)

    def score(self, text: str, vector: Array | None) -> Scores:
        support = self._regression.predict(text, vector)
        return Scores(support @ self.members * self._scale + self._descriptions.match(text, vector), support)

    def confidence(self, evidence: float) -> float:
        """Return a score from 0 to 1, which is a half at the bar."""
        return round(float(1 / (1 + np.exp(np.clip((self.bar - evidence) / self._spread, -30, 30)))), 4)

    def evidence_for(self, confidence: float) -> float:
        odds = np.clip(confidence, 1e-12, 1 - 1e-12)
        return float(self.bar + self._spread * np.log(odds / (1 - odds)))


class _Descriptions:
    """Matches names, descriptions and capabilities directly. It matters for a skill with few examples."""

    def __init__(
        self, index: dict[str, int], examples: Sequence[Example], vectors: Array | None, counts: Array
    ) -> None:
        rows = [row for row, each in enumerate(examples) if each.kind in ("name", "description")]
        texts = [examples[row].text for row in rows]
        self._skills = np.array([index[examples[row].steps[0]] for row in rows])
        self._is_name = np.array([examples[row].kind == "name" for row in rows])
        self._has_name = np.isin(np.arange(len(index)), self._skills[self._is_name])
        self._vectors = None if vectors is None else vectors[rows, -1]
        self._terms, self._runs = (
            Overlap(terms, texts, unseen=P.get("unseen", 0.3)),
            Overlap(letter_runs, texts, unseen=P.get("unseen", 0.3)),
        )
        self._weights = (P["direct"] / (1 + counts) + P["floor"]).astype(np.float32)

    def match(self, text: str, vector: Array | None) -> Array:
        each = P["terms"] * self._terms(text) + P["runs"] * self._runs(text)
        if self._vectors is not None and vector is not None:
            each += P["cos"] * (self._vectors @ vector[-1] - P["cos0"])
        described, named = np.full((2, len(self._weights)), -1, np.float32)
        np.maximum.at(described, self._skills[~self._is_name], each[~self._is_name])
        np.maximum.at(named, self._skills[self._is_name], each[self._is_name])
        blended = np.where(self._has_name, P["desc"] * described + (1 - P["desc"]) * named, described)
        return np.asarray(self._weights * blended, np.float32)


def _without_covered_background(examples: Sequence[Example], vectors: Array | None) -> list[int]:
    """A text that stands for "no skill" is dropped where a user's skill does just that."""
    own = [row for row, each in enumerate(examples) if each.steps and not each.is_shipped]
    background = [row for row, each in enumerate(examples) if each.kind == "background"]
    if not own or not background:
        return list(range(len(examples)))
    if vectors is None:
        overlap = Overlap(terms, [examples[row].text for row in own])
        nearest = np.array([2 * overlap(examples[row].text).max() for row in background])
    else:
        nearest = (vectors[background, -1] @ vectors[own, -1].T).max(axis=1)
    covered = {row for row, cosine in zip(background, nearest, strict=True) if cosine > P["cover"]}
    return [row for row in range(len(examples)) if row not in covered]


def _calibrated(left_out: Array, wanted: Array) -> tuple[Array, float, float]:
    """Return a scale for each skill, the bar and the spread, from how the examples score when each is left out.

    A skill whose examples are varied scores its own requests low, and is scaled up. The bar is what
    nearly all rightly routed examples reach. With few examples it stays near its usual place.
    """
    counts = wanted.sum(axis=0)
    own = np.maximum((left_out * wanted).sum(axis=0) / np.maximum(counts, 1), 0) + 0.1
    is_known = counts >= 3
    if not is_known.any():
        return np.ones_like(counts), P["prior"], 0.08
    scale = np.where(is_known, (np.median(own[is_known]) / own) ** P["scale"], 1).astype(np.float32)
    scaled = left_out * scale
    right = scaled.max(axis=1)[wanted[np.arange(len(wanted)), scaled.argmax(axis=1)] > 0]
    trust = len(right) / (len(right) + 20)
    measured = float(np.quantile(right, P["q"])) if len(right) else 0
    return scale, min(trust * measured + (1 - trust) * P["prior"], P["top"]), 0.08
