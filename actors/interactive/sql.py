"""The history file, which the clients on a home share with the `history` actor."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.base import Connection, Database
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import AgentReply, HistoryRecord, UserMessage

NAME = "history"

_decode = msgspec.json.Decoder(HistoryRecord).decode


class Line(Struct, frozen=True, kw_only=True):
    """A record, and where it belongs."""

    session: str
    project: str | None
    turn: str
    record: HistoryRecord


def line_for(event: UserMessage | AgentReply, envelope: Envelope) -> Line:
    time = envelope.time or datetime.now(UTC)
    record = HistoryRecord(id=envelope.id, role="user", content=event.content, timestamp=time)
    if isinstance(event, UserMessage):
        record = msgspec.structs.replace(record, metadata={"message_type": event.message_type})
    else:
        record = msgspec.structs.replace(
            record,
            role="system" if event.status in ("failed", "cancelled") else "agent",
            metadata={"agent": event.agent, "status": event.status, "format": event.format, "turn": envelope.turn},
            sources=event.sources,
        )
    turn = envelope.turn or envelope.id
    return Line(session=envelope.session or "", project=envelope.project, turn=turn, record=record)


async def add(db: Database, user: str, lines: Sequence[Line]) -> int:
    """Add the lines that are new and derive from nothing forgotten, and count them."""
    added = 0
    async with db.transaction() as writer:
        for line in lines:
            record = line.record
            if await tombstones.forgotten_among(writer, user, [record.id, line.turn, *record.sources]):
                await tombstones.add(writer, user, [record.id])
                continue
            place = (user, record.id, line.session, line.project, line.turn, record.role)
            rows = await writer.run(
                """INSERT INTO history (owner, id, session, project, turn, role, time, record)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING n""",
                *(*place, record.timestamp.timestamp(), msgspec.json.encode(record).decode()),
            )
            added += len(rows)
    return added


async def latest(db: Connection, user: str, session: str, count: int) -> list[HistoryRecord]:
    rows = await db.column(
        "SELECT record FROM history WHERE owner = ? AND session = ? ORDER BY time DESC, n DESC LIMIT ?",
        *(user, session, count),
    )
    return [_decode(row) for row in reversed(rows)]


async def typed(db: Connection, user: str, count: int) -> list[str]:
    rows = await db.column(
        "SELECT record FROM history WHERE owner = ? AND role = 'user' ORDER BY n DESC LIMIT ?", user, count
    )
    return [_decode(row).content for row in reversed(rows)]


async def latest_session(db: Connection, user: str, project: str | None) -> str | None:
    rows = await db.column(
        """SELECT session FROM history WHERE owner = ? AND (CAST(? AS TEXT) IS NULL OR project = ?)
           ORDER BY n DESC LIMIT 1""",
        *(user, project, project),
    )
    return rows[0] if rows else None


async def unanswered(db: Connection, user: str, turns: Sequence[str]) -> list[str]:
    """Return those of the turns that have no reply here."""
    answered = await db.column(
        f"SELECT turn FROM history WHERE owner = ? AND turn {db.in_list} AND role <> 'user'", user, list(turns)
    )
    return [turn for turn in turns if turn not in answered]


async def page(db: Connection, user: str, after: int, count: int) -> list[tuple[int, Line]]:
    rows = await db.run(
        "SELECT n, session, project, turn, record FROM history WHERE owner = ? AND n > ? ORDER BY n LIMIT ?",
        *(user, after, count),
    )
    return [
        (n, Line(session=session, project=project, turn=turn, record=_decode(record)))
        for n, session, project, turn, record in rows
    ]


async def erase(db: Database, user: str, ids: Sequence[str]) -> int:
    forgotten, erased_rows, after = set(ids), [], 0
    async with db.transaction() as writer:
        # Oldest first: a record derives only from earlier ones.
        while rows := await page(writer, user, after, 1000):
            for after, line in rows:
                if not forgotten.isdisjoint((line.record.id, line.turn, *line.record.sources)):
                    forgotten.add(line.record.id)
                    erased_rows.append(after)
        await writer.run(f"DELETE FROM history WHERE n {db.in_list}", list(erased_rows))
        await tombstones.add(writer, user, forgotten)
    return len(erased_rows)
