"""Who is connected, which names they hold, and what each is waiting for."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw

from mnemobus.bus.broker.sockets import Sockets
from mnemobus.bus.errors import MnemobusError
from mnemobus.bus.protocol import SIGNAL_WINDOW_BYTES, Listen, Packet, Push, Result, encode, matches

_PROBE = encode(Result(0))


@dataclass(eq=False, slots=True)
class Peer:
    address: bytes
    resumed: bool = True
    unread_bytes: int = 0
    undo: dict[int, Callable[[], object]] = field(default_factory=dict)
    """For each standing or parked request, how to withdraw it."""


@dataclass(eq=False, frozen=True, slots=True)
class Request:
    """Where a result goes."""

    peer: Peer
    ref: int


@dataclass(frozen=True, slots=True)
class Lease:
    request: Request
    pid: int


class Peers:
    """Sends results and live events, and withdraws a peer's requests once it has gone."""

    def __init__(self, sockets: Sockets) -> None:
        self._sockets = sockets
        self.connected: dict[bytes, Peer] = {}
        self.leases: dict[str, Lease] = {}
        self.listeners: dict[Request, Listen] = {}
        self.welcomed = 0
        self.started = time.monotonic()
        self.left: dict[str, float] = {}
        """When each name was last held."""

    def send(self, peer: Peer, frame: bytes) -> bool:
        if self._sockets.send(peer.address, frame):
            return True
        self.connected.pop(peer.address, None)
        for ref in list(peer.undo):
            self.withdraw(peer, ref)
        return False

    def is_alive(self, peer: Peer) -> bool:
        # A ROUTER is not told of a disconnection, but sending to a lost peer fails.
        return self.send(peer, _PROBE)

    def probe_all(self) -> None:
        for peer in list(self.connected.values()):
            self.is_alive(peer)

    def hold(self, request: Request, undo: Callable[[], object]) -> None:
        self.connected[request.peer.address] = request.peer
        request.peer.undo[request.ref] = undo

    def withdraw(self, peer: Peer, ref: int) -> None:
        if undo := peer.undo.pop(ref, None):
            undo()

    def answer(self, request: Request, value: Any = None) -> None:
        if request.ref:
            self.send(request.peer, encode(Result(request.ref, Raw(encode(value)))))

    def finish(self, request: Request, value: Any = None) -> None:
        """Answer a parked request."""
        self.withdraw(request.peer, request.ref)
        self.answer(request, value)

    def refuse(self, request: Request, error: MnemobusError) -> None:
        self.withdraw(request.peer, request.ref)
        self.send(request.peer, encode(Result(request.ref, error=error.as_failure())))

    def push(self, request: Request, packets: list[Packet]) -> bool:
        frame = encode(Push(request.ref, packets))
        request.peer.unread_bytes += len(frame)
        return self.send(request.peer, frame)

    def spread(self, packets: Sequence[Packet]) -> None:
        """Copy events to everyone who is listening now."""
        self._sockets.broadcast(packets)
        if not self.listeners:
            return
        topics = {packet.topic for packet in packets}
        for request, listen in list(self.listeners.items()):
            wanted = {topic for topic in topics if matches(topic, listen.topics)}
            if not wanted or request.peer.unread_bytes > SIGNAL_WINDOW_BYTES:
                continue
            chosen = [
                packet
                for packet in packets
                if packet.topic in wanted
                and (not listen.kinds or packet.envelope.kind in listen.kinds)
                and (listen.session is None or listen.session == packet.envelope.session)
            ]
            if chosen:
                self.push(request, chosen)
