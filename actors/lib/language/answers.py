"""Exact checks of whether a text can be the answer to a question."""

import re
from dataclasses import dataclass

from mnemobus.actors.lib.language.contrasts import has_word, opposite_words, relatives_in, sibling_phrases
from mnemobus.actors.lib.language.questions import ParsedQuestion
from mnemobus.actors.lib.language.values import values_in
from mnemobus.actors.lib.language.words import Word
from mnemobus.actors.lib.text.terms import has_cjk

_REPEATABLE_SHAPES = ("secret", "place", "naming", "version", "money")
_SHAPE_NAMES = {
    "clock": "time of day",
    "day": "date",
    "money": "amount",
    "host": "address",
    "naming": "name",
    "digits": "number",
}
_IDENTIFIER = re.compile(r"[A-Za-z][-_#]?\d{3}|\d{5}")


@dataclass(frozen=True)
class AnswerText:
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


def missing_concepts(question: ParsedQuestion, passage: AnswerText) -> list[Word]:
    whole = f"{passage.context}\n{passage.text}"
    return [concept for concept in question.concepts if not has_word(whole, concept)]


def contradiction(question: ParsedQuestion, passage: AnswerText) -> str | None:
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
    return None if has_shape(question, passage) else missing_shape(question)


def has_shape(question: ParsedQuestion, passage: AnswerText) -> bool:
    if question.shape is None or (passage.is_dated and question.shape in ("time", "day")):
        return True
    asked = question.text.lower()
    found = values_in(passage.text, question.shape)
    if question.shape in ("secret", "port", "version", "naming") and passage.context:
        found += values_in(f"{passage.context} {passage.text}", question.shape)
    return any(question.shape in _REPEATABLE_SHAPES or value.lower() not in asked for value in found)


def missing_shape(question: ParsedQuestion) -> str:
    shape = question.shape or ""
    return "has no password or code" if shape == "secret" else f"gives no {_SHAPE_NAMES.get(shape, shape)}"
