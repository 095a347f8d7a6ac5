"""What a new session should know, whatever it turns out to be about."""

from collections.abc import Iterator, Sequence

from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.text.display import one_line
from mnemobus.actors.memory import sql
from mnemobus.actors.memory.excerpts import with_key
from mnemobus.actors.memory.reach import reaches
from mnemobus.actors.memory.tasks import tasks_by_ids
from mnemobus.schemas.capture import Offer, Offers
from mnemobus.schemas.memory import Record, RecordFilter

_MOST = 40
_ORDINALS = ("last session", "session before", "one before that")
_LAST_MESSAGES = 12
_LONGEST, _LONGEST_RULE = 220, 600
_RULE_SCORE, _OTHER_SCORE = 100.0, 10.0
"""Rules get the room first. The other sections then take turns."""


async def briefing(db: Database, user: str, project: str | None, session: str | None) -> Offers:
    rules = [stored.record for stored in await sql.standing_rules(db, user, project)]
    liked = await sql.listed(db, user, sql.passing(RecordFilter(kinds=("preference",), current=True)), None, _MOST)
    offered = [
        *_section("Standing rules", rules, "a standing rule", _RULE_SCORE, _LONGEST_RULE),
        *_section("The user's preferences", [stored.record for stored in liked], "a preference"),
        *await _todos(db, user, project),
    ]
    earlier = [row for row in await sql.latest_sessions(db, user, project, _MOST) if row.session != session and project]
    ends = [end for row in earlier[: 2 * len(_ORDINALS)] if (end := await _end_of(db, user, row.session, project))]
    for rank, end in enumerate(ends[: len(_ORDINALS)]):
        heading = f"Where the {_ORDINALS[rank]} left off" + f", in {end[0].category}" * bool(end[0].category)
        offered += [_offer(record, heading, _OTHER_SCORE - 2 * rank, "a session's end") for record in end]
    return Offers(offered=tuple(offered))


def _section(
    heading: str, records: Sequence[Record], reason: str, score: float = _OTHER_SCORE, longest: int = _LONGEST
) -> Iterator[Offer]:
    for rank, record in enumerate(records):
        yield _offer(record, heading, score - min(rank, _MOST), reason, longest)


def _offer(record: Record, heading: str, score: float, reason: str, longest: int = _LONGEST) -> Offer:
    text, speaker = one_line(with_key(record), longest), record.role or ""
    return Offer(
        id=record.id,
        text=text,
        time=record.time,
        heading=heading,
        speaker=speaker,
        score=score,
        reason=reason,
        is_whole=not text.endswith("…"),
    )


async def _todos(db: Database, user: str, project: str | None) -> list[Offer]:
    titles = await sql.by_ids(db, user, await sql.open_task_ids(db, user, 5 * _MOST))
    tasks = await tasks_by_ids(db, user, [title.record.id for title in titles if reaches(title.record, project)])
    tasks.sort(key=lambda task: (task.due is None, task.due, task.project != project, -task.time.timestamp()))
    records = [
        Record(
            id=task.id,
            kind="task",
            text=task.title + f" (due {task.due})" * bool(task.due),
            time=task.time,
            origin="add",
        )
        for task in tasks[:_MOST]
    ]
    return list(_section("Open to-dos", records, "an open to-do"))


async def _end_of(db: Database, user: str, session: str, project: str | None) -> list[Record]:
    """Return the last request that says something, and the last reply. A chat with no model has only notes."""
    messages = await sql.last_messages(db, user, session, _LAST_MESSAGES)
    messages = [stored for stored in messages if reaches(stored.record, project)]
    talk = [stored for stored in messages if stored.record.kind == "message" and stored.entry.searchable]
    asked = [stored for stored in talk if stored.record.role == "user"]
    replies = [stored for stored in talk if stored.record.role == "agent"]
    if not replies and not any(stored.record.category for stored in asked):
        return []
    telling = [stored for stored in asked if len(stored.record.text.encode()) > 24] or asked
    return [stored.record for stored in sorted([*telling[-1:], *replies[-1:]], key=lambda stored: stored.position or 0)]
