"""An actor's own database: one writer, and a reader that a long write does not hold up."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

import aiosqlite
import anyio
import msgspec

from mnemobus.bus.errors import StorageError
from mnemobus.bus.sqlite import WIPE_STATEMENTS, Migrations, driver, open_database

T = TypeVar("T")
Row = tuple[Any, ...]

IN_LIST = "(SELECT value FROM json_each(?))"
"""Follows `IN`, with `as_list(values)` as its parameter. It takes any number of values."""

_OUT_OF_ROOM = ("disk is full", "disk I/O error", "readonly database")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_list(values: Iterable[object]) -> str:
    return as_json(list(values))


class Connection:
    """Runs statements. Each call is a trip to another thread, so prefer few and large ones."""

    def __init__(self, connection: aiosqlite.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path

    async def run(self, sql: str, *parameters: object) -> list[Row]:
        with self._translated():
            return list(await self._connection.execute_fetchall(sql, parameters))  # type: ignore[arg-type]

    async def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in await self.run(sql, *parameters)]

    async def run_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self._translated():
                await self._connection.executemany(sql, rows)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except driver.OperationalError as error:
            if any(sign in str(error) for sign in _OUT_OF_ROOM):
                raise StorageError(f"{self.path} cannot be written: {error}. Make room on its disk.") from error
            raise


class Database(Connection):
    """Its own methods read what has been committed. Write through `transaction`."""

    def __init__(self, reader: aiosqlite.Connection, writer: aiosqlite.Connection, path: Path) -> None:
        super().__init__(reader, path)
        self._writer = Connection(writer, path)
        self._lock = anyio.Lock(fast_acquire=True)
        self.version = 0
        """Changes with every transaction, so a cache that is keyed by it cannot be stale."""

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self._lock:
            try:
                await self._writer.run("BEGIN IMMEDIATE")
                yield self._writer
                await self._writer.run("COMMIT")
            except BaseException:
                with anyio.CancelScope(shield=True):
                    await self._writer._connection.rollback()
                raise
            finally:
                self.version += 1

    async def wipe(self) -> None:
        """Leave no deleted byte in the file or its WAL. It rewrites the file, and holds up writes."""
        async with self._lock:
            for statement in WIPE_STATEMENTS:
                rows = await self._writer.run(statement)
        if rows[0][0]:
            raise StorageError(f"Another program is reading {self.path}, so it cannot be wiped. Close that one.")


@asynccontextmanager
async def opened(path: Path, migrations: Migrations, *, sync: bool, vectors: bool = False) -> AsyncIterator[Database]:
    def connect() -> driver.Connection:
        connection = open_database(path, migrations, sync=sync)
        if vectors:
            load_sqlite_vec(connection)
        return connection

    stack = AsyncExitStack()
    try:
        writer = await stack.enter_async_context(aiosqlite.Connection(connect, 256))
        reader = await stack.enter_async_context(aiosqlite.Connection(connect, 256))
        yield Database(reader, writer, path)
    finally:
        # A connection left open keeps its thread, and with it the process.
        with anyio.CancelScope(shield=True):
            await stack.aclose()


def load_sqlite_vec(connection: driver.Connection) -> None:
    spec = find_spec("sqlite_vec")
    assert spec is not None and spec.origin is not None
    connection.enable_load_extension(True)
    connection.load_extension(str(Path(spec.origin).with_name("vec0")))
    connection.enable_load_extension(False)
    connection.execute(f"PRAGMA mmap_size = {1 << 34}")


class GroupWriter(Generic[T]):
    """Lets handlers that run side by side share one transaction."""

    def __init__(self, write: Callable[[list[T]], Awaitable[object]]) -> None:
        self._write = write
        self._waiting: dict[object, T] = {}
        self._lock = anyio.Lock()

    async def add(self, item: T) -> None:
        """Return once the item has been written, by this call or by one beside it."""
        ticket = object()
        self._waiting[ticket] = item
        try:
            async with self._lock:
                if ticket not in self._waiting:
                    return
                group = dict(self._waiting)
                try:
                    await self._write(list(group.values()))
                except Exception:
                    # One bad item must fail alone.
                    await self._write([item])
                    return
                for written in group:
                    self._waiting.pop(written, None)
        finally:
            self._waiting.pop(ticket, None)
