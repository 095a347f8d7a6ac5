"""What operators are told, and the upkeep of the streams."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from mnemobus.bus import refusals
from mnemobus.bus.jetstream.directory import Directory, Subscriber
from mnemobus.bus.jetstream.journal import Journal
from mnemobus.bus.jetstream.stream_reader import scan
from mnemobus.bus.jetstream.streams import Streams, decode_body, decode_notice
from mnemobus.bus.protocol import encode, matches
from mnemobus.schemas.operations import BrokerReport, SubscriberReport, TopicReport
from mnemobus.schemas.settings import BusSettings

_SWEEP_SECONDS = 600.0


class Operations:
    def __init__(self, streams: Streams, directory: Directory, journal: Journal, settings: BusSettings) -> None:
        self._streams = streams
        self._server = streams.server
        self._directory = directory
        self._journal = journal
        self._settings = settings

    async def declare(self, reports: Sequence[TopicReport]) -> None:
        subjects = [self._streams.subject("s", "topic", report.topic) for report in reports]
        await asyncio.gather(*map(self._server.append, subjects, map(encode, reports)))

    async def topics(self) -> list[TopicReport]:
        known = await self._directory.known(fresh=True)
        stored = self._server.messages(self._streams.state, self._streams.subject("s", "topic", "*"))
        reports = [msgspec.json.decode(message.data, type=TopicReport) async for message in stored]
        reports.sort(key=lambda report: report.topic)

        def subscribers(report: TopicReport) -> tuple[str, ...]:
            return tuple(
                sorted(
                    name
                    for name, subscriber in known.items()
                    if matches(report.topic, subscriber.serves if report.kind == "query" else subscriber.topics)
                )
            )

        return [
            replace(report, subscribers=subscribers(report) if report.kind != "signal" else ()) for report in reports
        ]

    async def report(self) -> BrokerReport:
        await self._directory.call_roll()
        known, present = await self._directory.known(), await self._directory.reachable()
        dead = Counter(letter.actor for _, letter, _ in await self._journal.dead())
        pids = {name: process.pid for process in present for name in process.names}
        lags = await asyncio.gather(*(self._lag(known[name]) for name in sorted(known)))
        events, bodies = [
            (await self._stream_info(name))["state"] for name in (self._streams.events, self._streams.bodies)
        ]
        subscribers = [
            SubscriberReport(name=name, pid=pids.get(name), lag=lag, dead_letters=dead[name])
            for name, lag in zip(sorted(known), lags, strict=True)
        ]
        size, warnings = events["bytes"] + bodies["bytes"], list(self._streams.limits)
        if size > self._settings.journal_warning_mb * 2**20:
            away = "".join(
                f" {subscriber.name!r} is not running, and holds events."
                for subscriber in subscribers
                if subscriber.lag and subscriber.pid is None
            )
            warnings.append(f"The streams take {size / 2**20:,.1f} MB, over bus.journal_warning_mb.{away}")
        return BrokerReport(
            pid=0,
            journal_id=self._streams.id,
            journal_bytes=size,
            head=events["last_seq"],
            clients=sum(not process.names for process in present),
            connections=self._directory.departures,
            subscribers=tuple(subscribers),
            warnings=tuple(warnings),
        )

    async def drop(self, name: str) -> None:
        subscriber = await self._directory.named(name)
        for holder in await self._directory.reachable(name):
            raise refusals.still_running(name, holder.pid)
        await self._directory.record(name, None)
        for feed in subscriber.feeds(self._streams):
            await self._streams.delete_consumer(feed.name)
        for seq, letter, _ in await self._journal.dead():
            if letter.actor == name:
                await self._server.erase(self._streams.state, seq)

    async def keep_swept(self) -> None:
        """Run for ever. Only the oldest process that runs actors does the work."""
        retention = self._settings.retention_hours * 3600
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, max(retention, 0.1)))
            workers = [process.instance for process in await self._directory.present() if process.names]
            if workers[:1] == [self._directory.instance]:
                await self._sweep(time.time() - retention)

    async def _sweep(self, older_than: float) -> None:
        """A stream's own limit on age would also drop unread events, unfinished turns and dead letters."""
        streams = self._streams
        first_unread, last_place = await streams.head(streams.events) + 1, await streams.head(streams.bodies)
        known = await self._directory.known(fresh=True)
        for feed in [feed for subscriber in known.values() for feed in subscriber.feeds(streams)]:
            floor = (await streams.consumer(feed.name)).get("ack_floor", {}).get("stream_seq", 0)
            if unread := await anext(self._server.messages(streams.events, feed.subjects, floor + 1), None):
                first_unread = min(first_unread, unread.seq)
        young = last_place + 1
        spared = {letter.event_id for _, letter, _ in await self._journal.dead()}
        unread_ids = {decode_notice(data).id async for _, _, data in scan(streams, "e", first_unread)}
        async for _, seq, data in scan(streams):
            envelope = decode_body(data).packet.envelope
            if seq > last_place or (envelope.time and envelope.time.timestamp() >= older_than):
                young = seq
                break
            is_open = envelope.turn == envelope.id and not await self._journal.read(streams.end_subject(envelope.id))
            if (
                is_open
                or envelope.id in unread_ids
                or not spared.isdisjoint((envelope.id, envelope.cause, envelope.turn))
            ):
                spared.add(envelope.id)
            else:
                await self._server.erase(streams.bodies, seq, overwrite=False)
        # The notices of spared bodies go too. All have been read, and a retry writes a new one.
        async for _, seq, data in scan(streams, "e"):
            if seq >= first_unread or decode_notice(data).place >= young:
                first_unread = min(first_unread, seq)
                break
        if first_unread > 1:
            await self._server.call(f"STREAM.PURGE.{streams.events}", {"seq": first_unread})
        async for stored in self._server.messages(streams.state, streams.subject("s", "attempts", "*")):
            if datetime.fromisoformat(stored.time).timestamp() < older_than:
                await self._server.erase(streams.state, stored.seq)

    async def _lag(self, subscriber: Subscriber) -> int:
        infos = await asyncio.gather(*(self._streams.consumer(feed.name) for feed in subscriber.feeds(self._streams)))
        return sum(info.get("num_pending", 0) + info.get("num_ack_pending", 0) for info in infos)

    async def _stream_info(self, name: str) -> dict[str, Any]:
        return await self._server.call(f"STREAM.INFO.{name}") or {"state": Counter()}
