"""Finds closed sequential patterns, the best supported first.

It is BIDE (Wang and Han, 2004) as a best-first search, so that it can stop at a limit with the
answer exact as far as it goes. A run is a string with a character for each call.
"""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

_MOST_VISITS = 1_800_000
"""Of runs, in all. It bounds both time and memory."""
_OVERHEAD = 30

Projection = tuple["array[int]", "array[int]"]
"""The runs that have a prefix, and in each the place after its first occurrence."""


@dataclass(frozen=True)
class MinedPattern:
    steps: tuple[str, ...]
    support: int
    unsuccessful: int


def mine(
    successful: Iterable[Sequence[str]], unsuccessful: Iterable[Sequence[str]], min_support: int, limit: int
) -> tuple[list[MinedPattern], bool]:
    """Return patterns of two steps or more, and whether that is all of them."""
    letters: dict[str, str] = {}

    def spell(runs: Iterable[Sequence[str]]) -> Counter[str]:
        return Counter("".join([letters.setdefault(tool, chr(len(letters))) for tool in run]) for run in runs)

    miner = _Miner(spell(successful), spell(unsuccessful), min_support)
    found, is_complete = miner.search(limit)
    tools = list(letters)
    patterns = [MinedPattern(tuple(tools[ord(letter)] for letter in word), *counts) for word, *counts in found]
    return sorted(patterns, key=lambda pattern: (-pattern.support, -len(pattern.steps), pattern.steps)), is_complete


class _Miner:
    def __init__(self, good: Counter[str], bad: Counter[str], min_support: int) -> None:
        self._good, self._good_weights = list(good), list(good.values())
        self._bad, self._bad_weights = list(bad), list(bad.values())
        self._min_support = min_support
        self._visits = 0

    def search(self, limit: int) -> tuple[list[tuple[str, int, int]], bool]:
        found: list[tuple[str, int, int]] = []
        # Among equals the longest goes first, which reaches a closed pattern soonest.
        heap = [(-sum(self._good_weights), 0, "", _full_projection(self._good), _full_projection(self._bad))]
        while heap and self._visits < _MOST_VISITS:
            negated, _, word, good, bad = heapq.heappop(heap)
            good = self._project(self._good, good, word[-1:])
            if word and self._fits_between(word, good, to_the_end=False):
                continue
            bad = self._project(self._bad, bad, word[-1:])
            following = self._following(good)
            may_be_closed = len(word) > 1 and -negated not in following.values()
            if may_be_closed and not self._fits_between(word, good, to_the_end=True):
                if len(found) == limit:
                    return found, False
                found.append((word, -negated, sum(map(self._bad_weights.__getitem__, bad[0]))))
            for letter, support in following.items():
                if support >= self._min_support:
                    self._visits += 1
                    heapq.heappush(heap, (-support, -len(word), word + letter, good, bad))
        return found, not heap

    def _project(self, runs: Sequence[str], projection: Projection, letter: str) -> Projection:
        if not letter:
            return projection
        self._visits += len(projection[0]) // 3 + _OVERHEAD
        after = [runs[number].find(letter, place) + 1 for number, place in zip(*projection, strict=True)]
        numbers = [number for number, place in zip(projection[0], after, strict=True) if place]
        return array("I", numbers), array("I", filter(None, after))

    def _following(self, projection: Projection) -> Counter[str]:
        """Return each letter's support after the prefix."""
        runs, weights = self._good, self._good_weights
        self._visits += len(projection[0])
        pairs = list(zip(*projection, strict=True))
        counts = Counter(chain.from_iterable([set(runs[number][place:]) for number, place in pairs]))
        for number, place in pairs:
            if extra := weights[number] - 1:
                for letter in set(runs[number][place:]):
                    counts[letter] += extra
        return counts

    def _fits_between(self, word: str, projection: Projection, *, to_the_end: bool) -> bool:
        """Tell whether one more step could go before or inside the word in every run that has it.

        With `to_the_end`, the word is then not closed. Without, only its first occurrence is looked
        at, and then nothing that starts with it is closed either.
        """
        common: dict[int, set[str]] | None = None
        for number, first_end in zip(*projection, strict=True):
            run, starts, place = self._good[number], [], 0
            self._visits += 1 + len(word) // 2
            for letter in word:
                starts.append(place)
                place = run.find(letter, place) + 1
            end, kept = len(run) if to_the_end else first_end, {}
            for gap in reversed(range(len(word))):
                end = run.rfind(word[gap], 0, end)
                if common is None or gap in common:
                    letters = set(run[starts[gap] : end])
                    if letters := letters if common is None else letters & common[gap]:
                        kept[gap] = letters
            if not (common := kept):
                return False
        return True


def _full_projection(runs: Sequence[str]) -> Projection:
    return array("I", range(len(runs))), array("I", [0] * len(runs))


def places_of(steps: Sequence[str], run: Sequence[str]) -> list[int] | None:
    """Return where in a run the steps are, as close together as they can be before the last one."""
    try:
        end = 0
        for step in steps:
            end = run.index(step, end) + 1
    except ValueError:
        return None
    places = []
    for step in reversed(steps):
        end = max(place for place in range(end) if run[place] == step)
        places.append(end)
    return places[::-1]
