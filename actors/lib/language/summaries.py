"""Extractive summaries, built a few messages at a time. Whatever is kept is kept word for word."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from mnemobus.actors.lib.language.sentences import mood_of, mood_of_message, sentences
from mnemobus.actors.lib.language.values import values_in
from mnemobus.actors.lib.language.words import content_words
from mnemobus.actors.lib.text.ngram_model import load_model, ngrams

_CODE = re.compile(r"```|`[^`\n]+`|\b\w+\([^()]*\)|^\s*(?:def|class|import|SELECT|\$) ", re.MULTILINE)
_CLAUSE_END = re.compile(r"(?<=[，；])|(?<=[,;]) (?=(?:and|but|so|then|which|because|plus)\b)")
_LONGEST_LINE = 240


class Excerpt(Struct, frozen=True, array_like=True):
    """One sentence or clause of a message."""

    id: str
    order: tuple[int, int]
    """Its message's place in the conversation, and its own in the message."""
    speaker: str
    text: str
    facts: tuple[str, ...]
    """Its names and numbers. Each is worth keeping once."""
    worth: float
    """Apart from its facts."""


def decision_odds(clause: str) -> float:
    """Return the probability that it is a decision."""
    logits = load_model("decisions").logits(ngrams(clause))
    return math.exp(logits["decision"]) / sum(map(math.exp, logits.values()))


def importance(text: str, is_from_user: bool) -> float:
    """From 0 to 1: the user's words, questions, code and figures count for more, and "ok" for least."""
    head = text[:2000]
    mood = mood_of_message(head)
    if mood == "chatter":
        return 0.05 * is_from_user
    marks = (is_from_user, mood == "question", _CODE.search(head), re.search(r"\d", head), decision_odds(head) > 0.5)
    weights = (0.25, 0.1, 0.2, 0.1, 0.1)
    return 0.1 + min(len(head.encode()) / 1000, 0.15) + sum(w for w, mark in zip(weights, marks, strict=True) if mark)


def excerpts_of(record_id: str, position: int, speaker: str, text: str, is_from_user: bool) -> list[Excerpt]:
    found: list[Excerpt] = []
    for sentence in sentences(text[:8000]):
        mood = mood_of(sentence)
        if mood == "chatter":
            continue
        is_long = len(sentence.encode()) > 60 and not sentence.startswith("```")
        for clause in _CLAUSE_END.split(sentence) if is_long else [sentence]:
            clause = clause.strip().rstrip("，；,;")[:_LONGEST_LINE]
            facts = {value.lower() for value in values_in(clause, "name", "number", "day")}
            size = len(content_words(clause))
            worth = 0.05 * min(size, 6) + 0.45 * (size > 1) * decision_odds(clause)
            # A conversation's first words say what it is about.
            worth += 0.4 * bool(_CODE.search(clause)) + 2.0 * (position == 1 and not found)
            worth = worth * (1.5 if is_from_user else 1.0) * (0.3 if mood == "question" and position > 1 else 1.0)
            found.append(Excerpt(record_id, (position, len(found)), speaker, clause, tuple(sorted(facts)), worth))
    return [excerpt for excerpt in found if excerpt.text]


def select(excerpts: Iterable[Excerpt], budget: int, cost: Callable[[Excerpt], int]) -> list[Excerpt]:
    """Return, in their order, the excerpts that say most within the budget, repeating little."""
    waiting = {excerpt.text.lower(): (excerpt, cost(excerpt)) for excerpt in excerpts}
    kept: list[Excerpt] = []
    known: set[str] = set()

    def value(text: str) -> tuple[float, tuple[int, int]]:
        excerpt, size = waiting[text]
        news = len(set(excerpt.facts) - known)
        return (excerpt.worth + min(news, 1) + 0.5 * min(max(news - 1, 0), 3)) / (size + 4) ** 0.8, excerpt.order

    while waiting := {text: entry for text, entry in waiting.items() if entry[1] <= budget}:
        excerpt, size = waiting.pop(max(waiting, key=value))
        kept.append(excerpt)
        known.update(excerpt.facts)
        budget -= size
    return sorted(kept, key=lambda excerpt: excerpt.order)


def as_text(lines: Sequence[tuple[str, str]]) -> str:
    """Join (speaker, text) pairs, naming a speaker only when it changes."""
    parts: list[str] = []
    for number, (speaker, text) in enumerate(lines):
        if number and lines[number - 1][0] == speaker:
            parts[-1] += f" … {text}"
        else:
            parts.append(f"{speaker}: {text}")
    return "\n".join(parts)
