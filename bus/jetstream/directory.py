"""Who subscribes to what, and which processes run now."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec
from msgspec import Struct
from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from mnemobus.bus import refusals
from mnemobus.bus.ids import derived_id, new_id
from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.streams import Streams
from mnemobus.bus.protocol import encode, matches

BEAT_SECONDS = 2.0
_LOOK_SECONDS = 0.15
_SILENT_SECONDS = 20.0
"""A process that is connected and says nothing for this long is taken for dead."""
_VANISHED_SECONDS = 3.0
"""One that is not connected gets this long to find another server."""


@dataclass(frozen=True)
class Feed:
    """One durable consumer."""

    name: str
    subjects: str
    partition: int | None
    """Copies share a feed that has none."""
    topic: str | None = None


class Subscriber(Struct, frozen=True):
    name: str
    topics: tuple[str, ...]
    serves: tuple[str, ...]
    ordered: bool

    def feeds(self, streams: Streams, topics: tuple[str, ...] = ("*",)) -> list[Feed]:
        """Return those that can carry any of these topics."""
        label = f"{re.sub('[^A-Za-z0-9_]', '', self.name)[:24]}-{derived_id(self.name)[:6]}"
        named = [topic for topic in self.topics if "*" not in topic]
        feeds = [
            Feed(f"{label}-{derived_id(topic)[:8]}", streams.subject("e", "any", topic), None, topic)
            for topic in named
            if matches(topic, topics)
        ]
        if len(named) < len(self.topics):
            feeds.append(Feed(f"{label}-rest", streams.subject("e", "any", "*"), None))
        shares = range(streams.partitions if self.ordered else 0)
        return feeds + [Feed(f"{label}-p{number}", streams.subject("e", str(number), "*"), number) for number in shares]


class Presence(Struct, frozen=True):
    instance: str
    pid: int
    names: tuple[str, ...]
    is_leaving: bool = False


class Directory:
    def __init__(self, streams: Streams, spawn: Callable[[Awaitable[object]], object]) -> None:
        self.instance = new_id()
        self.names: set[str] = set()
        """Of the actors in this process."""
        self.subscribers: dict[str, Subscriber] = {}
        self.changed = asyncio.Event()
        self.departures = 0
        self._streams = streams
        self._server = streams.server
        self._spawn = spawn
        self._heard: dict[str, tuple[Presence, float]] = {}
        self._vanished: dict[str, float] = {}
        self._asked_at = 0.0
        self._is_stale = True
        self._loading = asyncio.Lock()

    async def join(self) -> None:
        for name, handle in (("here", self._hear), ("who", self._answer), ("changed", self._note_change)):
            await self._server.nats.subscribe(self._streams.subject(name), cb=handle)
        await self._server.nats.subscribe(self._streams.subject("alive", self.instance), cb=self._confirm)
        await self.call_roll()
        self._spawn(self._beat())

    async def call_roll(self) -> None:
        self._asked_at, self._is_stale = time.monotonic(), True
        self._vanished.clear()
        await self._server.tell(self._streams.subject("who"))

    async def announce(self, *, is_leaving: bool = False) -> None:
        presence = Presence(self.instance, os.getpid(), tuple(sorted(self.names)), is_leaving)
        self._note(presence)
        await self._server.tell(self._streams.subject("here"), encode(presence))

    async def present(self, name: str | None = None) -> list[Presence]:
        """Return the processes that run an actor, or with None all of them, in an order that each agrees on."""
        if (wait := self._asked_at + _LOOK_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        heard = (presence for presence, _ in self._heard.values() if name is None or name in presence.names)
        return sorted(heard, key=lambda presence: presence.instance)

    async def other_copies(self, name: str) -> list[str]:
        return [process.instance for process in await self.present(name) if process.instance != self.instance]

    async def reachable(self, name: str | None = None) -> list[Presence]:
        found = await self.present(name)
        answers = await asyncio.gather(*(self._is_connected(process.instance) for process in found))
        return [process for process, is_connected in zip(found, answers, strict=True) if is_connected]

    async def has_gone(self, instance: str) -> bool:
        """A process that is only changing servers has not."""
        now = time.monotonic()
        if await self._is_connected(instance):
            self._vanished.pop(instance, None)
            return now - self._heard.get(instance, (None, self._asked_at))[1] > _SILENT_SECONDS
        return self._server.nats.is_connected and now - self._vanished.setdefault(instance, now) > _VANISHED_SECONDS

    async def known(self, *, fresh: bool = False) -> dict[str, Subscriber]:
        async with self._loading:
            if self._is_stale or fresh:
                self._is_stale = False
                try:
                    subjects = self._streams.subject("s", "actor", "*")
                    stored = [message async for message in self._server.messages(self._streams.state, subjects)]
                except BaseException:
                    self._is_stale = True
                    raise
                subscribers = (msgspec.json.decode(message.data, type=Subscriber) for message in stored)
                self.subscribers = {subscriber.name: subscriber for subscriber in subscribers}
        return self.subscribers

    async def servers(self, topic: str) -> list[str]:
        """Raises UnavailableError if nobody answers the topic."""
        for fresh in (False, True):
            known = await self.known(fresh=fresh)
            if names := sorted(name for name, subscriber in known.items() if topic in subscriber.serves):
                return names
        served = {topic for subscriber in self.subscribers.values() for topic in subscriber.serves}
        raise refusals.unserved(topic, served)

    async def named(self, name: str) -> Subscriber:
        if found := (await self.known()).get(name) or (await self.known(fresh=True)).get(name):
            return found
        raise refusals.no_subscriber(name, self.subscribers)

    async def record(self, name: str, subscriber: Subscriber | None) -> None:
        subject = self._streams.subject("s", "actor", derived_id(name))
        if subscriber is not None:
            await self._server.append(subject, encode(subscriber))
        elif stored := await self._server.last(self._streams.state, subject):
            await self._server.erase(self._streams.state, stored.seq)
        self._is_stale = True
        await self._server.tell(self._streams.subject("changed"))

    async def _is_connected(self, instance: str) -> bool:
        try:
            if instance != self.instance:
                await self._server.nats.request(self._streams.subject("alive", instance), timeout=1)
        except NoRespondersError:
            return False
        except UNHEARD:
            return True
        return True

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            if self.names:
                await self.announce()
            for instance, (presence, heard) in list(self._heard.items()):
                is_overdue = time.monotonic() - heard > (1.5 * BEAT_SECONDS if presence.names else _SILENT_SECONDS)
                if is_overdue and instance != self.instance and await self.has_gone(instance):
                    self._note(Presence(instance, presence.pid, (), is_leaving=True))

    def _note(self, presence: Presence) -> None:
        earlier, _ = self._heard.pop(presence.instance, (None, 0))
        self._vanished.pop(presence.instance, None)
        if not presence.is_leaving:
            self._heard[presence.instance] = presence, time.monotonic()
        if (earlier.names if earlier else ()) != presence.names:
            self.stir()

    def stir(self) -> None:
        """Have the partitions shared out again."""
        self.changed.set()
        self.changed = asyncio.Event()

    async def _hear(self, message: Msg) -> None:
        presence = msgspec.json.decode(message.data, type=Presence)
        if presence.instance != self.instance:
            self.departures += presence.is_leaving
            self._note(presence)

    async def _answer(self, _: Msg) -> None:
        await self.announce()

    async def _confirm(self, message: Msg) -> None:
        await self._server.tell(message.reply, b"1")

    async def _note_change(self, _: Msg) -> None:
        self._is_stale = True
