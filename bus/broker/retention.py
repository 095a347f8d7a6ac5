"""Drops old events that nobody can need again."""

from mnemobus.bus.broker.journal import Journal, envelope_of

_SLICE_ROWS = 500


def sweep(journal: Journal, older_than: float, after: int = 0) -> int | None:
    """Go through one slice of the journal. Return where to go on from, or None at the end."""
    rows = journal.db.execute(
        "SELECT seq, topic, time FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (after, _SLICE_ROWS)
    ).fetchall()
    old = [(seq, topic) for seq, topic, journaled in rows if journaled < older_than]
    passed = [seq for seq, topic in old if not journal.is_wanted(seq, topic)]
    if passed:
        with journal.transaction():
            journal.set_meta("head", str(journal.head))
            for seq in passed:
                if not _may_be_replayed(journal, seq):
                    journal.db.execute("DELETE FROM events WHERE seq = ?", (seq,))
    return old[-1][0] if len(old) == _SLICE_ROWS else None


def _may_be_replayed(journal: Journal, seq: int) -> bool:
    packet, dead = journal.db.execute(
        "SELECT packet, EXISTS (SELECT 1 FROM dead WHERE dead.seq = events.seq) FROM events WHERE seq = ?", (seq,)
    ).fetchone()
    envelope = envelope_of(packet)
    if dead or (envelope.turn == envelope.id and not journal.answers_to(envelope.id)):
        return True
    # Causes are swept first. One that is still here may be handled again, and would repeat this.
    earlier = {envelope.cause, envelope.turn} - {envelope.id}
    return any(event_id is not None and journal.position_of(event_id) is not None for event_id in earlier)
