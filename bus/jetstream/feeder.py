"""Pulls one durable consumer, and holds each event until its handler is done with it."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.msg import Msg

from mnemobus.bus.jetstream.directory import Feed
from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.streams import Notice, Streams, decode_notice
from mnemobus.bus.protocol import Packet, encode

ACK_SECONDS = 6.0
"""An event comes again this long after the last sign of life from the process that had it."""
_PULL_SECONDS = 10.0
_SHARED_ROOM, _PARTITION_ROOM = 256, 1000
_BATCH = 64
_REMEMBERED = 4096


@dataclass(slots=True)
class Held:
    seq: int
    notice: Notice
    message: Msg
    packet: Packet | None = None

    @property
    def may_be_a_repeat(self) -> bool:
        """The server's own count of deliveries is not always right."""
        facts = self.message.metadata
        return facts.num_delivered > 1 or time.time() - facts.timestamp.timestamp() > 1


class Feeder:
    """A partition's events are passed on in order, whatever was lost or left behind on the way."""

    def __init__(
        self, streams: Streams, feed: Feed, deliver: Callable[["Feeder", list[Held]], Awaitable[None]]
    ) -> None:
        self.feed = feed
        self.held: dict[int, Held] = {}
        self.is_in_step = False
        self._streams = streams
        self._server = streams.server
        self._deliver = deliver
        self._done: OrderedDict[int, float] = OrderedDict()
        self._arrived: list[Held] = []
        self._repeated: list[Msg] = []
        self._delivery = 0
        self._owed, self._pulled_at = 0, 0.0
        self._woken = asyncio.Event()

    async def run(self) -> None:
        """Until cancelled. What is then unfinished is handed back."""
        inbox = self._server.nats.new_inbox()
        subscription = await self._server.nats.subscribe(inbox, cb=self._receive)
        self._owed, self.is_in_step = 0, False
        try:
            while True:
                self._woken.clear()
                await self._pull(inbox)
                await self._pass_on()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PULL_SECONDS if self.is_in_step else 0.3):
                        await self._woken.wait()
        finally:
            with suppress(*UNHEARD):
                await subscription.unsubscribe()
                # This has the server drop our pull. Handing back into a dead one makes 2.9 repeat a finished event.
                async with asyncio.timeout(1):
                    await self._streams.consumer(self.feed.name)
            held, self.held, self._arrived = self.held, {}, []
            for event in held.values():
                await self._server.tell(event.message.reply, b"-NAK")

    def disturb(self) -> None:
        """A pull dies with its server, or with the consumer's leader."""
        self._owed = 0
        self._woken.set()

    async def finish(self, seq: int) -> None:
        if held := self.held.get(seq):
            self._done[seq] = time.monotonic()
            await self._server.acknowledge(held.message)
            self._done[seq] = time.monotonic()
            self._done.move_to_end(seq)
            self.let_go(seq)
            while len(self._done) > _REMEMBERED:
                self._done.popitem(last=False)

    def let_go(self, seq: int) -> None:
        self.held.pop(seq, None)
        if self._owed <= 0:
            self._woken.set()

    def has(self, seq: int) -> bool:
        """Whether a handler here has it, or is done with it."""
        return seq in self._done or (seq in self.held and self.held[seq].packet is not None)

    def is_done(self, seq: int) -> bool:
        return seq in self._done

    def accounted(self, seconds: float) -> int:
        """How many unacknowledged events are here, or were within the last seconds."""
        since, recent = time.monotonic() - seconds, 0
        for moment in reversed(self._done.values()):
            if moment < since:
                break
            recent += 1
        return len(self.held) + recent

    async def keep_alive(self) -> None:
        for held in list(self.held.values()):
            await self._server.tell(held.message.reply, b"+WPI")

    async def _receive(self, message: Msg) -> None:
        if not message.reply:
            # A status: the pull has expired, or was refused.
            self._owed, self._pulled_at = 1, min(self._pulled_at, time.monotonic() - _PULL_SECONDS + 0.2)
            asyncio.get_running_loop().call_later(0.25, self._woken.set)
            return
        place = message.metadata.sequence
        self._owed -= 1
        if self.feed.partition is not None and place.consumer != self._delivery + 1:
            self.is_in_step = False
        self._delivery = place.consumer
        if place.stream in self._done:
            self._repeated.append(message)
        elif place.stream not in self.held:
            self.held[place.stream] = held = Held(place.stream, decode_notice(message.data), message)
            self._arrived.append(held)
        self._woken.set()

    async def _pull(self, inbox: str) -> None:
        room = _SHARED_ROOM if self.feed.partition is None else _PARTITION_ROOM
        is_due = self._owed <= 0 or time.monotonic() - self._pulled_at >= _PULL_SECONDS
        if is_due and (len(self.held) < room or not self.is_in_step):
            self._owed, self._pulled_at = _BATCH, time.monotonic()
            request = encode({"batch": _BATCH, "expires": int(_PULL_SECONDS * 1e9)})
            await self._server.tell(
                f"$JS.API.CONSUMER.MSG.NEXT.{self._streams.events}.{self.feed.name}", request, inbox
            )

    async def _pass_on(self) -> None:
        repeated, self._repeated = self._repeated, []
        await asyncio.gather(*map(self._server.acknowledge, repeated))
        self.is_in_step = self.is_in_step or self.feed.partition is None or await self._has_all_unacknowledged()
        if self.is_in_step and self._arrived:
            arrived, self._arrived = sorted(self._arrived, key=lambda held: held.seq), []
            await self._deliver(self, arrived)

    async def _has_all_unacknowledged(self) -> bool:
        """Events that a dead process had come again only after newer ones, which must wait for them."""
        info = await self._streams.consumer(self.feed.name)
        if not info:
            return False
        last = info["delivered"]
        if sum(seq <= last["stream_seq"] and seq not in self._done for seq in self.held) < info["num_ack_pending"]:
            return False
        if self._delivery > last["consumer_seq"]:
            # More came while it was asked, and the answer says nothing of gaps among those.
            self._woken.set()
            return False
        self._delivery = last["consumer_seq"]
        return True
