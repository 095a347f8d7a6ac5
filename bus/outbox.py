"""Gathers what a process sends into batches, with one durable batch in flight."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import NamedTuple

import msgspec
from msgspec import Raw

from mnemobus.bus import protocol as wire
from mnemobus.bus.errors import MnemobusError, StorageError, error_from
from mnemobus.bus.link import Link
from mnemobus.schemas.base import Failure

_SIGNAL_BATCH_BYTES = 1 << 16
_ENVELOPE_BYTES = 256
_RETRY_SECONDS = 0.5
_decode_refusals = msgspec.json.Decoder(dict[str, Failure]).decode


class _Entry(NamedTuple):
    packets: tuple[wire.Packet, ...]
    ack: wire.Ack | None
    done: Callable[[MnemobusError | None], None]


class Outbox:
    """Batches fill while the one before is in flight. A sliding window would reorder on a resend."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._loop = asyncio.get_running_loop()
        self._durable: deque[_Entry] = deque()
        self._in_flight = False
        self._scheduled = False
        self._transient: list[wire.Packet] = []
        self._transient_bytes = 0
        self._unconfirmed: deque[asyncio.Future[None]] = deque()
        self._empty = asyncio.Event()
        self._empty.set()

    def journal(self, packet: wire.Packet) -> "asyncio.Future[None]":
        """Queue a durable event. The future is done once it is committed, or refused."""
        future: asyncio.Future[None] = self._loop.create_future()

        def done(error: MnemobusError | None) -> None:
            if future.done():
                return
            if error is None:
                future.set_result(None)
            else:
                future.set_exception(error)

        self._queue(_Entry((packet,), None, done))
        return future

    def acknowledge(
        self, ack: wire.Ack, packets: tuple[wire.Packet, ...], done: Callable[[MnemobusError | None], None]
    ) -> None:
        """Queue an acknowledgement, to be committed together with the handler's reply."""
        self._queue(_Entry(packets, ack, done))

    def emit(self, packet: wire.Packet) -> "asyncio.Future[None] | None":
        """Queue a transient event. Returns a future to wait on if the broker is falling behind."""
        self._transient.append(packet)
        self._transient_bytes += len(packet.body) + _ENVELOPE_BYTES
        self._schedule()
        if self._transient_bytes < _SIGNAL_BATCH_BYTES:
            return None
        self.flush_transient()
        self._transient_bytes = 0
        confirmed: asyncio.Future[None] = self._loop.create_future()
        if not self._link.is_connected:
            self._loop.call_soon(_resolve, confirmed)
            return confirmed
        self._link.start(wire.Ping(), lambda _: _resolve(confirmed))
        self._unconfirmed.append(confirmed)
        return self._unconfirmed.popleft() if len(self._unconfirmed) > 4 else None

    def flush_transient(self) -> None:
        if self._transient:
            packets, self._transient = self._transient, []
            self._link.send(wire.Send(events=tuple(packets)))

    async def drain(self) -> None:
        """Wait until everything queued has been sent, and the durable part committed."""
        self.flush_transient()
        await self._empty.wait()

    def _queue(self, entry: _Entry) -> None:
        self._durable.append(entry)
        self._empty.clear()
        self._schedule()

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self._flush, context=Context())

    def _flush(self) -> None:
        self._scheduled = False
        # Signals go first, so that streamed tokens arrive before the reply that ends them.
        self.flush_transient()
        if self._in_flight:
            return
        if not self._durable:
            self._empty.set()
            return
        batch: list[_Entry] = []
        size = 0
        while self._durable and len(batch) < wire.BATCH_EVENTS and size < wire.BATCH_BYTES:
            entry = self._durable.popleft()
            batch.append(entry)
            for packet in entry.packets:
                size += len(packet.body)
        self._in_flight = True
        self._send(batch)

    def _send(self, batch: list[_Entry]) -> None:
        commit = wire.Commit(
            events=tuple([packet for entry in batch for packet in entry.packets]),
            acks=tuple([entry.ack for entry in batch if entry.ack]),
        )
        try:
            self._link.start(commit, lambda result: self._finish(batch, result))
        except MnemobusError as error:
            self._finish(batch, error)

    def _finish(self, batch: list[_Entry], result: Raw | MnemobusError) -> None:
        if isinstance(result, MnemobusError):
            # A publisher can be told that the disk is full. Finished work must wait for room.
            kept = [entry for entry in batch if entry.ack and isinstance(result, StorageError)]
            for entry in batch:
                if not (entry.ack and kept):
                    entry.done(result)
            if kept:
                self._durable.extendleft(reversed(kept))
                self._loop.call_later(_RETRY_SECONDS, self._next)
                return
        else:
            refused = _decode_refusals(result)
            for entry in batch:
                failure = refused.get(entry.packets[0].envelope.id) if refused and entry.packets else None
                entry.done(error_from(failure) if failure else None)
        self._next()

    def _next(self) -> None:
        self._in_flight = False
        self._schedule()


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
