"""Knowledge's tables. Their `owner` is a shelf: one user's share of one source, or a source that all share."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.schemas.knowledge import Document, Passage

_APART = "\x1f"
_OF_USER = "owner >= ? AND owner < ?"


class Chunk(Struct, frozen=True):
    id: str
    text: str
    start: int
    heading: str
    lines: tuple[int, int] | None
    page: int | None


class File(Struct, frozen=True, kw_only=True, tag="file", tag_field="kind"):
    collection: str
    path: str
    stamp: str
    """Its size, its time of change and how it was chunked."""
    digest: str = ""
    size: int = 0
    problem: str | None = None
    """Why it has no chunks. Keeping that spares reading it again."""
    chunks: tuple[Chunk, ...] = ()


class Root(Struct, frozen=True, kw_only=True, tag="root", tag_field="kind"):
    collection: str
    path: str
    is_wanted: bool = True
    """False for something that was removed from within a folder that stays."""


def shelf_of(user: str, source: str) -> str:
    """The user is empty for a source that all share."""
    return f"{user}{_APART}{source}"


def source_of(shelf: str) -> str:
    return shelf.rpartition(_APART)[2]


def _range(user: str) -> tuple[str, str]:
    return user + _APART, user + chr(ord(_APART) + 1)


async def roots(db: Connection, user: str) -> list[Root]:
    rows = await db.run(f"SELECT owner, path, is_wanted FROM roots WHERE {_OF_USER}", *_range(user))
    return [Root(collection=source_of(shelf), path=path, is_wanted=bool(is_wanted)) for shelf, path, is_wanted in rows]


async def set_roots(writer: Connection, user: str, kept: Sequence[Root]) -> None:
    await writer.run(f"DELETE FROM roots WHERE {_OF_USER}", *_range(user))
    rows = {(shelf_of(user, each.collection), each.path): each.is_wanted for each in kept}
    await writer.run_many(
        "INSERT INTO roots VALUES (?, ?, ?)", [(*key, int(is_wanted)) for key, is_wanted in rows.items()]
    )


async def files(db: Connection, user: str) -> dict[int, File]:
    """Return them by their numbers, without their chunks."""
    rows = await db.run(
        f"SELECT n, owner, path, stamp, digest, size, problem FROM documents WHERE {_OF_USER}", *_range(user)
    )
    return {
        n: File(collection=source_of(shelf), path=path, stamp=stamp, digest=digest, size=size, problem=problem)
        for n, shelf, path, stamp, digest, size, problem in rows
    }


async def put_file(writer: Connection, shelf: str, file_id: str, file: File) -> int:
    [number] = await writer.column(
        """INSERT INTO documents (owner, id, path, stamp, digest, size, problem) VALUES (?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (owner, path) DO UPDATE SET stamp = excluded.stamp,
           digest = excluded.digest, size = excluded.size,
           problem = excluded.problem RETURNING n""",
        *(shelf, file_id, file.path, file.stamp, file.digest, file.size, file.problem),
    )
    return int(number)


async def chunks(db: Connection, documents: Collection[int]) -> dict[int, Chunk]:
    rows = await db.run(
        "SELECT n, id, text, start, heading, first_line, last_line, page FROM chunks "
        f"WHERE document {db.in_list} ORDER BY start",
        list(documents),
    )
    return {
        n: Chunk(id_, text, start, heading, (first, last) if first else None, page)
        for n, id_, text, start, heading, first, last, page in rows
    }


async def add_chunks(
    writer: Connection, shelf: str, document: int, labelled: Sequence[tuple[Chunk, str]]
) -> dict[str, int]:
    """Return the numbers of the document's chunks, by id."""
    await writer.run_many(
        "INSERT INTO chunks (owner, document, id, text, heading, label, start, first_line, last_line, page) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(shelf, document, each.id, each.text, each.heading, label, *_place(each)) for each, label in labelled],
    )
    return {row[0]: row[1] for row in await writer.run("SELECT id, n FROM chunks WHERE document = ?", document)}


def _place(chunk: Chunk) -> tuple[int | None, ...]:
    return chunk.start, *(chunk.lines or (None, None)), chunk.page


async def move_chunks(writer: Connection, moved: dict[int, Chunk]) -> None:
    await writer.run_many(
        "UPDATE chunks SET start = ?, first_line = ?, last_line = ?, page = ? WHERE n = ?",
        [(*_place(each), n) for n, each in moved.items()],
    )


async def add_pieces(writer: Connection, shelf: str, pieces: Sequence[tuple[int, str]]) -> list[int]:
    await writer.run_many(
        "INSERT INTO pieces (owner, chunk, indexed_text) VALUES (?, ?, ?)", [(shelf, *each) for each in pieces]
    )
    return list(await pieces_in(writer, {chunk for chunk, _ in pieces}))


async def pieces_in(db: Connection, numbers: Collection[int]) -> dict[int, int]:
    """Return the chunk of each piece of these chunks."""
    return {
        row[0]: row[1] for row in await db.run(f"SELECT n, chunk FROM pieces WHERE chunk {db.in_list}", list(numbers))
    }


async def chunks_holding(db: Connection, pieces: Collection[int]) -> list[int]:
    return await db.column(f"SELECT chunk FROM pieces WHERE n {db.in_list}", list(pieces))


async def delete(writer: Connection, table: str, numbers: Collection[int]) -> None:
    await writer.run(f"DELETE FROM {table} WHERE n {writer.in_list}", list(numbers))


async def passages(db: Connection, numbers: Collection[int]) -> dict[int, Passage]:
    rows = await db.run(
        f"""SELECT chunks.n, chunks.id, path, text, chunks.owner, first_line, last_line, page, heading, start
            FROM chunks JOIN documents ON documents.n = document WHERE chunks.n {db.in_list}""",
        list(numbers),
    )
    return {
        n: Passage(
            id=id_,
            source=path,
            text=text,
            score=0,
            relevance=0,
            collection=source_of(shelf),
            lines=(first, last) if first else None,
            page=page,
            heading=heading,
            start=start,
        )
        for n, id_, path, text, shelf, first, last, page, heading, start in rows
    }


async def listed(db: Connection, user: str, after: str, limit: int) -> list[Document]:
    rows = await db.run(
        f"""SELECT id, path, owner, size, (SELECT count(*) FROM chunks WHERE document = documents.n) FROM documents
            WHERE ({_OF_USER} OR {_OF_USER}) AND problem IS NULL AND path > ? ORDER BY path LIMIT ?""",
        *(*_range(user), *_range(""), after, limit),
    )
    return [
        Document(id=id_, path=path, collection=source_of(shelf), size=size, chunks=count)
        for id_, path, shelf, size, count in rows
    ]
