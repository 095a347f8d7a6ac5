"""An actor's own database, on either engine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import msgspec

Row = tuple[Any, ...]


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def month_at(moment: datetime) -> int:
    """Return a month as a count from the year 0, in UTC."""
    moment = moment.astimezone(UTC)
    return moment.year * 12 + moment.month - 1


def start_of(month: int) -> float:
    return datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()


class Connection(ABC):
    """Runs statements. Each call is a trip to another thread or a server, so prefer few and large ones.

    Parameters are written `?`. A statement takes the few phrases that differ between the engines from here.
    """

    in_list: ClassVar[str]
    """Follows a column: it is among the values of one `list` parameter, of any length."""
    select_list: ClassVar[str]
    """Gives a row for each text of one `list` parameter."""
    unindexed_owner: ClassVar[str]
    """The column `owner`, where SQLite must not choose an index by it."""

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
