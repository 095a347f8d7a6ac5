"""The store's formats, oldest first. Never edit a released one."""

from mnemobus.actors.lib.store import tombstones
from mnemobus.actors.lib.store.database.migrations import ROW_NUMBER, TEXT, PerEngine
from mnemobus.actors.lib.store.index.hybrid import index_tables

MIGRATIONS = [
    [
        PerEngine(
            "CREATE TABLE roots (owner TEXT NOT NULL, path TEXT NOT NULL, is_wanted INTEGER NOT NULL, PRIMARY "
            "KEY (owner, path))",
            f"""CREATE TABLE roots (owner {TEXT} NOT NULL, path {TEXT} NOT NULL, is_wanted BIGINT NOT NULL,
            PRIMARY KEY (owner, path))""",
        ),
        PerEngine(
            """CREATE TABLE documents (
            n INTEGER PRIMARY KEY, owner TEXT NOT NULL, id TEXT NOT NULL, path TEXT NOT NULL, stamp TEXT NOT NULL,
            digest TEXT NOT NULL, size INTEGER NOT NULL, problem TEXT, UNIQUE (owner, path))""",
            f"""CREATE TABLE documents (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            path {TEXT} NOT NULL, stamp {TEXT} NOT NULL, digest {TEXT} NOT NULL, size BIGINT NOT NULL,
            problem {TEXT}, UNIQUE (owner, path))""",
        ),
        PerEngine(
            """CREATE TABLE chunks (
            n INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, id TEXT NOT NULL, document INTEGER NOT NULL,
            text TEXT NOT NULL, start INTEGER NOT NULL, heading TEXT NOT NULL, first_line INTEGER, last_line INTEGER,
            page INTEGER, label TEXT NOT NULL, indexed_text TEXT AS (label || ' ' || text))""",
            f"""CREATE TABLE chunks (n {ROW_NUMBER}, owner {TEXT} NOT NULL, id {TEXT} NOT NULL,
            document BIGINT NOT NULL, text {TEXT} NOT NULL, start BIGINT NOT NULL, heading {TEXT} NOT NULL,
            first_line BIGINT, last_line BIGINT, page BIGINT, label {TEXT} NOT NULL,
            indexed_text {TEXT} GENERATED ALWAYS AS (label || ' ' || text) STORED)""",
        ),
        "CREATE INDEX chunks_by_document ON chunks (document)",
        PerEngine(
            """CREATE TABLE pieces (
            n INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, chunk
            INTEGER NOT NULL, indexed_text TEXT NOT NULL)""",
            f"""CREATE TABLE pieces (n {ROW_NUMBER}, owner {TEXT} NOT NULL, chunk BIGINT NOT NULL,
            indexed_text {TEXT} NOT NULL)""",
        ),
        "CREATE INDEX pieces_by_chunk ON pieces (chunk)",
        tombstones.TABLE,
        *index_tables("chunks"),
        *index_tables("pieces"),
    ]
]
