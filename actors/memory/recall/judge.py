"""Decides whether a record answers a question, or only comes near it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mnemobus.actors.lib.language.contrasts import has_word, opposite_words, relatives_in, sibling_phrases
from mnemobus.actors.lib.language.questions import Question
from mnemobus.actors.lib.language.values import values_in
from mnemobus.actors.lib.language.words import Word
from mnemobus.actors.lib.text.terms import has_cjk

_WEIGHTS = {"bias": -5.5, "meaning": 1.25, "matched": 2.9, "pull": 5.5, "behind": -1.3, "shaped": 0.65}
"""A logistic model, fitted on benchmarks/cases/answers-tuning.jsonl."""
_RIGID_SHAPES = ("phone", "email", "host", "port", "secret")
_REPEATABLE_SHAPES = ("secret", "place", "naming", "version", "money")
_SHAPE_NAMES = {
    "clock": "time of day",
    "day": "date",
    "money": "amount",
    "host": "address",
    "naming": "name",
    "digits": "number",
}
_MEANING_IN_DIALOGUE = 2.0
_MEANING_OF_A_LONE_WORD = 1.5
_IDENTIFIER = re.compile(r"[A-Za-z][-_#]?\d{3}|\d{5}")


@dataclass(frozen=True)
class Passage:
    """A record as a possible answer."""

    text: str
    context: str = ""
    """The question that it replies to, if it is a turn of a dialogue."""
    meaning: float | None = None
    """How many deviations its cosine lies above the user's other records'. None without vectors."""
    behind: float = 0.0
    """How far its score is below the best hit's."""
    is_dated: bool = False
    """It was said at a known time in the past, which may itself answer a "when"."""


def missing_concepts(question: Question, passage: Passage) -> list[Word]:
    whole = f"{passage.context}\n{passage.text}"
    return [concept for concept in question.concepts if not has_word(whole, concept)]


def objection_to(question: Question, passage: Passage, pulls: Mapping[Word, float]) -> str | None:
    """Return why the passage is no answer, or None if it is one.

    `pulls` says, for a missing concept, how much nearer the passage the question is with it than
    without it. A paraphrase pulls, and something else about the same subject pushes away.
    """
    missing = missing_concepts(question, passage)
    if reason := contradiction(question, passage):
        return reason
    matched = len(question.concepts) - len(missing)
    is_alike = passage.meaning is None or passage.meaning > _MEANING_OF_A_LONE_WORD
    if matched and len(missing) <= question.offers_choice and (matched > 1 or question.shape or is_alike):
        return None
    if passage.meaning is None:
        is_answer = 3 * len(missing) <= len(question.concepts) > 0
    else:
        is_answer = sum(_WEIGHTS[name] * value for name, value in evidence(question, passage, pulls).items()) > 0
    if is_answer:
        return None
    if 0 < len(missing) < len(question.concepts):
        return f"says nothing of {', '.join(concept.text for concept in missing[:3])}"
    return "too unlike the question"


def evidence(question: Question, passage: Passage, pulls: Mapping[Word, float]) -> dict[str, float]:
    missing = missing_concepts(question, passage)
    return {
        "bias": 1.0,
        "meaning": min(passage.meaning or 0.0, 5.0),
        "matched": 1 - len(missing) / max(len(question.concepts), 1),
        "pull": sum(pulls.get(concept, 0.0) for concept in missing),
        "behind": min(passage.behind, 4.0),
        "shaped": question.shape is not None,
    }


def objection_in_dialogue(question: Question, passage: Passage) -> str | None:
    """For the words of a person whom the question names. Such talk answers in passing, so less is asked."""
    if question.shape in _RIGID_SHAPES and not _has_shape(question, passage):
        return _lacks(question)
    is_on_subject = len(missing_concepts(question, passage)) < len(question.concepts) or not question.concepts
    return None if is_on_subject or (passage.meaning or 0) > _MEANING_IN_DIALOGUE else "too unlike the question"


def contradiction(question: Question, passage: Passage) -> str | None:
    """Return why the passage cannot be the answer however alike it reads, if there is such a reason."""
    whole = f"{passage.context}\n{passage.text}"
    for tie, word in relatives_in(question.text).items():
        if tie not in relatives_in(whole):
            return f"says nothing of {word}"
    is_english = not has_cjk(question.text + passage.text)
    for concept in missing_concepts(question, passage):
        # In Chinese text a Latin word is as often a term as a name.
        is_name = is_english and concept.word_class == "name" and concept.text.istitle()
        if is_name or _IDENTIFIER.search(concept.text):
            return f"does not mention {concept.text}"
    if pair := opposite_words(question.text, whole) or sibling_phrases(question.text, whole):
        return f"is about {pair[1]}, not {pair[0]}"
    return None if _has_shape(question, passage) else _lacks(question)


def _has_shape(question: Question, passage: Passage) -> bool:
    if question.shape is None or (passage.is_dated and question.shape in ("time", "day")):
        return True
    asked = question.text.lower()
    found = values_in(passage.text, question.shape)
    if question.shape in ("secret", "port", "version", "naming") and passage.context:
        found += values_in(f"{passage.context} {passage.text}", question.shape)
    return any(question.shape in _REPEATABLE_SHAPES or value.lower() not in asked for value in found)


def _lacks(question: Question) -> str:
    shape = question.shape or ""
    return "has no password or code" if shape == "secret" else f"gives no {_SHAPE_NAMES.get(shape, shape)}"
