"""Stores once the items that one event repeats from another, such as history records and prompt messages."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from mnemobus.actors.lib.store.database.base import Connection, Row, as_json, month_at
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine
from mnemobus.actors.lib.text.loose_json import dig
from mnemobus.schemas.base import Envelope, RawEvent

TABLE = PerEngine(
    """CREATE TABLE blocks (
    n INTEGER PRIMARY KEY, owner TEXT NOT NULL, digest TEXT NOT NULL, month INTEGER NOT NULL, content TEXT NOT NULL,
    UNIQUE (owner, digest))""",
    f"""CREATE TABLE blocks (n {ROW_NUMBER}, owner {TEXT} NOT NULL, digest {TEXT} NOT NULL,
            month BIGINT NOT NULL, content {TEXT} NOT NULL, UNIQUE (owner, digest))""",
)
"""`month` is the last in which a node used it."""

_REPEATED_LISTS = (
    ("conversation_history",),
    ("situation", "conversation_history"),
    ("situation", "steps"),
    ("messages",),
    ("tools",),
    ("situation", "attachments"),
)
_decode_envelope = msgspec.json.Decoder(Envelope).decode
_decode_lists = msgspec.json.Decoder(dict[str, list[int]]).decode


def month_of(event: RawEvent) -> int:
    return month_at(event.envelope.time) if event.envelope.time else 1970 * 12


async def pack(writer: Connection, user: str, events: Sequence[RawEvent]) -> list[Row]:
    """Store the events' blocks, and return each one's envelope, remaining body and block numbers."""
    blocks: dict[str, tuple[int, str]] = {}
    split = []
    for event in events:
        body, lists = dict(event.body), {}
        if isinstance(body.get("situation"), dict):
            body["situation"] = dict(body["situation"])
        for path in _REPEATED_LISTS:
            if isinstance(items := dig(body, *path), list) and items:
                contents = [as_json(item) for item in items]
                digests = [blake2b(content.encode(), digest_size=12).hexdigest() for content in contents]
                for digest, content in zip(digests, contents, strict=True):
                    blocks[digest] = max(blocks.get(digest, (0, "")), (month_of(event), content))
                lists[".".join(path)], dig(body, *path[:-1])[path[-1]] = digests, []
        split.append((event.envelope, body, lists))
    numbers: dict[str, int] = {}
    if blocks:
        await writer.run_many(
            """INSERT INTO blocks (owner, digest, month, content) VALUES (?, ?, ?, ?)
               ON CONFLICT (owner, digest) DO UPDATE SET month = excluded.month WHERE blocks.month < excluded.month""",
            [(user, digest, *block) for digest, block in blocks.items()],
        )
        rows = await writer.run(
            f"SELECT digest, n FROM blocks WHERE owner = ? AND digest {writer.in_list}", user, list(blocks)
        )
        numbers = {digest: n for digest, n in rows}  # noqa: C416
    packed: list[Row] = []
    for envelope, body, lists in split:
        numbered = {path: [numbers[digest] for digest in digests] for path, digests in lists.items()}
        packed.append((as_json(envelope), as_json(body), as_json(numbered) if lists else None))
    return packed


def numbers_in(lists: str | None) -> set[int]:
    return {n for numbers in _decode_lists(lists).values() for n in numbers} if lists else set()


async def unpack(db: Connection, rows: Sequence[Row]) -> list[RawEvent]:
    """Each row is a topic, followed by what `pack` gave."""
    blocks: dict[int, Any] = {}
    if wanted := {n for row in rows for n in numbers_in(row[3])}:
        found = await db.run(f"SELECT n, content FROM blocks WHERE n {db.in_list}", list(wanted))
        blocks = {n: msgspec.json.decode(content) for n, content in found}
    events = []
    for topic, envelope, encoded, lists in rows:
        body = msgspec.json.decode(encoded)
        for path, numbers in _decode_lists(lists).items() if lists else ():
            *holder, name = path.split(".")
            dig(body, *holder)[name] = [blocks[n] for n in numbers if n in blocks]
        events.append(RawEvent(topic=topic, envelope=_decode_envelope(envelope), body=body))
    return events
