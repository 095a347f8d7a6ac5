"""The broker's two sockets: ROUTER for its peers, and XPUB for anyone who only listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from socket import socketpair

import zmq

from mnemobus.bus.errors import ConfigError
from mnemobus.bus.home import Home
from mnemobus.bus.keys import require_keys
from mnemobus.bus.protocol import BATCH_BYTES, TOPIC_END, Packet, encode
from mnemobus.schemas.settings import BusSettings

_MORE = int(zmq.SNDMORE | zmq.DONTWAIT)
_NOW = int(zmq.DONTWAIT)
_EVENTS = int(zmq.EVENTS)
_READABLE = int(zmq.POLLIN)
_PLAIN_BACKLOG_BYTES = 64 << 20


class Sockets:
    """Binds on creation. The caller must hold the broker's lock: a bind replaces a live socket."""

    def __init__(self, home: Home, settings: BusSettings, resources: ExitStack) -> None:
        context = resources.enter_context(zmq.Context())
        context.setsockopt(zmq.LINGER, 0)
        # Room for a full batch that ends in an event of the largest size, with every envelope.
        context.setsockopt(zmq.MAXMSGSIZE, 2 * settings.max_event_bytes + 4 * BATCH_BYTES)
        self._router = resources.enter_context(context.socket(zmq.ROUTER))
        self._router.router_mandatory = True
        self._router.sndhwm = self._router.rcvhwm = 100_000
        # libzmq's own thread answers these, so a busy handler keeps its lease and a frozen process loses it.
        self._router.heartbeat_ivl, self._router.heartbeat_timeout = 5_000, 15_000
        self._xpub = resources.enter_context(context.socket(zmq.XPUB))
        self._xpub.sndhwm = 10_000
        self._prefixes: set[bytes] = set()
        self._poller = zmq.Poller()
        for socket, url in ((self._router, home.bus_url), (self._xpub, home.events_url)):
            _bind(socket, url)
            self._poller.register(socket, zmq.POLLIN)
        self._wake_reader, wake_writer = (resources.enter_context(end) for end in socketpair())
        wake_writer.setblocking(False)
        self.wake: Callable[[], object] = lambda: wake_writer.send(b"!")
        """Ends the current wait. Safe in a signal handler and from another thread."""
        self._poller.register(self._wake_reader.fileno(), zmq.POLLIN)
        if settings.listen:
            host, _, port = settings.listen.rpartition(":")
            # A socket's options are copied at each bind, so only the TCP endpoints get CURVE.
            require_keys(home, context, (self._router, self._xpub), resources)
            _bind(self._router, settings.listen)
            _bind(self._xpub, f"{host}:{int(port) + 1}")

    def receive(self, timeout_seconds: float, limit: int = 256) -> Iterator[tuple[bytes, bytes]]:
        """Wait for frames, then yield those that have arrived, each with its sender's address."""
        for ready, _ in self._poller.poll(int(timeout_seconds * 1000)):
            if ready is self._xpub:
                self._read_subscriptions()
            elif ready is not self._router:
                self._wake_reader.recv(64)
        router = self._router
        for _ in range(limit):
            if not router.getsockopt(_EVENTS) & _READABLE:  # type: ignore[operator]
                return
            address = router.recv()
            frame = router.recv(copy=False)
            while frame.more:
                # A REQ socket puts an empty frame first. Only the last one counts.
                frame = router.recv(copy=False)
            yield address, frame.bytes

    def send(self, address: bytes, frame: bytes) -> bool:
        """Send without blocking. Return False if that peer is gone."""
        try:
            self._router.send(address, _MORE)
            self._router.send(frame, _NOW)
        except zmq.Again:
            # It has stopped reading. Heartbeats will end the connection, and it then asks again.
            return True
        except zmq.ZMQError:
            return False
        return True

    def broadcast(self, packets: Iterable[Packet]) -> None:
        """Copy events to the plain SUB sockets that want them."""
        if not self._prefixes:
            return
        prefixes = tuple(self._prefixes)
        for packet in packets:
            topic = packet.topic.encode() + TOPIC_END
            if topic.startswith(prefixes):
                self._fit_backlog(len(packet.body))
                self._xpub.send(topic, _MORE)
                self._xpub.send(encode(packet.envelope), _MORE)
                self._xpub.send(bytes(packet.body), _NOW)

    def _fit_backlog(self, event_bytes: int) -> None:
        # The high-water mark counts messages, so large ones would let a stalled listener hold gigabytes.
        if event_bytes > _PLAIN_BACKLOG_BYTES // 10_000:
            fitting = max(100, _PLAIN_BACKLOG_BYTES // event_bytes)
            self._xpub.sndhwm = min(int(self._xpub.sndhwm), fitting)

    def _read_subscriptions(self) -> None:
        with suppress(zmq.Again):
            while True:
                notice = self._xpub.recv(_NOW)
                if notice[:1] == b"\x01":
                    self._prefixes.add(notice[1:])
                elif notice[:1] == b"\x00":
                    self._prefixes.discard(notice[1:])


def _bind(socket: "zmq.Socket[bytes]", url: str) -> None:
    try:
        socket.bind(url)
    except zmq.ZMQError as error:
        raise ConfigError(f"Cannot listen on {url}: {error.strerror}. Choose another address.") from error
