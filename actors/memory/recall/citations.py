"""Presents a record as a citation."""

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.text.terms import terms
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.memory import Record

_LONGEST_QUOTATION = 700


def cite(record: Record, question: str) -> Citation:
    return Citation(id=record.id, source=source_of(record), text=excerpt(record.text, question))


def source_of(record: Record) -> str:
    who = record.speaker or {"user": "user", "agent": "agent", "system": "system", None: record.kind}[record.role]
    parts = [who, f"{record.time:%Y-%m-%d %H:%M}"]
    parts += [f"key {record.key}"] if record.key else []
    parts += [f"session {record.session}"] if record.session else []
    parts += [f"in {record.project}"] if record.project else []
    return ", ".join(parts + ["since corrected"] * bool(record.replaced_by))


def excerpt(text: str, question: str, limit: int = _LONGEST_QUOTATION) -> str:
    """Return a short text whole, and of a long one the stretch that shares most words with the question."""
    if len(text) <= limit:
        return text
    wanted = set(terms(question))
    pieces = [each[start : start + limit] for each in sentences(text) for start in range(0, len(each), limit)]
    best = max(pieces, key=lambda piece: len(wanted.intersection(terms(piece))), default="")
    start = max(0, text.find(best[:40]) - (limit - len(best)) // 4)
    return "…" * (start > 0) + text[start : start + limit].strip() + "…" * (start + limit < len(text))
