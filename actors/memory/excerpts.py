"""Shortens a long record to the stretch that matters."""

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.text.terms import terms
from mnemobus.schemas.memory import Record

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


def with_key(record: Record) -> str:
    """A key such as "editor" may be all that names a value's subject. A task's says nothing."""
    return f"{record.key}: {record.text}" if record.key and record.kind != "task" else record.text
