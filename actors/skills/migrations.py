"""The store's formats, oldest first. Never edit a released one."""

from mnemobus.actors.lib.store import example_vectors, tombstones
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine

MIGRATIONS = [
    [
        PerEngine(
            """CREATE TABLE entries (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL, session TEXT, turn TEXT,
            skill TEXT, status TEXT, entry TEXT NOT NULL, UNIQUE (owner, kind, id))""",
            f"""CREATE TABLE entries (n {ROW_NUMBER}, owner {TEXT} NOT NULL, kind {TEXT} NOT NULL,
            id {TEXT} NOT NULL, session {TEXT}, turn {TEXT}, skill {TEXT}, status {TEXT}, entry {TEXT} NOT NULL,
            UNIQUE (owner, kind, id))""",
        ),
        "CREATE INDEX entries_by_kind ON entries (owner, kind, n)",
        "CREATE INDEX entries_by_session ON entries (owner, session, kind, n)",
        "CREATE INDEX entries_by_turn ON entries (owner, turn, kind, n)",
        PerEngine(
            "CREATE TABLE offers (actor TEXT PRIMARY KEY, offer TEXT NOT NULL)",
            f"CREATE TABLE offers (actor {TEXT} PRIMARY KEY, offer {TEXT} NOT NULL)",
        ),
        example_vectors.TABLE,
        tombstones.TABLE,
    ]
]
