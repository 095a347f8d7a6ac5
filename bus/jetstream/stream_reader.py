"""Reads a whole stream, in batches."""

from collections.abc import AsyncIterator
from typing import Literal

from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import Error

from mnemobus.bus.jetstream.server import UNHEARD
from mnemobus.bus.jetstream.streams import Streams

_BATCH = 64
_IDLE_SECONDS = 60.0


async def scan(
    streams: Streams, letter: Literal["b", "e"] = "b", start: int = 1
) -> AsyncIterator[tuple[str, int, bytes]]:
    """Yield the subject, place and bytes of each body, or with "e" each notice, that there is now, oldest first."""
    stream, subjects = streams.bodies if letter == "b" else streams.events, streams.subject(letter, ">")
    after, end = start - 1, await streams.head(stream)
    # Unlike a consumer, this waits out a change of leader, and says for certain that there is no more.
    while first := await anext(streams.server.messages(stream, subjects, after + 1), None):
        if first.seq > end:
            return
        yield first.subject, first.seq, first.data
        after = first.seq
        try:
            async for found in _pulled(streams, stream, subjects, after + 1, end):
                yield found
                after = found[1]
        except (*UNHEARD, Error):
            continue


async def _pulled(
    streams: Streams, stream: str, subjects: str, start: int, end: int
) -> AsyncIterator[tuple[str, int, bytes]]:
    """It stops at the first sign of a missed message."""
    if start > end:
        return
    config = ConsumerConfig(
        deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=start,
        ack_policy=AckPolicy.EXPLICIT,
        max_ack_pending=-1,
        ack_wait=86_400,
        inactive_threshold=_IDLE_SECONDS,
        num_replicas=1,
        mem_storage=True,
    )
    subscription = await streams.server.nats.jetstream().pull_subscribe(subjects, stream=stream, config=config)
    count, left = 0, 1
    try:
        while left:
            for message in await subscription.fetch(min(_BATCH, left), timeout=1):
                count, left, place = count + 1, message.metadata.num_pending, message.metadata.sequence
                if place.consumer != count or place.stream > end:
                    return
                yield message.subject, place.stream, message.data
    finally:
        await subscription.unsubscribe()
