"""The ids that a store has forgotten, which it will not take in again."""

from collections.abc import Iterable

from mnemobus.actors.lib.store.database.base import Connection
from mnemobus.actors.lib.store.database.migrations import TEXT, PerEngine

TABLE = PerEngine(
    "CREATE TABLE tombstones (owner TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (owner, id))",
    f"CREATE TABLE tombstones (owner {TEXT} NOT NULL, id {TEXT} NOT NULL, PRIMARY KEY (owner, id))",
)


async def add(db: Connection, user: str, ids: Iterable[str]) -> None:
    await db.run_many("INSERT INTO tombstones VALUES (?, ?) ON CONFLICT DO NOTHING", [(user, id_) for id_ in ids])


async def forgotten_among(db: Connection, user: str, ids: Iterable[str | None]) -> set[str]:
    """Return those of the ids that are forgotten."""
    return set(await db.column(f"SELECT id FROM tombstones WHERE owner = ? AND id {db.in_list}", user, list(ids)))


async def all_ids(db: Connection, user: str) -> set[str]:
    return set(await db.column("SELECT id FROM tombstones WHERE owner = ?", user))
