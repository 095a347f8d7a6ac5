"""The context engine's table: the user's examples of request types."""

from collections.abc import Sequence

from msgspec import Struct

from mnemobus.actors.lib.store import example_vectors, tombstones
from mnemobus.actors.lib.store.database.base import Connection, Database
from mnemobus.schemas.settings import RequestType


class Lesson(Struct, frozen=True):
    id: str
    text: str
    type: RequestType


async def add(db: Database, user: str, lessons: Sequence[Lesson]) -> int:
    insert = "INSERT INTO lessons (owner, id, text, type) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING n"
    added = 0
    async with db.transaction() as writer:
        forgotten = await tombstones.forgotten_among(writer, user, [lesson.id for lesson in lessons])
        for lesson in lessons:
            if lesson.id not in forgotten:
                added += len(await writer.run(insert, user, lesson.id, lesson.text, lesson.type))
    return added


async def page(db: Connection, user: str, after: int, count: int) -> list[tuple[int, Lesson]]:
    rows = await db.run(
        "SELECT n, id, text, type FROM lessons WHERE owner = ? AND n > ? ORDER BY n LIMIT ?", user, after, count
    )
    return [(n, Lesson(*rest)) for n, *rest in rows]


async def types_by_text(db: Connection, user: str) -> dict[str, RequestType]:
    return {row[0]: row[1] for row in await db.run("SELECT text, type FROM lessons WHERE owner = ? ORDER BY n", user)}


async def erase(db: Database, user: str, ids: Sequence[str]) -> int:
    async with db.transaction() as writer:
        erased = await writer.run(
            f"DELETE FROM lessons WHERE owner = ? AND id {db.in_list} RETURNING n", user, list(ids)
        )
        if erased:
            await writer.run(example_vectors.CLEAR)
        await tombstones.add(writer, user, ids)
    return len(erased)
