"""Checks a hybrid index in a SQLite file, and builds it again from its rows."""

from contextlib import closing
from pathlib import Path

from mnemobus.actors.lib.store.index.hybrid import index_tables
from mnemobus.actors.lib.text.terms import terms
from mnemobus.bus.errors import StorageError
from mnemobus.bus.sqlite import BUSY_SECONDS, driver, transaction

INDEXES = {"memory": ("records",), "knowledge": ("chunks", "pieces")}

_ROWS = {"records": "records WHERE searchable", "chunks": "chunks", "pieces": "pieces"}
_WITHOUT_VECTORS, _WITHOUT_WORDS = "chunks", "pieces"


def damage_in(path: Path, table: str) -> str | None:
    rows, entries, vectors = (
        f"SELECT n FROM {name}" for name in (_ROWS[table], f"{table}_entries", f"{table}_vectors")
    )
    faults = {
        "rows are not in it": f"{rows} EXCEPT {entries}",
        "entries have no row": f"{entries} EXCEPT {rows}",
        "entries have no owner": f"{entries} WHERE part NOT IN (SELECT part FROM {table}_parts)",
        "vectors have no signature": f"{vectors} EXCEPT SELECT n FROM {table}_signatures",
        "vectors differ in size": f"{vectors} WHERE length(vector) <> (SELECT length(vector) FROM {table}_vectors)",
    }
    if table != _WITHOUT_VECTORS:
        faults["entries have no vector"] = f"{entries} EXCEPT {vectors} EXCEPT SELECT n FROM {table}_pending"
    with closing(driver.connect(path, isolation_level=None, timeout=BUSY_SECONDS)) as db:
        try:
            db.execute(f"SELECT count(*) FROM {_ROWS[table]}")
        except driver.DatabaseError:
            raise StorageError(f"Its rows in {path} cannot be read, so it cannot be rebuilt.") from None
        try:
            db.execute(f"INSERT INTO {table}_words ({table}_words, rank) VALUES ('integrity-check', 1)")
            db.execute(f"SELECT * FROM {table}_model, {table}_vocabulary LIMIT 1").fetchall()
            counts = {
                fault: db.execute(f"SELECT count(*) FROM ({query})").fetchone()[0] for fault, query in faults.items()
            }
        except driver.DatabaseError as error:
            return None if "locked" in str(error) else str(error)
    return ", ".join(f"{count:,} {fault}" for fault, count in counts.items() if count) or None


def rebuild(path: Path, table: str) -> int:
    """Return how many rows it holds. Their vectors are left pending."""
    with closing(driver.connect(path, isolation_level=None, timeout=BUSY_SECONDS)) as db:
        db.execute("PRAGMA secure_delete = ON")
        with transaction(db):
            # FTS5 refuses to drop a table whose own settings are damaged.
            db.execute("PRAGMA writable_schema = ON")
            db.execute("DELETE FROM sqlite_schema WHERE name IN (?, ?)", (f"{table}_words", f"{table}_vocabulary"))
            db.execute("PRAGMA writable_schema = RESET")
            find_tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?"
            for (name,) in db.execute(find_tables, (f"{table}_*",)).fetchall():
                db.execute(f"DROP TABLE {name}")
            for statement in index_tables(table):
                db.execute(str(statement))
            partitions: dict[str, list[int]] = {}
            for n, owner, text in db.execute(f"SELECT n, owner, indexed_text FROM {_ROWS[table]}"):
                partition = partitions.setdefault(owner, [len(partitions) + 1, 0, 0])
                found = [] if table == _WITHOUT_WORDS else terms(text)
                partition[1:] = partition[1] + 1, partition[2] + len(found)
                stored = " ".join(f"{partition[0]}_{term}" for term in found)
                db.execute(f"INSERT INTO {table}_entries VALUES (?, ?, ?)", (n, partition[0], stored))
            db.executemany(
                f"INSERT INTO {table}_parts (owner, part, entries, length) VALUES (?, ?, ?, ?)",
                [(owner, *partition) for owner, partition in partitions.items()],
            )
            db.execute(f"INSERT INTO {table}_words ({table}_words) VALUES ('rebuild')")
            if table != _WITHOUT_VECTORS:
                db.execute(f"INSERT INTO {table}_pending SELECT n FROM {table}_entries")
    return sum(partition[1] for partition in partitions.values())
