"""How alike two short texts are in their wording."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from mnemobus.actors.lib.text.terms import CJK, fold, stem

Array = NDArray[np.float32]

_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")
_DIGITS = re.compile(r"\d+")


def unigrams(text: str) -> list[str]:
    """Unlike search terms these keep the small words, which tell "how do I" from "did I"."""
    return [stem(word) if word.isascii() else word for word in _WORD.findall(_DIGITS.sub("0", fold(text)))]


def bigrams(text: str) -> list[str]:
    words = unigrams(text)
    return [f"{first} {second}" for first, second in zip(["^", *words], [*words, "$"], strict=True)]


def letter_runs(text: str) -> list[str]:
    """These survive misspellings, and words that are run together."""
    runs: list[str] = []
    for word in _WORD.findall(fold(text)):
        padded = f" {word} "
        runs += [padded[at : at + size] for size in (3, 4) for at in range(len(padded) - size + 1)]
    return runs


class Overlap:
    """The cosine between a text's features and those of each stored text, with rare features counting most."""

    def __init__(self, split: Callable[[str], Iterable[str]], texts: Sequence[str], unseen: float = 1.0) -> None:
        """With `unseen` at 0, features that no stored text has do not count against a match."""
        self._split = split
        self._count = len(texts)
        rows: defaultdict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(texts):
            for feature in set(split(text)):
                rows[feature].append(number)
        self._unseen = unseen * (1 + math.log(1 + len(texts))) ** 2
        self._postings = {
            feature: (np.array(found), (1 + math.log((1 + len(texts)) / (1 + len(found)))) ** 2)
            for feature, found in rows.items()
        }
        self._lengths = np.sqrt(self._summed(list(self._postings.values()))) + 1e-9

    def __call__(self, text: str) -> Array:
        features = set(self._split(text))
        known = [self._postings[feature] for feature in sorted(features) if feature in self._postings]
        length = math.sqrt(sum(weight for _, weight in known) + self._unseen * (len(features) - len(known))) + 1e-9
        return (self._summed(known) / self._lengths / length).astype(np.float32)

    def _summed(self, postings: Sequence[tuple[NDArray[np.int64], float]]) -> NDArray[np.float64]:
        if not postings:
            return np.zeros(self._count)
        weights = np.repeat([weight for _, weight in postings], [len(rows) for rows, _ in postings])
        return np.bincount(np.concatenate([rows for rows, _ in postings]), weights, self._count).astype(np.float64)
