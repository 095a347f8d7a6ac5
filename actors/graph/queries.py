"""What is read from the graph's tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

import msgspec

from mnemobus.actors.graph import blocks
from mnemobus.actors.graph.migrations import IS_ROOT
from mnemobus.actors.graph.sql import EVENT, USES
from mnemobus.actors.lib.store.database.base import Connection, Row
from mnemobus.actors.lib.text.display import one_line
from mnemobus.schemas.base import RawEvent
from mnemobus.schemas.graph import OPENINGS, NodeType, SessionSummary, TurnSummary

_MINED_RUNS = 20_000
_LATER_CALLS = 8
_OF_SESSION = f"owner = ? AND session = ? AND {IS_ROOT}"


@dataclass(frozen=True)
class Chain:
    turn: str
    is_successful: bool
    tools: list[str]
    """Of a successful run, only the calls that worked."""


@dataclass(frozen=True)
class Attempt:
    tool: str
    is_ok: bool
    arguments: Mapping[str, str]
    """A digest of each."""


async def latest_turn(db: Connection, user: str, session: str | None) -> str | None:
    within, parameters = (_OF_SESSION, [user, session]) if session else ("owner = ?", [user])
    rows = await db.column(f"SELECT id FROM nodes WHERE {within} AND id = turn ORDER BY time DESC LIMIT 1", *parameters)
    return rows[0] if rows else None


async def tree_of(db: Connection, user: str, event_id: str) -> list[RawEvent]:
    """Return the whole turn that an event is in, or else the event and all that it caused."""
    turns = await db.column(f"SELECT turn FROM nodes WHERE {db.unindexed_owner} = ? AND id = ?", user, event_id)
    if turns and turns[0]:
        rows = await db.run(
            f"SELECT {EVENT} FROM nodes WHERE {db.unindexed_owner} = ? AND turn = ? ORDER BY n", user, turns[0]
        )
    else:
        rows = await db.run(
            f"""WITH RECURSIVE tree (id) AS (
                    {db.select_list} UNION
                    SELECT nodes.id FROM tree CROSS JOIN nodes
                    WHERE {db.unindexed_owner} = ? AND parent = tree.id AND turn IS NULL)
                SELECT {EVENT} FROM nodes WHERE {db.unindexed_owner} = ? AND id IN (SELECT id FROM tree) ORDER BY n""",
            *([event_id], user, user),
        )
    return await blocks.unpack(db, rows)


async def sessions(db: Connection, user: str, before: str | None, limit: int) -> list[SessionSummary]:
    earlier = "AND (time, session) < (SELECT time, session FROM sessions WHERE owner = ? AND session = ?)"
    own = f"FROM nodes WHERE nodes.owner = page.owner AND nodes.session = page.session AND {IS_ROOT} AND id = turn"
    rows = await db.run(
        f"""SELECT session, time, (SELECT count(*) {own}), (SELECT body {own} ORDER BY nodes.time LIMIT 1)
            FROM (SELECT * FROM sessions WHERE owner = ? {earlier if before else ""}
                  ORDER BY time DESC, session DESC LIMIT ?) AS page ORDER BY time DESC, session DESC""",
        *(user, *((user, before) if before else ()), limit),
    )
    return [
        SessionSummary(session=session, ended=datetime.fromtimestamp(time, UTC), turns=turns, text=_opening(body))
        for session, time, turns, body in rows
    ]


async def turns(db: Connection, user: str, session: str, before: str | None, limit: int) -> list[TurnSummary]:
    earlier = f"AND (time, n) < (SELECT time, n FROM nodes WHERE {db.unindexed_owner} = ? AND id = ?)"
    rows = await db.run(
        f"""SELECT id, session, time, topic, body FROM nodes WHERE {_OF_SESSION} {earlier if before else ""}
            ORDER BY time DESC, n DESC LIMIT ?""",
        *(user, session, *((user, before) if before else ()), limit),
    )
    return await _summaries(db, user, rows)


async def uses(db: Connection, user: str, item: str, limit: int) -> list[TurnSummary]:
    found = await db.run(
        "SELECT turn, how FROM uses WHERE owner = ? AND item = ? ORDER BY time DESC LIMIT ?", user, item, limit
    )
    how = {turn: USES[number] for turn, number in found}
    rows = await db.run(
        f"""SELECT id, session, time, topic, body FROM nodes
            WHERE {db.unindexed_owner} = ? AND id {db.in_list} ORDER BY time DESC""",
        *(user, list(how)),
    )
    return [msgspec.structs.replace(summary, use=how[summary.id]) for summary in await _summaries(db, user, rows)]


async def _summaries(db: Connection, user: str, roots: Sequence[Row]) -> list[TurnSummary]:
    rows = await db.run(
        f"""SELECT turn, CASE WHEN failure IS NULL THEN body END FROM nodes
            WHERE {db.unindexed_owner} = ? AND turn {db.in_list} AND (failure IS NOT NULL OR topic = 'agent_reply')""",
        *(user, [root[0] for root in roots]),
    )
    statuses = {turn: str(msgspec.json.decode(body).get("status", "answered")) for turn, body in rows if body}
    failed = [turn for turn, body in rows if body is None]
    return [
        TurnSummary(
            id=root,
            session=session,
            time=datetime.fromtimestamp(time, UTC),
            text=_opening(body) if topic in OPENINGS else topic,
            status=statuses.get(root, None if topic in OPENINGS else "event"),
            failures=failed.count(root),
        )
        for root, session, time, topic, body in roots
    ]


def _opening(body: str | None) -> str:
    return one_line(str(msgspec.json.decode(body).get("content") or "(forgotten)"), 160) if body else ""


async def failure_counts(
    db: Connection, user: str, actions: Collection[str] | None, limit: int
) -> list[tuple[str, str, int]]:
    """Return the action, the id and the count of the most frequent patterns."""
    among = "" if actions is None else f"AND action {db.in_list}"
    return await db.run(
        f"""SELECT action, failure, count(*) FROM nodes WHERE owner = ? AND failure IS NOT NULL {among}
            GROUP BY action, failure ORDER BY count(*) DESC, max(time) DESC LIMIT ?""",
        *(user, *(() if actions is None else [list(actions)]), limit),
    )


async def latest_failures(
    db: Connection, user: str, action: str, failure: str, limit: int
) -> tuple[NodeType, list[RawEvent]]:
    rows = await db.run(
        f"SELECT type, {EVENT} FROM nodes WHERE owner = ? AND action = ? AND failure = ? ORDER BY time DESC LIMIT ?",
        *(user, action, failure, limit),
    )
    return rows[0][0] if rows else "tool_call", await blocks.unpack(db, [row[1:] for row in rows])


async def calls_after(db: Connection, user: str, call_ids: Collection[str]) -> list[tuple[Attempt, list[Attempt]]]:
    """Return each of these calls with the next few in its thread."""
    rows = await db.run(
        f"""SELECT failed.id, later.tool, later.ok, later.arguments FROM calls AS failed CROSS JOIN calls AS later
            WHERE failed.owner = ? AND failed.id {db.in_list} AND later.owner = failed.owner AND later.id IN (
                SELECT id FROM calls WHERE owner = failed.owner AND thread = failed.thread AND time >= failed.time
                ORDER BY time LIMIT {_LATER_CALLS + 1})
            ORDER BY failed.id, later.id <> failed.id, later.time""",
        *(user, list(call_ids)),
    )
    threads = (
        [Attempt(tool, bool(is_ok), msgspec.json.decode(arguments)) for _, tool, is_ok, arguments in group]
        for _, group in groupby(rows, lambda row: row[0])
    )
    return [(failed, later) for failed, *later in threads]


async def chains(db: Connection, user: str) -> list[Chain]:
    """Return the latest finished runs that called tools, oldest first. One that displeased its user is unsuccessful."""
    rows = await db.run(
        """SELECT latest.turn, good, tool FROM (
               SELECT owner, turn, time, ok * coalesce(pleased, 1) AS good FROM runs
               WHERE owner = ? AND ok IS NOT NULL
               AND EXISTS (SELECT 1 FROM calls WHERE calls.owner = runs.owner AND calls.turn = runs.turn)
               ORDER BY time DESC LIMIT ?) AS latest CROSS JOIN calls
           WHERE calls.owner = latest.owner AND calls.turn = latest.turn AND (calls.ok = 1 OR good = 0)
           ORDER BY latest.time, latest.turn, calls.time""",
        *(user, _MINED_RUNS),
    )
    return [
        Chain(turn, bool(good), [row[2] for row in group]) for (turn, good), group in groupby(rows, lambda row: row[:2])
    ]


async def working_calls(db: Connection, user: str, turn: str) -> list[str]:
    return await db.column("SELECT id FROM calls WHERE owner = ? AND turn = ? AND ok = 1 ORDER BY time", user, turn)


async def hourly_sums(db: Connection, user: str, first_hour: int) -> list[tuple[int, str, float, int]]:
    return await db.run("SELECT hour, name, total, count FROM measures WHERE owner = ? AND hour >= ?", user, first_hour)
