"""An actor's own database, on either engine. Its SQL is written for SQLite, within what `dialect` can translate."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

Row = tuple[Any, ...]

IN_LIST = "(SELECT value FROM json_each(?))"
"""Follows `IN`, with `as_list(values)` as its parameter. It takes any number of values."""


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_list(values: Iterable[object]) -> str:
    return as_json(list(values))


class PerEngine(str):
    """A statement of a migration, with those that take its place on PostgreSQL."""

    postgres: Sequence[str]

    def __new__(cls, sqlite: str, *postgres: str) -> "PerEngine":
        statement = super().__new__(cls, sqlite)
        statement.postgres = postgres
        return statement


def by_month(table: str, columns: str) -> PerEngine:
    """Create a table with a row number `n`, whose `time` column partitions it on PostgreSQL."""
    return PerEngine(
        f"CREATE TABLE {table} (n INTEGER PRIMARY KEY, {columns})",
        f"CREATE TABLE {table} (n BIGSERIAL, {columns}) PARTITION BY RANGE (time)",
        f"CREATE INDEX {table}_by_number ON {table} (n)",
    )


def month_at(moment: datetime) -> int:
    """Return a month as a count from the year 0, in UTC."""
    moment = moment.astimezone(UTC)
    return moment.year * 12 + moment.month - 1


def start_of(month: int) -> float:
    return datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()


class Connection(ABC):
    """Runs statements. Each call is a trip to another thread or a server, so prefer few and large ones."""

    @abstractmethod
    async def run(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    async def run_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    async def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in await self.run(sql, *parameters)]


class Database(Connection):
    """Its own methods read what has been committed. Write through `transaction`."""

    is_shared: bool
    """Other processes may write to it, so nothing that is read from it stays true."""
    version: int = 0
    """Changes with every transaction of this process."""

    @abstractmethod
    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        """One runs at a time. Raises StorageError if it must be done again later."""

    @abstractmethod
    async def wipe(self) -> None:
        """Get rid of deleted rows' bytes, as far as the engine can."""

    @abstractmethod
    async def copy_to(self, folder: Path) -> Path: ...

    @abstractmethod
    async def cover_months(self, table: str, months: Collection[int]) -> None:
        """Make sure that a table from `by_month` can take rows of these months."""

    @abstractmethod
    async def drop_months(self, table: str, before: int) -> None: ...
