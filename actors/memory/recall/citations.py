"""Presents a record as a citation."""

from collections.abc import Sequence

from msgspec.structs import replace

from mnemobus.actors.lib.language.sentences import sentences
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.text.terms import terms
from mnemobus.actors.memory.tasks import task_id_of, tasks_by_ids
from mnemobus.schemas.conversation import Citation
from mnemobus.schemas.memory import Record

_LONGEST_QUOTATION = 700


async def cite_all(db: Database, user: str, records: Sequence[Record], question: str) -> tuple[Citation, ...]:
    """A part of a task is cited as the whole task: a title without its result is little use."""
    task_ids = [task_id_of(record) for record in records if record.kind == "task"]
    tasks = {task.id: task for task in await tasks_by_ids(db, user, task_ids)} if task_ids else {}
    citations: dict[str, Citation] = {}
    for record in records:
        if task := tasks.get(task_id_of(record)) if record.kind == "task" else None:
            text = "\n".join(filter(None, (task.title, task.description, task.result and f"→ {task.result}")))
            citations.setdefault(task.id, cite(replace(record, id=task.id, text=text, key=None), question))
        else:
            citations[record.id] = cite(record, question)
    return tuple(citations.values())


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
    pieces = [
        sentence[start : start + limit] for sentence in sentences(text) for start in range(0, len(sentence), limit)
    ]
    best = max(pieces, key=lambda piece: len(wanted.intersection(terms(piece))), default="")
    start = max(0, text.find(best[:40]) - (limit - len(best)) // 4)
    return "…" * (start > 0) + text[start : start + limit].strip() + "…" * (start + limit < len(text))
