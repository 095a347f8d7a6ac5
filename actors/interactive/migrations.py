"""The store's formats, oldest first. Never edit a released one."""

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine

MIGRATIONS = [
    [
        PerEngine(
            """CREATE TABLE history (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, session TEXT NOT NULL, project TEXT,
            turn TEXT NOT NULL, role TEXT NOT NULL, time REAL NOT NULL, record TEXT NOT NULL, UNIQUE (owner, id))""",
            f"""CREATE TABLE history (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            session {TEXT} NOT NULL, project {TEXT}, turn {TEXT} NOT NULL, role {TEXT} NOT NULL,
            time DOUBLE PRECISION NOT NULL, record {TEXT} NOT NULL, UNIQUE (owner, id))""",
        ),
        "CREATE INDEX history_by_session ON history (owner, session, time)",
        "CREATE INDEX history_by_turn ON history (owner, turn)",
        tombstones.TABLE,
    ]
]
