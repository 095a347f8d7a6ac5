"""Decides whether one record answers a question, or only comes near it."""

from collections.abc import Mapping

from mnemobus.actors.lib.language.answers import AnswerText, contradiction, has_shape, missing_concepts, missing_shape
from mnemobus.actors.lib.language.questions import ParsedQuestion
from mnemobus.actors.lib.language.words import Word

_WEIGHTS = {"bias": -5.5, "meaning": 1.25, "matched": 2.9, "gain": 5.5, "behind": -1.3, "shaped": 0.65}
"""A logistic model, fitted on benchmarks/cases/answers-tuning.jsonl."""
_RIGID_SHAPES = ("phone", "email", "host", "port", "secret")
_MEANING_IN_DIALOGUE = 2.0
_MEANING_OF_A_LONE_WORD = 1.5


def objection_to(question: ParsedQuestion, passage: AnswerText, gains: Mapping[Word, float]) -> str | None:
    """Return why the passage is no answer, or None if it is one.

    `gains` says, for a missing concept, how much nearer the passage the question is with it than
    without it. A paraphrase gains, and something else about the same subject loses.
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
        is_answer = sum(_WEIGHTS[name] * value for name, value in evidence(question, passage, gains).items()) > 0
    if is_answer:
        return None
    if 0 < len(missing) < len(question.concepts):
        return f"says nothing of {', '.join(concept.text for concept in missing[:3])}"
    return "too unlike the question"


def evidence(question: ParsedQuestion, passage: AnswerText, gains: Mapping[Word, float]) -> dict[str, float]:
    missing = missing_concepts(question, passage)
    return {
        "bias": 1.0,
        "meaning": min(passage.meaning or 0.0, 5.0),
        "matched": 1 - len(missing) / max(len(question.concepts), 1),
        "gain": sum(gains.get(concept, 0.0) for concept in missing),
        "behind": min(passage.behind, 4.0),
        "shaped": question.shape is not None,
    }


def objection_in_dialogue(question: ParsedQuestion, passage: AnswerText) -> str | None:
    """For the words of a person whom the question names. Such talk answers in passing, so less is asked."""
    if question.shape in _RIGID_SHAPES and not has_shape(question, passage):
        return missing_shape(question)
    is_on_subject = len(missing_concepts(question, passage)) < len(question.concepts) or not question.concepts
    return None if is_on_subject or (passage.meaning or 0) > _MEANING_IN_DIALOGUE else "too unlike the question"
