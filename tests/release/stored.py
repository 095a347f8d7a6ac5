"""What the script that makes the release's fixtures shares with the tests that open them."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

FIXTURES = Path(__file__).with_name("fixtures")
USERS = ("ada", "小林")

FORGOTTEN_WORDS = ("quokka", "紫罗兰")
"""They stand in the forgotten records, and nowhere else."""
FORGOTTEN_MESSAGE = {"id": "locker", "session": "gym", "text": "我的储物柜叫紫罗兰。", "time": "2026-03-04T08:00:00Z"}


def rows_of(export: str) -> list[dict]:
    """Return an export's `{store, row}` lines, without the header."""
    return [json.loads(line) for line in export.split("\n")[1:] if line]


def stored_bytes(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each file under the folder with its name, and each compressed event of a journal, expanded."""
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        yield path.name, path.read_bytes()
        if path.name == "journal.db":
            with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as journal:
                for topic, packet in journal.execute("SELECT topic, packet FROM events").fetchall():
                    with suppress(zlib.error):
                        yield f"{path.name}, {topic}", zlib.decompress(packet)
