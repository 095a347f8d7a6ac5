"""A linear classifier of short texts by their words. It needs no embedder, so clients and imports can use it."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from mnemobus.actors.lib.text.terms import fold

CLASSIFIERS = Path(__file__).with_name("classifiers")
"""`benchmarks.training.word_models` writes them."""

_TOKEN = re.compile(r"[a-z]+(?:'[a-z]+)?|\d+|[^\sa-z\d]")
_TOKENS = 48


class NgramModel(Struct, frozen=True):
    labels: tuple[str, ...]
    weights: dict[str, tuple[int, ...]]
    """For each feature, one for each label, in tenths."""

    def label_of(self, text: str) -> str:
        return self.label(ngrams(text))

    def label(self, features: Iterable[str]) -> str:
        logits = self.logits(features)
        return max(logits, key=logits.__getitem__)

    def logits(self, features: Iterable[str]) -> dict[str, float]:
        rows = [self.weights[feature] for feature in features if feature in self.weights]
        return {label: sum(tenths) / 10 for label, *tenths in zip(self.labels, *rows, strict=True)}


@cache
def load_model(name: str) -> NgramModel:
    return msgspec.json.decode((CLASSIFIERS / f"{name}.json").read_bytes(), type=NgramModel)


def ngrams(text: str) -> set[str]:
    """Return its words or Chinese characters, their pairs and triples, and how it opens."""
    tokens = ["^", *_TOKEN.findall(fold(text[:400].replace("’", "'")).rstrip(".。 "))[:_TOKENS], "$"]
    found = {" ".join(tokens[start : start + size]) for size in (1, 2, 3) for start in range(len(tokens))}
    found |= {f"^..{token}" for token in tokens[1:4]} | {f"length {min(len(tokens), 16) // 2}"}
    # An ending such as -ed or -ing says more of a verb than the verb does.
    return found | {f"{min(place, 4)}-{token[-2:]}" for place, token in enumerate(tokens) if len(token) > 3}
