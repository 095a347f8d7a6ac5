"""Signals, queries and listeners, on core NATS."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from mnemobus.bus import protocol as wire
from mnemobus.bus import refusals
from mnemobus.bus.jetstream.directory import Directory
from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.streams import Streams
from mnemobus.bus.link import OnPush

_CHECK_SECONDS = 2.0
_RETRY_SECONDS = 0.1
_MISSES = 3
_MOST_OPEN = 100_000


class Transient:
    def __init__(self, streams: Streams, directory: Directory) -> None:
        self._streams = streams
        self._server = streams.server
        self._directory = directory
        self._askers: dict[str, str] = {}
        """Where to send the reply to each query that is being worked on here."""
        self._unheard_since: dict[str, float] = {}

    async def send(self, packets: Sequence[wire.Packet]) -> None:
        for packet in packets:
            data = wire.encode(packet)
            if asker := self._askers.pop(packet.envelope.answers or "", None):
                await self._server.tell(asker, data)
            await self._server.tell(self._streams.subject("live", packet.topic), data)

    async def ask(self, packet: wire.Packet) -> bytes:
        """Send a query again whenever nobody turns out to be working on it."""
        data, topic = wire.encode(packet), packet.topic
        await self._server.tell(self._streams.subject("live", topic), data)
        while True:
            asking = asyncio.ensure_future(self._server.nats.request(self._streams.subject("ask", topic), data, 86_400))
            try:
                misses = 0
                while misses < _MISSES and not (await asyncio.wait([asking], timeout=_CHECK_SECONDS))[0]:
                    misses = 0 if await self._is_in_hand(packet) else misses + 1
                if asking.done():
                    reply = asking.result().data
                    self._unheard_since.pop(topic, None)
                    return reply
            except NoRespondersError:
                [name, *_] = await self._directory.servers(topic)
                if (
                    time.monotonic() - self._unheard_since.setdefault(topic, time.monotonic())
                    > refusals.RESTART_GRACE_SECONDS
                ):
                    raise refusals.not_running(name, topic) from None
                await asyncio.sleep(_RETRY_SECONDS)
            except UNHEARD:
                await asyncio.sleep(_RETRY_SECONDS)
            finally:
                asking.cancel()

    async def _is_in_hand(self, packet: wire.Packet) -> bool:
        with suppress(*UNHEARD):
            return bool(
                await self._server.nats.request(
                    self._streams.subject("asked", packet.topic), packet.envelope.id.encode(), 0.5
                )
            )
        return False

    @asynccontextmanager
    async def serving(self, topics: Sequence[str], on_push: OnPush) -> AsyncIterator[None]:
        async def take(message: Msg) -> None:
            packet = wire.decode_packet(message.data)
            is_new, self._askers[packet.envelope.id] = packet.envelope.id not in self._askers, message.reply
            taken.add(packet.envelope.id)
            if len(taken) > 2 * len(self._askers) + 100:
                taken.intersection_update(self._askers)
            if len(self._askers) > _MOST_OPEN:
                del self._askers[next(iter(self._askers))]
            if is_new:
                on_push([packet])

        async def confirm(message: Msg) -> None:
            if message.data.decode() in self._askers:
                await self._server.tell(message.reply, b"1")

        taken: set[str] = set()
        try:
            async with self._subscribed("ask", topics, take, "copies"), self._subscribed("asked", topics, confirm):
                yield
        finally:
            for query in taken:
                self._askers.pop(query, None)

    @asynccontextmanager
    async def listening(self, op: wire.Listen, on_push: OnPush) -> AsyncIterator[None]:
        async def hear(message: Msg) -> None:
            if wire.matches(message.subject.rpartition(".")[2], op.topics):
                packet = wire.decode_packet(message.data)
                if (not op.kinds or packet.envelope.kind in op.kinds) and op.session in (None, packet.envelope.session):
                    on_push([packet])

        async with self._subscribed("live", ["*"] if any("*" in topic for topic in op.topics) else op.topics, hear):
            yield

    @asynccontextmanager
    async def _subscribed(
        self, kind: str, topics: Sequence[str], handle: Callable[[Msg], Awaitable[None]], queue: str = ""
    ) -> AsyncIterator[None]:
        nats = self._server.nats
        subscriptions = [
            await nats.subscribe(self._streams.subject(kind, topic), queue, handle) for topic in set(topics)
        ]
        try:
            with suppress(*UNHEARD):
                await nats.flush()
            yield
        finally:
            for subscription in subscriptions:
                with suppress(*UNHEARD):
                    await subscription.unsubscribe()
