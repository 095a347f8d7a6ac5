"""InteractiveMemory: a client's own record of its conversations."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import msgspec

from mnemobus.actors.interactive import sql
from mnemobus.actors.interactive.migrations import MIGRATIONS
from mnemobus.actors.lib.store.database.base import Database
from mnemobus.actors.lib.store.database.factory import open_store
from mnemobus.bus.home import Home
from mnemobus.schemas.base import Envelope
from mnemobus.schemas.conversation import AgentReply, HistoryRecord, UserMessage
from mnemobus.schemas.settings import Settings


class InteractiveMemory:
    """One user's sessions. It holds the current one's latest records, and embeds nothing."""

    def __init__(self, db: Database, user: str, settings: Settings) -> None:
        self.window: tuple[HistoryRecord, ...] = ()
        """What `load` last read: the records that the next message will carry."""
        self._db = db
        self._user = user
        self._limits = settings.history

    @classmethod
    @asynccontextmanager
    async def open(cls, home: Home, user: str, settings: Settings) -> AsyncIterator["InteractiveMemory"]:
        async with open_store(sql.NAME, MIGRATIONS, home, settings) as db:
            yield cls(db, user, settings)

    async def load(self, session: str) -> tuple[HistoryRecord, ...]:
        """Read the window again: another client may have added to the session, or forgotten from it."""
        self.window = within_bytes(await self.latest(session, self._limits.records), self._limits.max_bytes)
        return self.window

    async def latest(self, session: str, count: int = 10) -> list[HistoryRecord]:
        """Return a session's last records, oldest first."""
        return await sql.latest(self._db, self._user, session, count)

    async def latest_session(self, project: str | None = None) -> str | None:
        """Return the session last written to, in a project or anywhere."""
        return await sql.latest_session(self._db, self._user, project)

    async def typed(self, count: int) -> list[str]:
        """Return what the user last wrote in any session, oldest first."""
        return await sql.typed(self._db, self._user, count)

    async def unanswered(self, records: Sequence[HistoryRecord]) -> list[str]:
        """Return the turns that these records open, and whose replies are not here."""
        return await sql.unanswered(self._db, self._user, [record.id for record in records if record.role == "user"])

    async def every_id(self) -> AsyncIterator[list[str]]:
        after = 0
        while rows := await sql.page(self._db, self._user, after, 2000):
            after = rows[-1][0]
            yield [line.record.id for _, line in rows]

    async def record(self, event: UserMessage | AgentReply, envelope: Envelope) -> None:
        if not envelope.forgotten:
            await sql.add(self._db, self._user, [sql.line_for(event, envelope)])

    async def erase(self, ids: Sequence[str]) -> None:
        """Remove records, and those that derive from them, from the file's bytes."""
        await sql.erase(self._db, self._user, ids)
        await self._db.wipe()


def within_bytes(records: Sequence[HistoryRecord], max_bytes: int) -> tuple[HistoryRecord, ...]:
    """Return the latest records that fit, with no gap among them."""
    kept: list[HistoryRecord] = []
    for record in reversed(records):
        max_bytes -= len(msgspec.json.encode(record))
        if max_bytes < 0:
            break
        kept.append(record)
    return tuple(reversed(kept))
