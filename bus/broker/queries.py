"""Takes each query to the actor that serves it, and its reply back."""

import time
from dataclasses import dataclass

from mnemobus.bus import refusals
from mnemobus.bus.broker.journal import Journal
from mnemobus.bus.broker.peers import Lease, Peers, Request
from mnemobus.bus.errors import UnavailableError
from mnemobus.bus.protocol import Packet


@dataclass(slots=True)
class _OpenQuery:
    request: Request
    packet: Packet
    server: Lease | None = None


class Queries:
    def __init__(self, journal: Journal, peers: Peers) -> None:
        self._journal = journal
        self._peers = peers
        self._open: dict[str, _OpenQuery] = {}

    def servers(self, topic: str) -> list[str]:
        """Return the actors that answer this topic. Raises UnavailableError if there are none."""
        subscribers = self._journal.subscribers
        names = [name for name, subscriber in subscribers.items() if topic in subscriber.serves]
        if not names:
            served = {served for subscriber in subscribers.values() for served in subscriber.serves}
            raise refusals.unserved(topic, served)
        return names

    def ask(self, request: Request, packet: Packet) -> None:
        query_id = packet.envelope.id
        query = _OpenQuery(request, packet)
        if earlier := self._open.get(query_id):
            self._peers.withdraw(earlier.request.peer, earlier.request.ref)
        self._open[query_id] = query
        self._peers.hold(request, lambda: self._open.pop(query_id, None))
        self._route(query)

    def answer(self, reply: Packet) -> None:
        if query := self._open.get(reply.envelope.answers or ""):
            self._peers.finish(query.request, reply)

    def reroute(self) -> None:
        """Look again for a server for each query that has none, or whose server has gone."""
        live = set(self._peers.leases.values())
        for query in list(self._open.values()):
            if query.server not in live:
                self._route(query)

    def _route(self, query: _OpenQuery) -> None:
        topic = query.packet.topic
        try:
            names = self.servers(topic)
        except UnavailableError as error:
            self._peers.refuse(query.request, error)
            return
        for name in names:
            lease = self._peers.leases.get(name)
            if lease and self._peers.push(lease.request, [query.packet]):
                query.server = lease
                return
        last_seen = max(self._peers.left.get(name, self._peers.started) for name in names)
        if time.monotonic() - last_seen > refusals.RESTART_GRACE_SECONDS:
            self._peers.refuse(query.request, refusals.not_running(names[0], topic))
