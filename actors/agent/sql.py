"""The agent's tables."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from mnemobus.actors.store import tombstones
from mnemobus.actors.store.database import IN_LIST, Connection, Database, as_json, as_list
from mnemobus.schemas.approvals import Approval, ApprovalState

MIGRATIONS = [
    [
        """CREATE TABLE approvals (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, approval TEXT NOT NULL,
            UNIQUE (owner, id))""",
        "CREATE INDEX approvals_waiting ON approvals (owner) WHERE state = 'waiting'",
        tombstones.TABLE,
    ]
]


def _approval(state: ApprovalState, encoded: str) -> Approval:
    return replace(msgspec.json.decode(encoded, type=Approval), state=state)


async def add_approvals(db: Database, user: str, approvals: Sequence[Approval]) -> int:
    added = 0
    async with db.transaction() as writer:
        for each in approvals:
            if not await tombstones.among(writer, user, [each.id, each.turn, *each.sources]):
                rows = await writer.run(
                    "INSERT INTO approvals (owner, id, state, approval) VALUES (?, ?, ?, ?) ON CONFLICT DO "
                    "NOTHING RETURNING n",
                    *(user, each.id, each.state, as_json(each)),
                )
                added += len(rows)
    return added


async def approval(db: Connection, user: str, approval_id: str) -> Approval | None:
    rows = await db.run("SELECT state, approval FROM approvals WHERE owner = ? AND id = ?", user, approval_id)
    return _approval(*rows[0]) if rows else None


async def waiting(db: Connection, user: str) -> list[Approval]:
    rows = await db.run("SELECT state, approval FROM approvals WHERE owner = ? AND state = 'waiting' ORDER BY n", user)
    return [_approval(*row) for row in rows]


async def settle(db: Database, user: str, approval_id: str, state: ApprovalState) -> Approval | None:
    """The first answer stands. Return the approval as it now is."""
    async with db.transaction() as writer:
        await writer.run(
            "UPDATE approvals SET state = ? WHERE owner = ? AND id = ? AND state = 'waiting'", state, user, approval_id
        )
        return await approval(writer, user, approval_id)


async def page(db: Connection, user: str, after: int, count: int) -> list[tuple[int, Approval]]:
    rows = await db.run(
        "SELECT n, state, approval FROM approvals WHERE owner = ? AND n > ? ORDER BY n LIMIT ?", user, after, count
    )
    return [(n, _approval(state, encoded)) for n, state, encoded in rows]


def is_forgotten(each: Approval, ids: set[str]) -> bool:
    return not ids.isdisjoint((each.id, each.turn, *each.sources))


async def erase(db: Database, user: str, ids: Sequence[str]) -> int:
    forgotten, doomed, after = set(ids), list[int](), 0
    async with db.transaction() as writer:
        while rows := await page(writer, user, after, 500):
            after = rows[-1][0]
            doomed += [n for n, each in rows if is_forgotten(each, forgotten)]
        await writer.run(f"DELETE FROM approvals WHERE n IN {IN_LIST}", as_list(doomed))
        await tombstones.bury(writer, user, ids)
    return len(doomed)
