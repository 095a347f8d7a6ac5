"""Keeps forgotten text out of the bodies: what is there already, and what arrives late."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg

from mnemobus.bus.erasure import clean_packet
from mnemobus.bus.ids import derived_id, new_id
from mnemobus.bus.jetstream.directory import Directory
from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.stream_reader import scan
from mnemobus.bus.jetstream.streams import Body, Streams, decode_body
from mnemobus.bus.protocol import Packet, encode

_IDS_IN_A_MESSAGE = 500
_CONFIRM_SECONDS = 5.0


class Tombstones:
    """Each process holds the forgotten ids of the users that it has met, and is told when there are more."""

    def __init__(self, streams: Streams, directory: Directory) -> None:
        self._streams = streams
        self._server = streams.server
        self._directory = directory
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        self._read_to: dict[str, int] = {}
        self._fresh: set[str] = set()
        self._loading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def join(self) -> None:
        await self._server.nats.subscribe(self._streams.subject("forgot", self._directory.instance), cb=self._hear)

    def doubt(self) -> None:
        """After a lost connection, word of a burial may have been missed."""
        self._fresh.clear()

    async def of(self, user: str) -> set[str]:
        async with self._loading[user]:
            while user not in self._fresh:
                self._fresh.add(user)
                try:
                    subjects = self._streams.subject("s", "forgotten", derived_id(user), "*")
                    async for stored in self._server.messages(
                        self._streams.state, subjects, self._read_to.get(user, 0) + 1
                    ):
                        self._ids[user].update(msgspec.json.decode(stored.data))
                        self._read_to[user] = stored.seq
                except BaseException:
                    self._fresh.discard(user)
                    raise
        return self._ids[user]

    async def clean(self, packet: Packet) -> Packet:
        """Return the event without forgotten text: the same object if it has none."""
        envelope = packet.envelope
        cleaned = clean_packet(packet, forgotten := await self.of(envelope.user))
        if cleaned.envelope.forgotten and envelope.id not in forgotten:
            await self._add(envelope.user, [envelope.id])
        return cleaned

    async def bury(self, user: str, ids: Collection[str]) -> None:
        """Erase these records from every body, and what derives from them."""
        new = set(ids)
        # A rewritten body moves to the end, so a cause can come after what it caused.
        while new:
            await self._add(user, sorted(new))
            forgotten, new = set(await self.of(user)), set()
            async for subject, seq, data in scan(self._streams):
                body = decode_body(data)
                if (
                    body.packet.envelope.user == user
                    and (cleaned := clean_packet(body.packet, forgotten)) is not body.packet
                ):
                    await self.rewrite(subject, seq, Body(cleaned, body.place or seq))
                    if cleaned.envelope.forgotten and cleaned.envelope.id not in forgotten:
                        forgotten.add(cleaned.envelope.id)
                        new.add(cleaned.envelope.id)

    async def rewrite(self, subject: str, seq: int, body: Body) -> None:
        # Only if it is still the subject's last: otherwise another burial has replaced it.
        await self._server.append(subject, encode(body), after=seq)
        await self._server.erase(self._streams.bodies, seq)

    async def _add(self, user: str, ids: list[str]) -> None:
        for start in range(0, len(ids), _IDS_IN_A_MESSAGE):
            subject = self._streams.subject("s", "forgotten", derived_id(user), new_id())
            await self._server.append(subject, encode(ids[start : start + _IDS_IN_A_MESSAGE]))
        self._ids[user].update(ids)
        await self._directory.call_roll()
        await asyncio.gather(*(self._warn(process.instance, user) for process in await self._directory.present()))

    async def _warn(self, instance: str, user: str) -> None:
        with suppress(*UNHEARD):
            await self._server.nats.request(self._streams.subject("forgot", instance), user.encode(), _CONFIRM_SECONDS)

    async def _hear(self, message: Msg) -> None:
        self._fresh.discard(message.data.decode())
        await self._server.tell(message.reply, b"1")
