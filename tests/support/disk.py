import re
import subprocess
import zlib
from contextlib import closing, suppress
from pathlib import Path

from mnemobus.bus.broker.compression import decompress
from mnemobus.bus.sqlite import driver


def files_holding(folder, *texts):
    """Names of the files under a folder whose bytes hold any of the texts, compressed or not."""
    # In another process, since closing a database's file here would drop this process's locks on it.
    patterns = [part for text in texts for part in ("-e", text)]
    done = subprocess.run(
        ["grep", "-rlaFs", "-D", "skip", *patterns, folder], capture_output=True, text=True, env={"LC_ALL": "C"}
    )
    assert Path(folder).is_dir() and not done.stderr
    found = set(map(Path, done.stdout.splitlines()))
    for path in Path(folder).rglob("journal.db*"):
        if any(text.encode() in piece for piece in _compressed_in(path) for text in texts):
            found.add(path)
    return sorted(path.name for path in found)


def _compressed_in(path):
    """Each event whole, and then whatever starts like one, which finds deleted copies too."""
    if path.name == "journal.db":
        with closing(driver.connect(f"{path.as_uri()}?mode=ro", uri=True)) as journal:
            rows = journal.execute("SELECT packet FROM events").fetchall()
        yield from (decompress(stored) for (stored,) in rows)
    raw = subprocess.run(["cat", path], capture_output=True).stdout
    for start in re.finditer(rb"\x78\x01", raw):
        stream, text = zlib.decompressobj(), b""
        with suppress(zlib.error):
            for at in range(start.start(), start.start() + 4096, 64):
                text += stream.decompress(raw[at : at + 64])
        yield text
