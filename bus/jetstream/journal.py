"""Durable events: writing them, reading them again, their answers, and dead letters."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace
from nats.aio.msg import Msg

from mnemobus.bus import refusals
from mnemobus.bus.errors import InputError, UnavailableError
from mnemobus.bus.ids import derived_id, reply_id
from mnemobus.bus.jetstream.directory import Directory
from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.streams import Body, Notice, Streams, decode_body
from mnemobus.bus.jetstream.tombstones import Tombstones
from mnemobus.bus.protocol import AwaitAnswer, Packet, decode_packet, encode
from mnemobus.schemas.base import Failure, topic_of
from mnemobus.schemas.data import Forget
from mnemobus.schemas.operations import DeadLetter

_FORGET = topic_of(Forget)
_REMEMBERED_KINDS = 4096
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.5, 4.0


class Journal:
    def __init__(self, streams: Streams, directory: Directory, tombstones: Tombstones) -> None:
        self._streams = streams
        self._server = streams.server
        self._directory = directory
        self._tombstones = tombstones
        self._commands: OrderedDict[str, str] = OrderedDict()
        """The topics of those that this process sent last."""

    async def append(self, packets: Sequence[Packet]) -> dict[str, Failure]:
        """Return why any were refused. Only events of one key wait for each other."""
        refused: dict[str, Failure] = {}
        lanes: defaultdict[object, list[Packet]] = defaultdict(list)
        for packet in packets:
            envelope = packet.envelope
            try:
                if envelope.kind == "command":
                    await self._directory.servers(packet.topic)
                    self._commands[envelope.id] = packet.topic
                if packet.topic == _FORGET:
                    await self._forget(envelope.user, msgspec.json.decode(packet.body, type=Forget).ids)
                lanes[envelope.key or (envelope.id,)].append(packet)
            except (InputError, UnavailableError) as error:
                refused[envelope.id] = error.as_failure()
        while len(self._commands) > _REMEMBERED_KINDS:
            self._commands.popitem(last=False)
        await asyncio.gather(*map(self._append_in_order, lanes.values()))
        return refused

    async def _append_in_order(self, packets: Sequence[Packet]) -> None:
        for given in packets:
            subject, body = self._streams.body_subject_of(given), await self._store(given)
            packet, notice = body.packet, Notice(body.packet.topic, body.packet.envelope.id, subject, body.place)
            # Even for a body that was there: whoever stored it may have died before this.
            is_new = await self._server.append(
                self._streams.notice_subject(packet), encode(notice), once=f"{subject}:{body.place}"
            )
            if packet.envelope.answers:
                await self._server.tell(
                    self._streams.subject("answer", derived_id(packet.envelope.answers)), encode(packet)
                )
            if is_new:
                await self._server.tell(self._streams.subject("live", packet.topic), encode(packet))

    async def _store(self, given: Packet) -> Body:
        """The first one stored wins."""
        subject, packet = self._streams.body_subject_of(given), await self._tombstones.clean(given)
        while (seq := await self._server.append(subject, encode(Body(packet)), after=0)) is None:
            if earlier := await self.read(subject):
                return earlier
        # A burial may have passed while it was on its way.
        if (cleaned := await self._tombstones.clean(packet)) is not packet:
            await self._tombstones.rewrite(subject, seq, Body(cleaned, seq))
        return Body(cleaned, seq)

    async def read(self, subject: str) -> Body | None:
        if stored := await self._server.last(self._streams.bodies, subject):
            body = decode_body(stored.data)
            return Body(await self._tombstones.clean(body.packet), body.place or stored.seq)
        return None

    async def event(self, event_id: str) -> Body:
        if body := await self.read(self._streams.body_subject(event_id)):
            return body
        raise refusals.no_event(event_id)

    async def reply_of(self, actor: str, command_id: str) -> Body | None:
        return await self.read(self._streams.body_subject(reply_id(command_id, actor)))

    async def answer(self, op: AwaitAnswer) -> Packet | None:
        topic = self._commands.get(op.id)
        if topic is None and (asked := (await self.event(op.id)).packet).envelope.kind == "command":
            topic = asked.topic
        if not op.wait:
            return await self._stored_answer(op, topic, [])
        heard: asyncio.Future[Packet] = asyncio.get_running_loop().create_future()

        async def hear(message: Msg) -> None:
            packet = decode_packet(message.data)
            if not heard.done() and op.source in (None, packet.envelope.source):
                heard.set_result(packet)

        subscription = await self._server.nats.subscribe(self._streams.subject("answer", derived_id(op.id)), cb=hear)
        try:
            # Word of the answer can be lost, so the stream is looked at too, less and less often.
            pause, servers = _FIRST_LOOK_SECONDS, list[str]()
            while not (found := await self._stored_answer(op, topic, servers)):
                if (await asyncio.wait([heard], timeout=pause))[0]:
                    return heard.result()
                pause = min(2 * pause, _LAST_LOOK_SECONDS)
            return found
        finally:
            with suppress(*UNHEARD):
                await subscription.unsubscribe()

    async def _stored_answer(self, op: AwaitAnswer, topic: str | None, servers: list[str]) -> Packet | None:
        """`servers` gathers those that have been seen to serve the command."""
        if topic is None:
            body = await self.read(self._streams.end_subject(op.id))
            return body.packet if body else None
        known = await self._directory.known()
        serving = [
            name for name, subscriber in known.items() if topic in subscriber.serves and op.source in (None, name)
        ]
        servers += [name for name in serving if name not in servers]
        for name in servers or filter(None, [op.source]):
            if body := await self.reply_of(name, op.id):
                return body.packet
        if not serving:
            raise refusals.dropped(servers[0]) if servers else refusals.unserved(topic, ())
        return None

    async def keep_dead(self, actor: str, packet: Packet, error: str) -> None:
        envelope = packet.envelope
        text = "(forgotten)" if envelope.id in await self._tombstones.of(envelope.user) else error
        letter = DeadLetter(
            event_id=envelope.id,
            topic=packet.topic,
            actor=actor,
            error=text,
            time=datetime.now(UTC),
            user=envelope.user,
        )
        await self._server.append(self._dead_subject(letter), encode((letter, self._streams.body_subject_of(packet))))

    async def dead(self) -> list[tuple[int, DeadLetter, str]]:
        """Return each with its place, and the subject of its body."""
        return [
            (stored.seq, *msgspec.json.decode(stored.data, type=tuple[DeadLetter, str]))
            async for stored in self._server.messages(self._streams.state, self._streams.subject("s", "dead", "*"))
        ]

    async def settle_dead(self, event_id: str, *, retry: bool) -> list[str]:
        letters = [entry for entry in await self.dead() if entry[1].event_id == event_id]
        if not letters:
            raise refusals.no_dead_letter(event_id)
        for seq, letter, subject in letters:
            if retry and (body := await self.read(subject)):
                reply = self._streams.body_subject(reply_id(event_id, letter.actor))
                if stored := await self._server.last(self._streams.bodies, reply):
                    await self._server.erase(self._streams.bodies, stored.seq)
                notice = Notice(letter.topic, event_id, subject, body.place, letter.actor)
                await self._server.append(
                    self._streams.notice_subject(body.packet), encode(notice), once=f"retry:{seq}"
                )
            await self._server.erase(self._streams.state, seq)
        return [letter.actor for _, letter, _ in letters]

    async def count_attempt(self, actor: str, event_id: str) -> int:
        subject = self._streams.subject("s", "attempts", derived_id(actor, event_id))
        earlier = await self._server.last(self._streams.state, subject)
        count = int(earlier.data) + 1 if earlier else 1
        await self._server.append(subject, str(count).encode())
        return count

    async def _forget(self, user: str, ids: Sequence[str]) -> None:
        await self._tombstones.bury(user, ids)
        forgotten = await self._tombstones.of(user)
        for seq, letter, subject in await self.dead():
            if letter.user == user and letter.event_id in forgotten:
                await self._server.erase(self._streams.state, seq)
                await self._server.append(
                    self._dead_subject(letter), encode((replace(letter, error="(forgotten)"), subject))
                )

    def _dead_subject(self, letter: DeadLetter) -> str:
        return self._streams.subject("s", "dead", derived_id(letter.actor, letter.event_id))
