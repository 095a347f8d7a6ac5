"""The journal's delivery rules against a model made of lists and sets."""

import math
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from msgspec import Raw

from mnemobus.bus.broker.journal import Journal
from mnemobus.bus.broker.retention import sweep
from mnemobus.bus.protocol import Ack, Packet, decode_packet
from mnemobus.bus.sqlite import transaction
from mnemobus.schemas import Envelope

WANTS = {"one": ("a",), "prefix": ("a*",), "all": ("*",)}
GETS = {"one": {"a"}, "prefix": {"a", "ab"}, "all": {"a", "ab", "b"}}
names = st.sampled_from(sorted(WANTS))


class Delivery(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.journal = Journal(self.folder / "journal.db")
        self.retained = {}
        self.owed = {}
        self.dead = set()
        self.retried = set()

    def teardown(self):
        self.journal.close()
        shutil.rmtree(self.folder)

    def unread(self, name, limit=1000):
        found, after = [], 0
        while after < self.journal.head:
            rows, after = self.journal.read(name, ("*",), (), after, limit)
            assert len(rows) <= limit
            found += [(seq, decode_packet(packet).envelope.id) for seq, packet in rows]
        return found

    @rule(batch=st.lists(st.tuples(st.integers(0, 25), st.sampled_from(["a", "ab", "b"])), min_size=1, max_size=6))
    def publish(self, batch):
        with transaction(self.journal.db):
            self.journal.append([Packet(topic, Envelope(id=f"e{n}"), Raw(b"{}")) for n, topic in batch])
        for number, topic in batch:
            if f"e{number}" not in self.retained:
                self.retained[f"e{number}"] = topic
                self.retried.discard(f"e{number}")
                for name, owed in self.owed.items():
                    owed += [f"e{number}"] * (topic in GETS[name])

    @rule(name=names, oldest=st.booleans())
    def subscribe(self, name, oldest):
        # Which copy of a retried event outlives retention is left open, so the model stays out of it.
        oldest = oldest and not self.retried
        self.journal.subscribe(name, WANTS[name], (), oldest)
        self.owed.setdefault(name, [id_ for id_, topic in self.retained.items() if oldest and topic in GETS[name]])

    @precondition(lambda self: any(self.owed.values()))
    @rule(data=st.data(), fails=st.booleans(), repeats=st.integers(1, 2))
    def acknowledge_any_one(self, data, fails, repeats):
        name = data.draw(st.sampled_from([name for name, owed in self.owed.items() if owed]))
        seq, event_id = data.draw(st.sampled_from(self.unread(name)))
        with transaction(self.journal.db):
            self.journal.acknowledge([Ack(name, seq, event_id, "boom" if fails else None)] * repeats)
        self.owed[name].remove(event_id)
        if fails:
            self.dead.add((name, event_id))

    @rule(name=names, seq=st.integers(1, 30))
    def acknowledge_from_another_journal(self, name, seq):
        self.journal.acknowledge([Ack(name, seq, "foreign", "boom")])

    @precondition(lambda self: self.dead)
    @rule(data=st.data())
    def retry(self, data):
        _, event_id = data.draw(st.sampled_from(sorted(self.dead)))
        expected = {name for name, dead_id in self.dead if dead_id == event_id}
        assert set(self.journal.retry(event_id)) == expected
        self.retried.add(event_id)
        for name in expected:
            self.dead.remove((name, event_id))
            self.owed[name].append(event_id)

    @rule()
    def advance(self):
        self.journal.advance()

    @rule()
    def expire_everything_that_can_go(self):
        self.journal.advance()
        assert sweep(self.journal, math.inf) is None
        needed = {id_ for owed in self.owed.values() for id_ in owed} | {id_ for _, id_ in self.dead}
        kept = {id_ for id_ in self.retained if self.journal.position_of(id_)}
        assert needed <= kept
        if not needed:
            assert not kept
        self.retained = {id_: topic for id_, topic in self.retained.items() if id_ in kept}

    @rule()
    def restart(self):
        self.journal.close()
        self.journal = Journal(self.folder / "journal.db")

    @invariant()
    def each_subscriber_is_owed_exactly_its_unacknowledged_events_in_order(self):
        for name, owed in self.owed.items():
            assert [event_id for _, event_id in self.unread(name, limit=2)] == owed
            assert self.journal.lag(name) == len(owed)
        assert {(dead.actor, dead.event_id) for dead in self.journal.dead_letters()} == self.dead


TestDelivery = Delivery.TestCase
TestDelivery.settings = settings(stateful_step_count=40)
