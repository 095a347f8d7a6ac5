"""Requests that the broker parks until a commit satisfies them."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import cast

from msgspec import Raw

from mnemobus.bus import refusals
from mnemobus.bus.broker.journal import Entry, Journal
from mnemobus.bus.broker.peers import Peers, Request
from mnemobus.bus.errors import NameTakenError
from mnemobus.bus.ids import new_id
from mnemobus.bus.protocol import (
    BATCH_BYTES,
    BATCH_EVENTS,
    AwaitAnswer,
    AwaitHandled,
    Batch,
    Fetch,
    Packet,
    Pause,
    decode_packet,
    matches,
)


@dataclass(slots=True)
class _Barrier:
    op: AwaitHandled
    after: int
    upto: int


class ParkedRequests:
    def __init__(self, journal: Journal, peers: Peers) -> None:
        self._journal = journal
        self._peers = peers
        self._run = new_id()
        self._fetches: dict[Request, Fetch] = {}
        self._answers: dict[str, dict[Request, AwaitAnswer]] = {}
        self._pauses: dict[Request, Pause] = {}
        self._barriers: dict[Request, _Barrier] = {}

    def fetch(self, request: Request, op: Fetch) -> None:
        lease = self._peers.leases.get(op.actor)
        if lease is None or lease.request.peer is not request.peer:
            raise NameTakenError(f"This connection does not hold the name {op.actor!r}. Subscribe first.")
        after = op.after if op.run == self._run else 0
        rows: list[tuple[int, bytes]] = []
        if is_due := self._may_deliver(op):
            rows, after = self._journal.read(op.actor, op.topics, op.exclude, after, min(op.limit, BATCH_EVENTS))
        if is_due and (rows or after < self._journal.head):
            self._deliver(request, rows, after)
        else:
            op.run, op.after = self._run, after
            self._fetches[request] = op
            self._peers.hold(request, lambda: self._fetches.pop(request))

    def pause(self, request: Request, op: Pause) -> None:
        def resume() -> None:
            del self._pauses[request]
            self.fetch_again()

        self._pauses[request] = op
        self._peers.hold(request, resume)
        self._peers.answer(request)

    def _may_deliver(self, op: Fetch) -> bool:
        return all(op.topics == pause.but for pause in self._pauses.values())

    def fetch_again(self) -> None:
        """Serve parked fetches from the file, after it has changed other than by `append`."""
        for request, op in list(self._fetches.items()):
            self._peers.withdraw(request.peer, request.ref)
            if (lease := self._peers.leases.get(op.actor)) and lease.request.peer is request.peer:
                self.fetch(request, op)

    def await_answer(self, request: Request, op: AwaitAnswer) -> None:
        for encoded in self._journal.answers_to(op.id):
            if op.source in (None, decode_packet(encoded).envelope.source):
                self._peers.answer(request, Raw(encoded))
                return
        if self._journal.topic_of(op.id) is None:
            raise refusals.no_event(op.id)
        if not op.wait:
            self._peers.answer(request)
            return
        waiters = self._answers.setdefault(op.id, {})
        waiters[request] = op

        def undo() -> None:
            del waiters[request]
            if not waiters:
                del self._answers[op.id]

        self._peers.hold(request, undo)

    def await_handled(self, request: Request, op: AwaitHandled) -> None:
        if op.actor not in self._journal.subscribers:
            raise refusals.no_subscriber(op.actor, self._journal.subscribers)
        position = self._journal.position_of(op.before) if op.before else None
        self._barriers[request] = _Barrier(op, 0, self._journal.head if position is None else position - 1)
        self._peers.hold(request, lambda: self._barriers.pop(request))
        self._check(request)

    def on_dropped(self, actor: str) -> None:
        """End the waits that only this subscriber could have ended."""
        self.on_acknowledged({actor})
        served = {topic for subscriber in self._journal.subscribers.values() for topic in subscriber.serves}
        for event_id, waiters in list(self._answers.items()):
            report = self._journal.topics.get(self._journal.topic_of(event_id) or "")
            is_orphaned = report is not None and report.kind == "command" and report.topic not in served
            for request, wait in list(waiters.items()):
                if is_orphaned or wait.source == actor:
                    self._peers.refuse(request, refusals.dropped(actor))

    def on_acknowledged(self, actors: Set[str]) -> None:
        for request, barrier in list(self._barriers.items()):
            if barrier.op.actor in actors and request in self._barriers:
                self._check(request)

    def on_appended(self, entries: Sequence[Entry]) -> None:
        topics = {packet.topic for _, packet, _ in entries}
        for request, op in list(self._fetches.items()):
            wanted = {topic for topic in topics if matches(topic, op.topics) and topic not in op.exclude}
            if wanted and self._may_deliver(op) and (subscriber := self._journal.subscribers.get(op.actor)):
                wanted = {topic for topic in wanted if matches(topic, subscriber.topics)}
                self._deliver_new(request, op, entries, wanted)
        for _, packet, encoded in entries:
            if waiters := self._answers.get(packet.envelope.answers or ""):
                for request, wait in list(waiters.items()):
                    if wait.source in (None, packet.envelope.source):
                        self._peers.finish(request, Raw(encoded))

    def _deliver_new(self, request: Request, op: Fetch, entries: Sequence[Entry], wanted: Set[str]) -> None:
        rows: list[tuple[int, bytes]] = []
        size, after, limit = 0, self._journal.head, min(op.limit, BATCH_EVENTS)
        for seq, packet, encoded in entries:
            if packet.topic in wanted:
                rows.append((seq, encoded))
                size += len(encoded)
                if len(rows) >= limit or size >= BATCH_BYTES:
                    after = seq
                    break
        if rows:
            self._deliver(request, rows, after)

    def _deliver(self, request: Request, rows: list[tuple[int, bytes]], after: int) -> None:
        # Stored packets go out as they are, without being decoded.
        events = cast(list[Packet], [Raw(encoded) for _, encoded in rows])
        self._peers.finish(request, Batch(self._run, after, [seq for seq, _ in rows], events))

    def _check(self, request: Request) -> None:
        barrier = self._barriers[request]
        pending = None
        if barrier.op.actor in self._journal.subscribers:
            pending = self._journal.first_pending(barrier.op.actor, barrier.op.topics, barrier.after, barrier.upto)
        if pending is None:
            self._peers.finish(request)
        else:
            barrier.after = pending - 1
