"""Asks the embedder's reader. Each call returns None while there is none, and `problem` says why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import anyio

from mnemobus.actors.lib.text.ngram_model import load_model, ngrams
from mnemobus.bus import Bus, MnemobusError
from mnemobus.schemas.reader import MessageKind, PromptKind, ReaderTask, Reading, ReadPairs

_SECONDS = 10.0
_SLOW_FAILURE_SECONDS = 2.0
_PAUSE_SECONDS = 30.0
_LONGEST_TEXT = 1200
_MAY_BE_TRAIT = 0.3
_WORDS_SHARE = 0.4
"""The classifier of words is the weaker, but errs elsewhere than the reader."""

TRAITS: tuple[MessageKind, ...] = ("beginner", "expert", "concise", "detailed")
STATEMENT_KINDS = frozenset(get_args(MessageKind)[: get_args(MessageKind).index("question")])


@dataclass(frozen=True)
class Classified:
    kind: MessageKind
    odds: Mapping[MessageKind, float]
    """The probability of each kind."""
    spans: tuple[tuple[int, int], ...]

    @property
    def states(self) -> float:
        return sum(self.odds[kind] for kind in STATEMENT_KINDS)


@dataclass(frozen=True)
class Comparison:
    """What a later text does to an earlier one."""

    supersedes: float
    restates: float
    old_values: tuple[tuple[int, int], ...]
    new_values: tuple[tuple[int, int], ...]


class ReaderClient:
    def __init__(self, bus: Bus) -> None:
        self.problem = ""
        self._bus = bus
        self._paused_until = 0.0

    async def score(
        self, task: Literal["relevance", "answers", "bears"], pairs: Sequence[tuple[str, str]]
    ) -> list[float] | None:
        """Return the log odds that the second text of each pair answers the first, or bears on it."""
        readings = await self._read(task, pairs)
        return None if readings is None else [reading.logits[0] for reading in readings]

    async def classify(self, texts: Sequence[str]) -> list[Classified] | None:
        readings = await self._read("messages", [(text, "") for text in texts])
        return None if readings is None else list(map(_classified, texts, readings))

    async def classify_prompts(self, sentences: Sequence[str]) -> list[dict[PromptKind, float]] | None:
        """Return the probability of each kind."""
        readings = await self._read("prompts", [(text, "") for text in sentences])
        kinds = get_args(PromptKind)
        return None if readings is None else [dict(zip(kinds, _softmax(own.logits), strict=True)) for own in readings]

    async def compare(self, pairs: Sequence[tuple[str, str]]) -> list[Comparison] | None:
        """Each pair is an earlier text and a later one."""
        readings = await self._read("updates", pairs)
        if readings is None:
            return None
        odds = [_softmax(reading.logits) for reading in readings]
        return [Comparison(own[1], own[2], *reading.spans) for own, reading in zip(odds, readings, strict=True)]

    async def _read(self, task: ReaderTask, pairs: Sequence[tuple[str, str]]) -> Sequence[Reading] | None:
        began = anyio.current_time()
        if not pairs:
            return None if self.problem else ()
        if began < self._paused_until:
            return None
        request = ReadPairs(
            task=task, pairs=tuple((one[:_LONGEST_TEXT], other[:_LONGEST_TEXT]) for one, other in pairs)
        )
        try:
            readings = await self._bus.ask(request, timeout=_SECONDS)
        except MnemobusError as error:
            is_skipped = "embedder" in self._bus.settings.actors.skip
            self.problem = f"The reader is not available: {'the embedder is in actors.skip.' if is_skipped else error}"
            # After one long wait, the next callers are spared theirs.
            if anyio.current_time() - began > _SLOW_FAILURE_SECONDS:
                self._paused_until = anyio.current_time() + _PAUSE_SECONDS
            return None
        self.problem = ""
        return readings


def _classified(text: str, reading: Reading) -> Classified:
    kinds, by_words = get_args(MessageKind), load_model("kinds").logits(ngrams(text))
    logits = [
        logit + _WORDS_SHARE * by_words.get(kind, by_words["statement"])
        for kind, logit in zip(kinds, reading.logits, strict=True)
    ]
    odds: dict[MessageKind, float] = dict(zip(kinds, _softmax(logits), strict=True))
    best = max(odds, key=odds.__getitem__)
    # A statement stays one, though the kinds of statement split its odds among them.
    if sum(odds[kind] for kind in STATEMENT_KINDS) > odds[best]:
        best = max(STATEMENT_KINDS, key=odds.__getitem__)
    # The reader tells that a text may state a trait, but confuses opposites. Its words tell which, if any.
    if best in TRAITS or (best in STATEMENT_KINDS and sum(odds[kind] for kind in TRAITS) > _MAY_BE_TRAIT):
        trait = load_model("traits").label_of(text)
        plain = max(STATEMENT_KINDS.difference(TRAITS), key=odds.__getitem__)
        best = next((kind for kind in TRAITS if kind == trait), plain)
    return Classified(best, odds, reading.spans[0])


def _softmax(logits: Sequence[float]) -> list[float]:
    powers = [math.exp(logit - max(logits)) for logit in logits]
    return [power / sum(powers) for power in powers]
