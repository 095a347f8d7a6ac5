"""Keeps forgotten text out of the journal: what is there already, and what arrives late."""

from collections import defaultdict

from msgspec.structs import replace

from mnemobus.bus.broker.compression import compress, decompress
from mnemobus.bus.broker.journal import Journal
from mnemobus.bus.erasure import clean_packet
from mnemobus.bus.protocol import Ack, Packet, decode_packet, encode
from mnemobus.bus.sqlite import BUSY_SECONDS, wipe_free_space

_PAGE_ROWS = 1000
_FEW_IDS = 100
"""Up to this many, looking for them in an event's bytes is faster than decoding it."""
_FORGOTTEN = "(forgotten)"


class Tombstones:
    """The forgotten ids of each user. `bury` runs inside the caller's transaction."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.by_user: defaultdict[str, set[str]] = defaultdict(set)
        self.needs_wipe = False
        self.reload()

    def reload(self) -> None:
        self.by_user.clear()
        for user, record_id in self._journal.db.execute("SELECT owner, id FROM tombstones"):
            self.by_user[user].add(record_id)
        self.needs_wipe = self._journal.meta("wipe") == "due"

    def clean(self, packet: Packet) -> Packet:
        """Return the event without forgotten text: the same object if it has none."""
        user = packet.envelope.user
        cleaned = clean_packet(packet, self.by_user.get(user) or set())
        if cleaned is not packet and cleaned.envelope.forgotten and packet.envelope.id not in self.by_user[user]:
            self._add(user, packet.envelope.id)
        return cleaned

    def bury(self, user: str, ids: tuple[str, ...]) -> None:
        """Erase these records from every journaled event, and what derives from them."""
        db = self._journal.db
        for record_id in ids:
            self._add(user, record_id)
        after, needles = 0, [encode(record_id) for record_id in ids]
        # Oldest first: an event is erased before those that copy from it are looked at.
        while rows := db.execute(
            "SELECT seq, packet FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (after, _PAGE_ROWS)
        ).fetchall():
            for after, stored in rows:
                encoded = decompress(stored)
                if len(needles) <= _FEW_IDS and not any(needle in encoded for needle in needles):
                    continue
                packet = decode_packet(encoded)
                if packet.envelope.user == user and (cleaned := self.clean(packet)) is not packet:
                    db.execute("UPDATE events SET packet = ? WHERE seq = ?", (compress(encode(cleaned)), after))
                    db.execute("UPDATE dead SET error = ? WHERE seq = ?", (_FORGOTTEN, after))
                    needles += [encode(packet.envelope.id)] * cleaned.envelope.forgotten
        self._journal.set_meta("wipe", "due")
        self.needs_wipe = True

    def clean_ack(self, ack: Ack) -> Ack:
        """A handler's error may quote an event that was forgotten while it ran."""
        if ack.error is None or not any(ack.id in forgotten for forgotten in self.by_user.values()):
            return ack
        return replace(ack, error=_FORGOTTEN)

    def wipe(self) -> None:
        """Finish a burial. The mark stays until then, so a crash or a reader in the way only delays it."""
        db = self._journal.db
        # Every peer waits while the broker does, so it gives way to a reader at once.
        db.execute("PRAGMA busy_timeout = 50")
        try:
            if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] and wipe_free_space(db):
                self._journal.set_meta("wipe", "done")
                self.needs_wipe = False
        finally:
            db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def _add(self, user: str, record_id: str) -> None:
        self._journal.db.execute("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", (user, record_id))
        self.by_user[user].add(record_id)
