"""The three streams, and the subjects in them.

A stream cannot be searched by id, and a message in one cannot be changed. So `events` holds the order, as
small notices, and `bodies` holds each event under its own subject, where it can be read again and forgotten.
"""

import asyncio
import zlib
from typing import Any

import msgspec
from msgspec import Struct

from mnemobus.bus.errors import ConfigError
from mnemobus.bus.ids import derived_id
from mnemobus.bus.jetstream.server import Server
from mnemobus.bus.protocol import Packet
from mnemobus.bus.sqlite import too_new
from mnemobus.schemas.settings import BusSettings

FORMAT = 1
DUPLICATE_SECONDS = 3600
_OLDEST_SERVER = (2, 9)
_ENVELOPE_ROOM = 16_384


class Notice(Struct, frozen=True, omit_defaults=True):
    """An event's place in the order."""

    topic: str
    id: str
    subject: str
    """Of its body."""
    place: int
    """Its body's first sequence number."""
    only_for: str | None = None


class Body(Struct, frozen=True, omit_defaults=True):
    packet: Packet
    place: int = 0
    """For a copy that forgetting has rewritten, the sequence number of the original."""


class Layout(Struct):
    """Kept as the description of `events`."""

    format: int
    partitions: int


decode_notice = msgspec.json.Decoder(Notice).decode
decode_body = msgspec.json.Decoder(Body).decode


class Streams:
    def __init__(self, server: Server, settings: BusSettings) -> None:
        self.server = server
        self.prefix = prefix = settings.namespace
        self.events: str = f"{prefix}_events"
        self.bodies: str = f"{prefix}_bodies"
        self.state: str = f"{prefix}_state"
        self.partitions = settings.partitions
        self.max_event_bytes = settings.max_event_bytes
        self.id = ""
        self.limits: list[str] = []
        """Where the server allows less than the settings ask."""
        self._settings = settings

    async def prepare(self) -> None:
        """Make the streams that are missing, and check the server's limits."""
        nats = self.server.nats
        version = nats.connected_server_version
        if (version.major, version.minor) < _OLDEST_SERVER:
            raise ConfigError(
                f"The NATS server is version {version.major}.{version.minor}. Upgrade it to 2.9 or later."
            )
        await self.server.call("INFO")
        layout = msgspec.json.encode(Layout(FORMAT, self.partitions)).decode()
        made = await asyncio.gather(
            self._made(self.events, "e", description=layout, duplicate_window=DUPLICATE_SECONDS * 10**9),
            self._made(self.bodies, "b"),
            self._made(self.state, "s", max_msgs_per_subject=1),
        )
        events: dict[str, Any] = made[0]
        found = msgspec.json.decode(events["config"]["description"], type=Layout)
        if found.format > FORMAT:
            raise too_new(f"The stream {self.events}", found.format, FORMAT)
        self.id, self.partitions = events["created"], found.partitions
        if (room := nats.max_payload - _ENVELOPE_ROOM) < self.max_event_bytes - _ENVELOPE_ROOM:
            self.limits.append(
                f"Events are limited to {room:,} bytes, by the NATS server's max_payload. "
                "Raise that to 8MB, or lower bus.max_event_bytes to match."
            )
        self.max_event_bytes = min(self.max_event_bytes, room)
        if (window := events["config"]["duplicate_window"] // 10**9) < DUPLICATE_SECONDS:
            self.limits.append(
                f"The stream {self.events} drops duplicates for only {window} s. Raise its window to an hour."
            )
        if events["config"].get("max_age") or events["config"].get("max_msgs", -1) > 0:
            self.limits.append(
                f"The stream {self.events} has limits of its own, which can drop unread events. Remove them."
            )

    async def _made(self, name: str, letter: str, **more: Any) -> dict[str, Any]:
        is_cluster = bool(self.server.nats._server_info.get("cluster"))
        replicas = self._settings.replicas or (3 if is_cluster else 1)
        config = {"name": name, "subjects": [f"{self.prefix}.{letter}.>"], "num_replicas": replicas, "discard": "new"}
        while not (found := await self.server.call(f"STREAM.INFO.{name}")):
            await self.server.call(f"STREAM.CREATE.{name}", {**config, "storage": "file", **more})
        return found

    async def head(self, stream: str) -> int:
        return int((await self.server.call(f"STREAM.INFO.{stream}") or {"state": {"last_seq": 0}})["state"]["last_seq"])

    async def consumer(self, name: str) -> dict[str, Any]:
        """Return what the server knows of a consumer of `events`, which is nothing if there is none."""
        return await self.server.call(f"CONSUMER.INFO.{self.events}.{name}") or {}

    async def delete_consumer(self, name: str) -> None:
        await self.server.call(f"CONSUMER.DELETE.{self.events}.{name}")

    def subject(self, *parts: str) -> str:
        return ".".join((self.prefix, *parts))

    def body_subject(self, event_id: str) -> str:
        return self.subject("b", derived_id(event_id))

    def end_subject(self, turn: str) -> str:
        """Of the event that closes a turn, whatever its id."""
        return self.subject("b", derived_id(turn, "end"))

    def body_subject_of(self, packet: Packet) -> str:
        envelope = packet.envelope
        return (
            self.end_subject(envelope.answers)
            if envelope.answers and envelope.kind != "reply"
            else self.body_subject(envelope.id)
        )

    def notice_subject(self, packet: Packet) -> str:
        if (key := packet.envelope.key) is None:
            return self.subject("e", "any", packet.topic)
        return self.subject("e", str(zlib.crc32(key.encode()) % self.partitions), packet.topic)
