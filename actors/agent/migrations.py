"""The store's formats, oldest first. Never edit a released one."""

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine

MIGRATIONS = [
    [
        PerEngine(
            """CREATE TABLE approvals (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, approval TEXT NOT NULL,
            UNIQUE (owner, id))""",
            f"""CREATE TABLE approvals (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            state {TEXT} NOT NULL, approval {TEXT} NOT NULL, UNIQUE (owner, id))""",
        ),
        "CREATE INDEX approvals_waiting ON approvals (owner) WHERE state = 'waiting'",
        PerEngine(
            """CREATE TABLE contexts (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, updated REAL NOT NULL, head TEXT NOT NULL,
            shared_up_to INTEGER, UNIQUE (owner, id))""",
            f"""CREATE TABLE contexts (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            updated DOUBLE PRECISION NOT NULL, head {TEXT} NOT NULL, shared_up_to BIGINT, UNIQUE (owner, id))""",
        ),
        "CREATE INDEX contexts_by_time ON contexts (owner, updated)",
        PerEngine(
            """CREATE TABLE items (
            n INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, context TEXT NOT NULL, kind TEXT NOT NULL,
            id TEXT NOT NULL, tokens INTEGER NOT NULL, item TEXT NOT NULL, UNIQUE (owner, context, kind, id))""",
            f"""CREATE TABLE items (n {ROW_NUMBER}, owner {TEXT} NOT NULL, context {TEXT} NOT NULL,
            kind {TEXT} NOT NULL, id {TEXT} NOT NULL, tokens BIGINT NOT NULL, item {TEXT} NOT NULL,
            UNIQUE (owner, context, kind, id))""",
        ),
        "CREATE INDEX items_by_size ON items (owner, context, kind, n, tokens)",
        tombstones.TABLE,
    ]
]
