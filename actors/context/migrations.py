"""The store's formats, oldest first. Never edit a released one."""

from mnemobus.actors.lib.store import example_vectors, tombstones
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine

MIGRATIONS = [
    [
        PerEngine(
            """CREATE TABLE lessons (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, type TEXT NOT NULL,
            UNIQUE (owner, id))""",
            f"""CREATE TABLE lessons (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            text {TEXT} NOT NULL, type {TEXT} NOT NULL, UNIQUE (owner, id))""",
        ),
        example_vectors.TABLE,
        tombstones.TABLE,
    ]
]
