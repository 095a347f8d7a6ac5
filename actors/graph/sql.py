"""The graph's tables. A node is a durable event as it was journaled, with its long lists kept as blocks."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.actors.store import tombstones
from mnemobus.actors.store.database import IN_LIST, Connection, Database, Row, as_json, as_list
from mnemobus.bus.forgetting import erase_event, erased_envelope, named_ids
from mnemobus.schemas.base import REPLY_TOPIC, Envelope, RawEvent

MIGRATIONS = [
    [
        """CREATE TABLE nodes (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, topic TEXT NOT NULL, session TEXT,
            turn TEXT, parent TEXT, time REAL NOT NULL, envelope TEXT NOT NULL, body TEXT NOT NULL, lists TEXT,
            UNIQUE (owner, id))""",
        "CREATE INDEX nodes_by_turn ON nodes (owner, turn) WHERE turn IS NOT NULL",
        "CREATE INDEX nodes_by_parent ON nodes (owner, parent) WHERE turn IS NULL AND parent IS NOT NULL",
        "CREATE INDEX turns_by_time ON nodes (owner, time) WHERE id = turn",
        "CREATE INDEX turns_by_session ON nodes (owner, session, time) WHERE id = turn",
        """CREATE TABLE blocks (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, digest TEXT NOT NULL, content TEXT NOT NULL,
            UNIQUE (owner, digest))""",
        tombstones.TABLE,
    ]
]

_REPEATED_LISTS = (
    ("conversation_history",),
    ("situation", "conversation_history"),
    ("situation", "steps"),
    ("messages",),
    ("tools",),
    ("situation", "attachments"),
)
"""Each turn repeats most of these items from the turn before, so every item is stored once."""
_COLUMNS = "n, topic, envelope, body, lists"
_decode_envelope = msgspec.json.Decoder(Envelope).decode


async def add(db: Database, events: Sequence[RawEvent]) -> int:
    """Store the events that are new, without forgotten text, and count them."""
    added = 0
    async with db.transaction() as writer:
        for user in {event.envelope.user for event in events}:
            own = {event.envelope.id: event for event in events if event.envelope.user == user}
            # After `bus retry`, a command's new reply has the id of the error that it replaces.
            if replies := [event_id for event_id, event in own.items() if event.topic == REPLY_TOPIC]:
                await writer.run(
                    f"DELETE FROM nodes WHERE owner = ? AND id IN {IN_LIST} AND body ->> 'error' IS NOT NULL",
                    user,
                    as_list(replies),
                )
            known = await writer.column(f"SELECT id FROM nodes WHERE owner = ? AND id IN {IN_LIST}", user, as_list(own))
            new = [event for event_id, event in own.items() if event_id not in known]
            named = {name for event in new for name in named_ids(event.envelope, event.body)}
            if forgotten := await tombstones.among(writer, user, named):
                new = [_erased(event, forgotten) for event in new]
                await tombstones.bury(writer, user, forgotten)
            await writer.run_many(
                """INSERT INTO nodes (envelope, body, lists, owner, id, topic, session, turn, parent, time)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                [(*packed, *_place(event)) for event, packed in zip(new, await _pack(writer, user, new), strict=True)],
            )
            added += len(new)
    return added


def _place(event: RawEvent) -> Row:
    envelope = event.envelope
    moment = envelope.time.timestamp() if envelope.time else 0.0
    return envelope.user, envelope.id, event.topic, envelope.session, envelope.turn, envelope.cause, moment


def _erased(event: RawEvent, forgotten: set[str]) -> RawEvent:
    """Return the event without forgotten text. If all of it goes, its id joins `forgotten`."""
    body, whole = erase_event(event.envelope, event.body, forgotten)
    if whole:
        forgotten.add(event.envelope.id)
    return replace(event, body=body, envelope=erased_envelope(event.envelope) if whole else event.envelope)


def _holder(body: Any, path: Sequence[str]) -> dict[str, Any]:
    for name in path[:-1]:
        body = body.get(name) if isinstance(body, dict) else None
    return body if isinstance(body, dict) else {}


async def _pack(writer: Connection, user: str, events: Sequence[RawEvent]) -> list[Row]:
    """Store the events' blocks, and return each one's envelope, remaining body and block numbers."""
    blocks: dict[str, str] = {}
    split = []
    for event in events:
        body, lists = msgspec.json.decode(msgspec.json.encode(event.body)), {}
        for path in _REPEATED_LISTS:
            holder = _holder(body, path)
            if isinstance(items := holder.get(path[-1]), list) and items:
                contents = [as_json(item) for item in items]
                digests = [blake2b(content.encode(), digest_size=12).hexdigest() for content in contents]
                blocks.update(zip(digests, contents, strict=True))
                lists[".".join(path)], holder[path[-1]] = digests, []
        split.append((event.envelope, body, lists))
    numbers: dict[str, int] = {}
    if blocks:
        await writer.run_many(
            "INSERT INTO blocks (owner, digest, content) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(user, *block) for block in blocks.items()],
        )
        rows = await writer.run(
            f"SELECT digest, n FROM blocks WHERE owner = ? AND digest IN {IN_LIST}", user, as_list(blocks)
        )
        numbers = {digest: n for digest, n in rows}  # noqa: C416
    return [
        (
            as_json(envelope),
            as_json(body),
            as_json({path: [numbers[d] for d in lists[path]] for path in lists}) if lists else None,
        )
        for envelope, body, lists in split
    ]


def _block_numbers(lists: str | None) -> dict[str, list[int]]:
    return msgspec.json.decode(lists, type=dict[str, list[int]]) if lists else {}


async def _unpack(db: Connection, rows: Sequence[Row]) -> list[RawEvent]:
    lists = [_block_numbers(row[4]) for row in rows]
    wanted = {n for paths in lists for numbers in paths.values() for n in numbers}
    found = await db.run(f"SELECT n, content FROM blocks WHERE n IN {IN_LIST}", as_list(wanted))
    blocks = {n: msgspec.json.decode(content) for n, content in found}
    events = []
    for (_, topic, envelope, encoded, _), paths in zip(rows, lists, strict=True):
        body = msgspec.json.decode(encoded)
        for path, numbers in paths.items():
            _holder(body, path.split("."))[path.rpartition(".")[2]] = [blocks[n] for n in numbers if n in blocks]
        events.append(RawEvent(topic=topic, envelope=_decode_envelope(envelope), body=body))
    return events


async def latest_turn(db: Connection, user: str, session: str | None) -> str | None:
    within, parameters = ("AND session = ?", [session]) if session else ("", [])
    rows = await db.column(
        f"SELECT id FROM nodes WHERE owner = ? {within} AND id = turn ORDER BY time DESC LIMIT 1", user, *parameters
    )
    return rows[0] if rows else None


async def tree_of(db: Connection, user: str, event_id: str) -> list[RawEvent]:
    """Return the whole turn that an event is in, or else the event and all that it caused."""
    turns = await db.column("SELECT turn FROM nodes WHERE owner = ? AND id = ?", user, event_id)
    if turns and turns[0]:
        rows = await db.run(f"SELECT {_COLUMNS} FROM nodes WHERE owner = ? AND turn = ?", user, turns[0])
    else:
        rows = await db.run(
            f"""WITH RECURSIVE tree (id) AS (
                    SELECT ? UNION
                    SELECT nodes.id FROM tree CROSS JOIN nodes ON owner = ? AND parent = tree.id AND turn IS NULL)
                SELECT {_COLUMNS} FROM nodes WHERE owner = ? AND id IN (SELECT id FROM tree)""",
            *(event_id, user, user),
        )
    return await _unpack(db, rows)


async def page(db: Connection, user: str, after: int, count: int) -> list[tuple[int, RawEvent]]:
    rows = await db.run(
        f"SELECT {_COLUMNS} FROM nodes WHERE +owner = ? AND n > ? ORDER BY n LIMIT ?", user, after, count
    )
    return list(zip([row[0] for row in rows], await _unpack(db, rows), strict=True))


async def erase(db: Database, user: str, ids: Sequence[str]) -> int:
    """Blank forgotten text in every node. Nodes stay, so that turns keep their shape."""
    changed: set[int] = set()
    async with db.transaction() as writer:
        forgotten, size = {*ids, *await tombstones.every(writer, user)}, 0
        # Nodes are stored in no strict order, so go round until nothing more derives from what went.
        while size < len(forgotten):
            size, after = len(forgotten), 0
            while rows := await page(writer, user, after, 500):
                after = rows[-1][0]
                dirty = {n: erased for n, event in rows if (erased := _erased(event, forgotten)) != event}
                packed = await _pack(writer, user, list(dirty.values()))
                await writer.run_many(
                    "UPDATE nodes SET envelope = ?, body = ?, lists = ? WHERE n = ?",
                    [(*columns, n) for n, columns in zip(dirty, packed, strict=True)],
                )
                changed.update(dirty)
        await tombstones.bury(writer, user, forgotten)
        lists = await writer.column("SELECT lists FROM nodes WHERE owner = ? AND lists IS NOT NULL", user)
        used = {n for each in lists for numbers in _block_numbers(each).values() for n in numbers}
        await writer.run(f"DELETE FROM blocks WHERE owner = ? AND n NOT IN {IN_LIST}", user, as_list(used))
    return len(changed)
