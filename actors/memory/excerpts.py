"""Shortens a long record to the stretch that matters."""

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.text.terms import terms

_LONGEST_QUOTATION = 700


def excerpt(text: str, question: str, limit: int = _LONGEST_QUOTATION) -> str:
    """Return a short text whole, and of a long one the stretch that shares most words with the question."""
    if len(text) <= limit:
        return text
    wanted = set(terms(question))
    pieces = [
        sentence[start : start + limit] for sentence in sentences(text) for start in range(0, len(sentence), limit)
    ]
    best = max(pieces, key=lambda piece: len(wanted.intersection(terms(piece))), default="")
    start = max(0, text.find(best[:40]) - (limit - len(best)) // 4)
    return "…" * (start > 0) + text[start : start + limit].strip() + "…" * (start + limit < len(text))
