"""Keeps forgotten text out of the journal: what is there already, and what arrives late."""

from collections import defaultdict

import msgspec
from msgspec import Raw

from mnemobus.bus.broker.journal import Journal
from mnemobus.bus.forgetting import erase_event, erased_envelope, is_derived, may_name_records
from mnemobus.bus.protocol import Packet, decode_packet, encode
from mnemobus.bus.sqlite import wipe_free_space

_PAGE_ROWS = 1000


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
        envelope = packet.envelope
        forgotten = self.by_user.get(envelope.user)
        if not forgotten or not (is_derived(envelope, forgotten) or may_name_records(bytes(packet.body))):
            return packet
        try:
            body = msgspec.json.decode(packet.body)
        except msgspec.DecodeError:
            # Valid JSON that Python cannot hold, such as 1e999: no subscriber can read it either.
            return packet
        erased, whole = erase_event(envelope, body, forgotten)
        if whole and envelope.id not in forgotten:
            self._add(envelope.user, envelope.id)
        if erased == body and (envelope.forgotten or not whole):
            return packet
        return Packet(packet.topic, erased_envelope(envelope) if whole else envelope, Raw(encode(erased)))

    def bury(self, user: str, ids: tuple[str, ...]) -> None:
        """Erase these records from every journaled event, and what derives from them."""
        db = self._journal.db
        for record_id in ids:
            self._add(user, record_id)
        after = 0
        # Oldest first: an event is erased before those that copy from it are looked at.
        while rows := db.execute(
            "SELECT seq, packet FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (after, _PAGE_ROWS)
        ).fetchall():
            for after, encoded in rows:
                packet = decode_packet(encoded)
                if packet.envelope.user == user and (cleaned := self.clean(packet)) is not packet:
                    db.execute("UPDATE events SET packet = ? WHERE seq = ?", (encode(cleaned), after))
                    db.execute("UPDATE dead SET error = '(forgotten)' WHERE seq = ?", (after,))
        self._journal.set_meta("wipe", "due")
        self.needs_wipe = True

    def wipe(self) -> None:
        """Finish a burial. The mark stays until then, so a crash in between only delays it."""
        wipe_free_space(self._journal.db)
        self._journal.set_meta("wipe", "done")
        self.needs_wipe = False

    def _add(self, user: str, record_id: str) -> None:
        self._journal.db.execute("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", (user, record_id))
        self.by_user[user].add(record_id)
